//! The stored format of the blobs of parts, rollups and postings.
//!
//! A number is a zigzag varint, as in Protocol Buffers, and a byte string is its length and its bytes.
//!
//! - A part holds the number of its threads, each thread's id, and then a row for each function. If there
//!   are several threads, the index of the row's thread follows each row.
//! - A rollup holds for each function a row, the number of parts, and the packed sketch as a byte string.
//! - A row holds the function's id as the difference from the previous one, then flags, `charged`, and
//!   those other values of the [`Usage`] that the flags do not imply. Most rows need only the first three.
//! - Postings hold for each part the difference of its id from the previous one, and `charged`.

use std::io;
use std::sync::Arc;

use indexmap::IndexSet;
use perftrail_profile::{Row, Usage};
use perftrail_stats::Sketch;
use smallvec::SmallVec;

const IN_APP: i64 = 1;
const OWN_IS_CHARGED: i64 = 2;
const TOTAL_IS_CHARGED: i64 = 4;
/// The charged value came in one stretch, or is zero, so `count`, `min` and `max` follow from it.
const ONE_STRETCH: i64 = 8;
const HAS_WAITING: i64 = 16;
const IS_SUMMARY: i64 = 32;

/// The thread index of a row that has no thread.
const NO_THREAD: i64 = -1;
/// A varint has seven bits in each byte.
const MAX_VARINT_BYTES: usize = 10;

/// Each row comes with its function's id, and the rows must be sorted by that id.
pub fn pack_part(rows: &[(i64, &Row)]) -> Vec<u8> {
    let threads: IndexSet<&Arc<str>> = rows.iter().filter_map(|(_, row)| row.thread_id.as_ref()).collect();
    let mut out = Packer::default();
    out.number(threads.len() as i64);
    for thread in &threads {
        out.byte_string(thread.as_bytes());
    }
    for (function_id, row) in rows {
        out.row(*function_id, &row.usage);
        if threads.len() > 1 {
            let thread_index = row.thread_id.as_ref().and_then(|thread| threads.get_index_of(thread));
            out.number(thread_index.map_or(NO_THREAD, |index| index as i64));
        }
    }
    out.bytes
}

/// The stored bytes of a part or of a rollup.
#[derive(Clone, Copy)]
pub struct Blob<'a> {
    pub is_rollup: bool,
    pub bytes: &'a [u8],
}

impl<'a> Blob<'a> {
    pub fn part(bytes: &'a [u8]) -> Self {
        Self { is_rollup: false, bytes }
    }

    pub fn rollup(bytes: &'a [u8]) -> Self {
        Self { is_rollup: true, bytes }
    }

    pub fn rows(self) -> io::Result<Rows<'a>> {
        let mut input = Unpacker::new(self.bytes);
        let thread_count = if self.is_rollup { 0 } else { input.number()? };
        let threads = (0..thread_count).map(|_| input.byte_string()).collect::<io::Result<_>>()?;
        Ok(Rows { input, is_rollup: self.is_rollup, threads })
    }
}

/// One function's row in a blob.
pub struct PackedRow<'a> {
    pub function_id: i64,
    pub usage: Usage,
    /// How many parts it sums.
    pub parts: u64,
    /// Only a rollup's rows have one.
    pub sketch: Option<&'a [u8]>,
    /// Only a part's rows can have one.
    pub thread_id: Option<&'a [u8]>,
}

/// The rows of a blob that are still to be read, in order of their functions' ids.
pub struct Rows<'a> {
    input: Unpacker<'a>,
    is_rollup: bool,
    threads: SmallVec<[&'a [u8]; 1]>,
}

impl<'a> Rows<'a> {
    pub fn next_function_id(&self) -> io::Result<Option<i64>> {
        let mut ahead = self.input;
        (!ahead.rest.is_empty()).then(|| ahead.function_id()).transpose()
    }

