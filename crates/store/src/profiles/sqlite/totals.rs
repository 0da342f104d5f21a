//! Adds up parts and rollups for each function, to answer a query or to make a new rollup.

use std::io;
use std::ops::Range;

use perftrail_profile::Usage;
use perftrail_stats::Sketch;

use super::by_function::ByFunction;
use super::distribution::Distribution;
use super::packing::{Blob, RollupPacker};

/// The totals of this many functions fit the CPU's cache.
const FUNCTIONS_AT_ONCE: i64 = 2048;

/// The totals of functions over many parts.
pub struct Totals {
    pub sums: ByFunction<Sum>,
    /// None if only the sums are wanted.
    distributions: Option<ByFunction<Distribution>>,
}

/// What [`Totals`] gathers.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Everything,
    Sums,
}

/// One function's usage over many parts.
#[derive(Default)]
pub struct Sum {
    pub usage: Usage,
    /// How many parts have the function.
    pub parts: u64,
}

/// Takes blobs, and makes their [`Totals`].
///
/// With many functions, nearly every row of a blob would miss the CPU's cache. So blobs are copied and wait, and
/// then all of them are read together, a few functions at a time.
pub struct Adder {
    totals: Totals,
    waiting_bytes: Vec<u8>,
    /// Whether each waiting blob is a rollup, and where its bytes are.
    waiting: Vec<(bool, Range<usize>)>,
}

impl Adder {
    pub fn new(wanted: Wanted) -> Self {
        let distributions = (wanted == Wanted::Everything).then(ByFunction::new);
        let totals = Totals { sums: ByFunction::new(), distributions };
        Self { totals, waiting_bytes: Vec::new(), waiting: Vec::new() }
    }

