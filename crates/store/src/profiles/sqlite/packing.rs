//! The blobs of parts and rollups: zigzag varints, with function ids ascending as differences.
//!
//! A part lists its thread ids, then for each function its usage and thread. A rollup has for each
//! function its usage, parts and sketch. In a usage, flags stand in for values that equal `charged`.

use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexSet;
use perftrail_profile::{Row, Usage};
use perftrail_stats::Sketch;

const IN_APP: i64 = 1;
const OWN_IS_CHARGED: i64 = 2;
const TOTAL_IS_CHARGED: i64 = 4;
const ONE_STRETCH: i64 = 8;
const HAS_WAITING: i64 = 16;
const IS_SUMMARY: i64 = 32;
/// Beyond this, waiting values would take more memory than their sketch.
const MAX_WAITING_BYTES: usize = 4096;

/// The rows of a part, with each function's id; sorted by that.
pub fn pack_part(rows: &[(i64, &Row)]) -> Vec<u8> {
    let threads: IndexSet<&Arc<str>> = rows.iter().filter_map(|(_, row)| row.thread_id.as_ref()).collect();
    let mut out = Packer::default();
    out.number(threads.len() as i64);
    for thread in &threads {
        out.text(thread.as_bytes());
    }
    for (function, row) in rows {
        out.function(*function, &row.usage);
        if threads.len() > 1 {
            out.number(
                row.thread_id
                    .as_ref()
                    .and_then(|thread| threads.get_index_of(thread))
                    .map_or(-1, |index| index as i64),
            );
        }
    }
    out.bytes
}

/// Calls `visit` with each function's id, usage and thread, until it returns false.
pub fn unpack_part<'a>(
    blob: &'a [u8],
    mut visit: impl FnMut(i64, &Usage, Option<&'a [u8]>) -> bool,
) -> io::Result<()> {
    let mut input = Unpacker { rest: blob, function: 0 };
    let threads: Vec<_> = (0..input.number()?).map(|_| input.text()).collect::<io::Result<_>>()?;
    while !input.rest.is_empty() {
        let (function, usage) = input.function()?;
        let thread = if threads.len() > 1 { input.number()? as usize } else { 0 };
        if !visit(function, &usage, threads.get(thread).copied()) {
            break;
        }
    }
    Ok(())
}

/// Calls `visit` with each function's id, usage, number of parts and packed sketch.
pub fn unpack_rollup(
    blob: &[u8],
    mut visit: impl FnMut(i64, &Usage, u64, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut input = Unpacker { rest: blob, function: 0 };
    while !input.rest.is_empty() {
        let (function, usage) = input.function()?;
        visit(function, &usage, input.number()? as u64, input.text()?)?;
    }
    Ok(())
}

/// Each function's totals over many parts.
#[derive(Default)]
pub struct Totals(pub HashMap<i64, Total>);

#[derive(Default)]
pub struct Total {
    pub usage: Usage,
    pub parts: u64,
    /// The charged value per part. Most of it waits in `packed` and `values`: thousands of sketches
    /// do not fit the cache, and a query shows the percentiles of only a few.
    sketch: Sketch,
    packed: Vec<u8>,
    values: Vec<i64>,
}

impl Totals {
    pub fn add_part(&mut self, blob: &[u8]) -> io::Result<()> {
        unpack_part(blob, |function, usage, _| {
            let total = self.0.entry(function).or_default();
            total.usage.add(usage);
            total.parts += 1;
            total.values.push(usage.charged);
            if total.values.len() * size_of::<i64>() > MAX_WAITING_BYTES {
                total.values.drain(..).for_each(|value| total.sketch.add(value));
            }
            true
        })
    }

    pub fn add_rollup(&mut self, blob: &[u8]) -> io::Result<()> {
        unpack_rollup(blob, |function, usage, parts, buckets| {
            let total = self.0.entry(function).or_default();
            total.usage.add(usage);
            total.parts += parts;
            total.packed.extend_from_slice(buckets);
            if total.packed.len() > MAX_WAITING_BYTES {
                unpack_buckets(&std::mem::take(&mut total.packed), &mut total.sketch)?;
            }
            Ok(())
        })
    }

    pub fn into_rollup(self) -> io::Result<Vec<u8>> {
        let mut functions = Vec::from_iter(self.0);
        functions.sort_unstable_by_key(|(function, _)| *function);
        let (mut out, mut buckets) = (Packer::default(), Packer::default());
        for (function, total) in functions {
            buckets.bytes.clear();
            for (bucket, count) in total.sketch()?.buckets() {
                // Most buckets hold one value, which the lowest bit says.
                buckets.number(i64::from(bucket) << 1 | i64::from(count == 1));
                (count != 1).then(|| buckets.number(count as i64));
            }
            out.function(function, &total.usage);
            out.number(total.parts as i64);
            out.text(&buckets.bytes);
        }
        Ok(out.bytes)
    }
}

impl Total {
    pub fn sketch(&self) -> io::Result<Sketch> {
        let mut sketch = self.sketch.clone();
        self.values.iter().for_each(|value| sketch.add(*value));
        unpack_buckets(&self.packed, &mut sketch).map(|()| sketch)
    }
}

fn unpack_buckets(packed: &[u8], sketch: &mut Sketch) -> io::Result<()> {
    let mut input = Unpacker { rest: packed, function: 0 };
    while !input.rest.is_empty() {
        let bucket = input.number()? as i16;
        sketch.add_bucket((bucket >> 1).into(), if bucket & 1 == 1 { 1 } else { input.number()? as u64 });
    }
    Ok(())
}

#[derive(Default)]
struct Packer {
    bytes: Vec<u8>,
    function: i64,
}

impl Packer {
    fn number(&mut self, number: i64) {
        let mut rest = ((number << 1) ^ (number >> 63)) as u64;
        while rest >= 0x80 {
            self.bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.bytes.push(rest as u8);
    }

    fn text(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as i64);
        self.bytes.extend_from_slice(bytes);
    }

    fn function(&mut self, function: i64, usage: &Usage) {
        let Usage { in_app, own, total, charged, waiting, count, min, max, is_summary } = *usage;
        let one_stretch = (count, min, max) == (u64::from(charged != 0), charged, charged);
        let flags = [
            (in_app, IN_APP),
            (own == charged, OWN_IS_CHARGED),
            (total == charged, TOTAL_IS_CHARGED),
            (one_stretch, ONE_STRETCH),
            (waiting != 0, HAS_WAITING),
            (is_summary, IS_SUMMARY),
        ];
        let stated = [
            (own != charged, own),
            (total != charged, total),
            (waiting != 0, waiting),
            (!one_stretch, count as i64),
            (!one_stretch, min),
            (!one_stretch, max),
        ];

        self.number(function - self.function);
        self.function = function;
        self.number(flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag).sum());
        self.number(charged);
        stated.into_iter().filter(|(is_stated, _)| *is_stated).for_each(|(_, value)| self.number(value));
    }
}