    /// Calls `visit` with the next rows, as far as their function's id is at most `last_id`.
    #[inline(always)]
    pub fn read_up_to(
        &mut self,
        last_id: i64,
        mut visit: impl FnMut(PackedRow<'a>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut input = self.input;
        while !input.rest.is_empty() {
            let function_id = input.function_id()?;
            if function_id > last_id {
                break;
            }
            let usage = input.usage()?;
            let (parts, sketch) =
                if self.is_rollup { (input.number()? as u64, Some(input.byte_string()?)) } else { (1, None) };
            // `NO_THREAD` becomes an index beyond all threads.
            let thread_index = if self.threads.len() > 1 { input.number()? as usize } else { 0 };
            let thread_id = self.threads.get(thread_index).copied();
            visit(PackedRow { function_id, usage, parts, sketch, thread_id })?;
            self.input = input;
        }
        Ok(())
    }
}

/// The blob of a rollup while it is being written. Functions must be added in order of their id.
#[derive(Default)]
pub struct RollupPacker {
    out: Packer,
    /// A sketch's length precedes it, so each is packed here first.
    scratch: Vec<u8>,
}

impl RollupPacker {
    pub fn add(&mut self, function_id: i64, usage: &Usage, parts: u64, sketch: &Sketch) {
        self.scratch.clear();
        for (bucket, count) in sketch.buckets() {
            pack_bucket(bucket, count, &mut self.scratch);
        }
        self.out.row(function_id, usage);
        self.out.number(parts as i64);
        self.out.byte_string(&self.scratch);
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.out.bytes
    }
}

/// Appends one bucket to a packed sketch, which may have its buckets in any order and more than once.
#[inline(always)]
pub fn pack_bucket(bucket: i32, count: u64, packed: &mut impl Extend<u8>) {
    // Most of a sketch's buckets hold one value. The lowest bit says so, and saves the count.
    pack_number(i64::from(bucket) << 1 | i64::from(count == 1), packed);
    if count != 1 {
        pack_number(count as i64, packed);
    }
}

/// Adds a packed sketch, or several in a row, to `sketch`.
pub fn unpack_sketch(packed: &[u8], sketch: &mut Sketch) -> io::Result<()> {
    let mut input = Unpacker::new(packed);
    while !input.rest.is_empty() {
        let bucket_and_flag = input.number()? as i16;
        let count = if bucket_and_flag & 1 == 1 { 1 } else { input.number()? as u64 };
        sketch.add_bucket((bucket_and_flag >> 1).into(), count);
    }
    Ok(())
}

/// Each posting is a part's id and its charged value. The ids ascend from `part_id`.
pub fn pack_postings(mut part_id: i64, postings: impl Iterator<Item = (i64, i64)>) -> Vec<u8> {
    let mut out = Packer::default();
    for (next_id, charged) in postings {
        out.number(next_id - std::mem::replace(&mut part_id, next_id));
        out.number(charged);
    }
    out.bytes
}

pub fn unpack_postings(mut part_id: i64, blob: &[u8], mut visit: impl FnMut(i64, i64)) -> io::Result<()> {
    let mut input = Unpacker::new(blob);
    while !input.rest.is_empty() {
        part_id = part_id.wrapping_add(input.number()?);
        visit(part_id, input.number()?);
    }
    Ok(())
}

#[inline(always)]
fn pack_number(number: i64, out: &mut impl Extend<u8>) {
    let mut zigzag = ((number << 1) ^ (number >> 63)) as u64;
    while zigzag >= 0x80 {
        out.extend([zigzag as u8 | 0x80]);
        zigzag >>= 7;
    }
    out.extend([zigzag as u8]);
}

#[derive(Default)]
struct Packer {
    bytes: Vec<u8>,
    previous_function_id: i64,
}

impl Packer {
    fn number(&mut self, number: i64) {
        pack_number(number, &mut self.bytes);
    }

    fn byte_string(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as i64);
        self.bytes.extend_from_slice(bytes);
    }

    fn row(&mut self, function_id: i64, usage: &Usage) {
        let Usage { in_app, own, total, charged, waiting, count, min, max, is_summary } = *usage;
        let is_one_stretch = count == u64::from(charged != 0) && min == charged && max == charged;
        let flag_if = |is_set: bool, flag: i64| if is_set { flag } else { 0 };
        let flags = flag_if(in_app, IN_APP)
            | flag_if(own == charged, OWN_IS_CHARGED)
            | flag_if(total == charged, TOTAL_IS_CHARGED)
            | flag_if(is_one_stretch, ONE_STRETCH)
            | flag_if(waiting != 0, HAS_WAITING)
            | flag_if(is_summary, IS_SUMMARY);

        self.number(function_id - self.previous_function_id);
        self.previous_function_id = function_id;
        self.number(flags);
        self.number(charged);
        if own != charged {
            self.number(own);
        }
        if total != charged {
            self.number(total);
        }
        if waiting != 0 {
            self.number(waiting);
        }
        if !is_one_stretch {
            self.number(count as i64);
            self.number(min);
            self.number(max);
        }
    }
}

/// A reader of what [`Packer`] wrote. It is the inner loop of most queries, hence the forced inlining.
#[derive(Clone, Copy)]
struct Unpacker<'a> {
    rest: &'a [u8],
    previous_function_id: i64,
}

impl<'a> Unpacker<'a> {
    fn new(blob: &'a [u8]) -> Self {
        Self { rest: blob, previous_function_id: 0 }
    }

    #[inline(always)]
    fn number(&mut self) -> io::Result<i64> {
        // Half of all numbers take one byte.
        if let [byte @ ..0x80, rest @ ..] = self.rest {
            self.rest = rest;
            return Ok(i64::from(byte >> 1) ^ -i64::from(byte & 1));
        }
        let mut zigzag = 0_u64;
        for (index, &byte) in self.rest.iter().enumerate().take(MAX_VARINT_BYTES) {
            zigzag |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                self.rest = &self.rest[index + 1..];
                return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            }
        }
        Err(io::ErrorKind::InvalidData.into())
    }

    #[inline(always)]
    fn byte_string(&mut self) -> io::Result<&'a [u8]> {
        let length = self.number()? as usize;
        Ok(self.rest.split_off(..length).ok_or(io::ErrorKind::InvalidData)?)
    }

    /// The start of a row.
    #[inline(always)]
    fn function_id(&mut self) -> io::Result<i64> {
        self.previous_function_id = self.previous_function_id.wrapping_add(self.number()?);
        Ok(self.previous_function_id)
    }

    /// The rest of a row.
    #[inline(always)]
    fn usage(&mut self) -> io::Result<Usage> {
        let flags = self.number()?;
        let charged = self.number()?;
        let is_one_stretch = flags & ONE_STRETCH != 0;
        // The fields are read in the order in which they are written here.
        Ok(Usage {
            in_app: flags & IN_APP != 0,
            is_summary: flags & IS_SUMMARY != 0,
            charged,
            own: if flags & OWN_IS_CHARGED != 0 { charged } else { self.number()? },
            total: if flags & TOTAL_IS_CHARGED != 0 { charged } else { self.number()? },
            waiting: if flags & HAS_WAITING != 0 { self.number()? } else { 0 },
            count: if is_one_stretch { u64::from(charged != 0) } else { self.number()? as u64 },
            min: if is_one_stretch { charged } else { self.number()? },
            max: if is_one_stretch { charged } else { self.number()? },
        })
    }
}