    /// The blobs that wait take about as much memory as the sums.
    pub fn add(&mut self, blob: Blob) -> io::Result<()> {
        let start = self.waiting_bytes.len();
        self.waiting_bytes.extend_from_slice(blob.bytes);
        self.waiting.push((blob.is_rollup, start..self.waiting_bytes.len()));
        if self.waiting_bytes.len() > self.totals.sums.bytes() { self.add_waiting() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<Totals> {
        self.add_waiting()?;
        Ok(self.totals)
    }

    fn add_waiting(&mut self) -> io::Result<()> {
        let Totals { sums, distributions } = &mut self.totals;
        let mut unread = Vec::with_capacity(self.waiting.len());
        for (is_rollup, bytes) in self.waiting.drain(..) {
            let rows = Blob { is_rollup, bytes: &self.waiting_bytes[bytes] }.rows()?;
            unread.push((rows.next_function_id()?, rows));
        }
        while let Some(first_id) = unread.iter().filter_map(|(next_id, _)| *next_id).min() {
            let last_id = first_id.saturating_add(FUNCTIONS_AT_ONCE);
            for (next_id, rows) in &mut unread {
                rows.read_up_to(last_id, |row| {
                    let sum = sums.get_or_default(row.function_id);
                    sum.usage.add(&row.usage);
                    sum.parts += row.parts;
                    distributions.as_mut().map_or(Ok(()), |all| all.get_or_default(row.function_id).add(&row))
                })?;
                *next_id = rows.next_function_id()?;
            }
        }
        drop(unread);
        self.waiting_bytes.clear();
        Ok(())
    }
}

impl Totals {
    /// The sketch of a function's charged value per part. Each call builds it anew.
    pub fn sketch(&self, function_id: i64) -> io::Result<Sketch> {
        let distribution = self.distributions.as_ref().and_then(|all| all.get(function_id));
        distribution.map_or(Ok(Sketch::default()), Distribution::sketch)
    }

    /// Packs the totals, which must have everything, as the blob of a rollup.
    pub fn into_rollup(self) -> io::Result<Vec<u8>> {
        let mut rollup = RollupPacker::default();
        for (function_id, sum) in self.sums.iter() {
            rollup.add(function_id, &sum.usage, sum.parts, &self.sketch(function_id)?);
        }
        Ok(rollup.into_bytes())
    }
}

/// The distributions of a few functions, for which each blob is read only as far as the last of them.
pub struct Chosen {
    /// They ascend.
    function_ids: Vec<i64>,
    distributions: Vec<Distribution>,
}

impl Chosen {
    pub fn new(mut function_ids: Vec<i64>) -> Self {
        function_ids.sort_unstable();
        Self { distributions: function_ids.iter().map(|_| Distribution::default()).collect(), function_ids }
    }

    pub fn add(&mut self, blob: Blob) -> io::Result<()> {
        let Self { function_ids, distributions } = self;
        let Some(&last_id) = function_ids.last() else { return Ok(()) };
        let mut next = 0;
        blob.rows()?.read_up_to(last_id, |row| {
            if function_ids[next] < row.function_id {
                next += function_ids[next..].partition_point(|id| *id < row.function_id);
            }
            if function_ids[next] == row.function_id { distributions[next].add(&row) } else { Ok(()) }
        })
    }

    /// As [`Totals::sketch`].
    pub fn sketch(&self, function_id: i64) -> io::Result<Sketch> {
        let position = self.function_ids.binary_search(&function_id);
        position.map_or(Ok(Sketch::default()), |position| self.distributions[position].sketch())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use perftrail_profile::{Function, Row};

    use super::super::packing::pack_part;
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
        let unpack = |bytes: &[u8]| -> io::Result<Vec<(i64, Row)>> {
            let mut unpacked = Vec::new();
            Blob::part(bytes).rows()?.read_up_to(i64::MAX, |packed| {
                let thread = packed.thread_id.map(|thread| str::from_utf8(thread).unwrap());
                unpacked.push((packed.function_id, row(packed.usage, thread)));
                Ok(())
            })?;
            Ok(unpacked)
        };
        assert_eq!(unpack(&blob).unwrap(), Vec::from_iter([3, 4, 1 << 40].into_iter().zip(rows.clone())));
        assert!(unpack(&blob[..blob.len() - 1]).is_err());

        let rollup = totals_of([Blob::part(&blob)]).into_rollup().unwrap();
        let rolled = totals_of([Blob::rollup(&rollup)]);
        assert_eq!(
            (rolled.sums.get(3).unwrap().usage, rolled.sketch(4).unwrap().percentiles([50])),
            (rows[0].usage, [-9])
        );

        let rollup = totals_of([Blob::part(&blob); 2000]).into_rollup().unwrap();
        let many = totals_of([Blob::rollup(&rollup); 2000]);
        assert_eq!(
            (many.sums.get(3).unwrap().parts, many.sketch(3).unwrap().count()),
            (4_000_000, 4_000_000)
        );

        let mut chosen = Chosen::new(vec![9, 2, 4, 1]);
        chosen.add(Blob::part(&blob)).unwrap();
        chosen.add(Blob::rollup(&rollup)).unwrap();
        assert_eq!([3, 4, 9, 1 << 40].map(|id| chosen.sketch(id).unwrap().count()), [0, 2001, 0, 0]);
    }

    #[test]
    fn blobs_that_are_read_together_count_each_row_once() {
        let ids = 1..=5 * FUNCTIONS_AT_ONCE;
        let part_of_multiples = |step: i64| {
            let function = Function { package: "".into(), name: "".into() };
            let row = Row { function, usage: Usage { charged: step, ..Usage::default() }, thread_id: None };
            pack_part(&Vec::from_iter(ids.clone().filter(|id| id % step == 0).map(|id| (id, &row))))
        };
        let steps = [1, 2, 3, 7, FUNCTIONS_AT_ONCE, FUNCTIONS_AT_ONCE + 1, 9 * FUNCTIONS_AT_ONCE];
        let parts = steps.map(part_of_multiples);
        let totals = totals_of(parts.iter().map(|part| Blob::part(part)));
        for id in ids {
            let divisors = steps.iter().filter(|step| id % **step == 0);
            let sum = totals.sums.get(id).unwrap();
            assert_eq!(sum.usage.charged, divisors.clone().sum::<i64>());
            assert_eq!([sum.parts, totals.sketch(id).unwrap().count()], [divisors.count() as u64; 2]);
        }
    }

    fn totals_of<'a>(blobs: impl IntoIterator<Item = Blob<'a>>) -> Totals {
        let mut adder = Adder::new(Wanted::Everything);
        blobs.into_iter().for_each(|blob| adder.add(blob).unwrap());
        adder.finish().unwrap()
    }
}