struct Unpacker<'a> {
    rest: &'a [u8],
    function: i64,
}

impl<'a> Unpacker<'a> {
    #[inline(always)]
    fn number(&mut self) -> io::Result<i64> {
        let mut zigzag = 0_u64;
        for (index, &byte) in self.rest.iter().enumerate().take(10) {
            zigzag |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                self.rest = &self.rest[index + 1..];
                return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            }
        }
        Err(io::ErrorKind::InvalidData.into())
    }

    fn text(&mut self) -> io::Result<&'a [u8]> {
        let length = self.number()? as usize;
        Ok(self.rest.split_off(..length).ok_or(io::ErrorKind::InvalidData)?)
    }

    #[inline(always)]
    fn function(&mut self) -> io::Result<(i64, Usage)> {
        self.function = self.function.wrapping_add(self.number()?);
        let (flags, charged) = (self.number()?, self.number()?);
        let own = if flags & OWN_IS_CHARGED != 0 { charged } else { self.number()? };
        let total = if flags & TOTAL_IS_CHARGED != 0 { charged } else { self.number()? };
        let waiting = if flags & HAS_WAITING != 0 { self.number()? } else { 0 };
        let (count, min, max) = match flags & ONE_STRETCH {
            0 => (self.number()? as u64, self.number()?, self.number()?),
            _ => (u64::from(charged != 0), charged, charged),
        };
        Ok((
            self.function,
            Usage {
                in_app: flags & IN_APP != 0,
                is_summary: flags & IS_SUMMARY != 0,
                own,
                total,
                charged,
                waiting,
                count,
                min,
                max,
            },
        ))
    }
}

#[cfg(test)]
mod tests {
    use perftrail_profile::Function;

    use super::*;

    #[test]
    fn parts_and_rollups_keep_every_value() {
        let row = |usage, thread: Option<&str>| Row {
            function: Function { package: "".into(), name: "".into() },
            usage,
            thread_id: thread.map(Arc::from),
        };
        let rows = [
            row(
                Usage {
                    is_summary: true,
                    in_app: true,
                    own: 1,
                    total: i64::MAX,
                    charged: 300,
                    waiting: 4,
                    count: 5,
                    min: 6,
                    max: 70,
                },
                Some("main"),
            ),
            row(
                Usage {
                    is_summary: false,
                    in_app: false,
                    own: -9,
                    total: -9,
                    charged: -9,
                    waiting: 0,
                    count: 1,
                    min: -9,
                    max: -9,
                },
                Some("é"),
            ),
            row(Usage { total: 8, ..Usage::default() }, None),
        ];
        let blob = pack_part(&[(3, &rows[0]), (4, &rows[1]), (1 << 40, &rows[2])]);
        let mut found = Vec::new();
        unpack_part(&blob, |function, usage, thread| {
            found.push((function, row(*usage, thread.map(|thread| str::from_utf8(thread).unwrap()))));
            true
        })
        .unwrap();
        assert_eq!(found, Vec::from_iter([3, 4, 1 << 40].into_iter().zip(rows.clone())));
        assert!(unpack_part(&blob[..blob.len() - 1], |_, _, _| true).is_err());

        let (mut parts, mut rolled) = (Totals::default(), Totals::default());
        parts.add_part(&blob).unwrap();
        rolled.add_rollup(&parts.into_rollup().unwrap()).unwrap();
        assert_eq!(
            (rolled.0[&3].usage, rolled.0[&4].sketch().unwrap().percentiles([50])),
            (rows[0].usage, [-9])
        );

        let (mut once, mut many) = (Totals::default(), Totals::default());
        (0..2000).for_each(|_| once.add_part(&blob).unwrap());
        let rollup = once.into_rollup().unwrap();
        (0..2000).for_each(|_| many.add_rollup(&rollup).unwrap());
        assert_eq!((many.0[&3].parts, many.0[&3].sketch().unwrap().count()), (4_000_000, 4_000_000));
    }
}
