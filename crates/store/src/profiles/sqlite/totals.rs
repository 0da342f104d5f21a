//! Adds up parts and rollups for each function, to answer a query or to make a new rollup.

use std::io;
use std::ops::ControlFlow;

use foldhash::HashMap;
use perftrail_profile::Usage;
use perftrail_stats::Sketch;

use super::packing::{RollupPacker, unpack_part, unpack_rollup, unpack_sketch};

/// Beyond this size, a function's deferred values would take more memory than their sketch.
const MAX_DEFERRED_BYTES: usize = 4096;

/// The totals of every function over many parts.
#[derive(Default)]
pub struct Totals {
    /// The key is the function's row id.
    pub by_function: HashMap<i64, FunctionTotal>,
    /// The sketches stay empty.
    pub has_only_sums: bool,
}

/// One function's usage summed over many parts, with the distribution of its charged value per part.
///
/// Adding to the sketch is deferred, because thousands of sketches do not fit the CPU's cache, and a query
/// shows the percentiles of only a few. [`Self::sketch`] puts the three pieces together.
#[derive(Default)]
pub struct FunctionTotal {
    pub usage: Usage,
    /// How many parts have the function.
    pub parts: u64,
    sketch: Sketch,
    /// The packed sketches from rollups, one after another, that `sketch` still lacks.
    deferred_sketches: Vec<u8>,
    /// The charged values from parts that `sketch` still lacks.
    deferred_values: Vec<i64>,
}

impl Totals {
    pub fn only_sums() -> Self {
        Self { has_only_sums: true, ..Self::default() }
    }

    pub fn add_part(&mut self, blob: &[u8]) -> io::Result<()> {
        unpack_part(blob, |function_id, usage, _| {
            let total = self.by_function.entry(function_id).or_default();
            total.usage.add(usage);
            total.parts += 1;
            if self.has_only_sums {
                return ControlFlow::Continue(());
            }
            total.deferred_values.push(usage.charged);
            if total.deferred_values.len() * size_of::<i64>() > MAX_DEFERRED_BYTES {
                for value in total.deferred_values.drain(..) {
                    total.sketch.add(value);
                }
            }
            ControlFlow::Continue(())
        })
    }

    pub fn add_rollup(&mut self, blob: &[u8]) -> io::Result<()> {
        unpack_rollup(blob, |function_id, usage, parts, packed_sketch| {
            let total = self.by_function.entry(function_id).or_default();
            total.usage.add(usage);
            total.parts += parts;
            if self.has_only_sums {
                return Ok(());
            }
            total.deferred_sketches.extend_from_slice(packed_sketch);
            if total.deferred_sketches.len() > MAX_DEFERRED_BYTES {
                unpack_sketch(&std::mem::take(&mut total.deferred_sketches), &mut total.sketch)?;
            }
            Ok(())
        })
    }

    /// Packs the totals as the blob of a rollup.
    pub fn into_rollup(self) -> io::Result<Vec<u8>> {
        let mut totals: Vec<_> = self.by_function.into_iter().collect();
        totals.sort_unstable_by_key(|(function_id, _)| *function_id);
        let mut rollup = RollupPacker::default();
        for (function_id, total) in totals {
            rollup.add(function_id, &total.usage, total.parts, &total.sketch()?);
        }
        Ok(rollup.into_bytes())
    }
}

impl FunctionTotal {
    /// The sketch of the charged value per part. Each call builds it anew.
    pub fn sketch(&self) -> io::Result<Sketch> {
        let mut sketch = self.sketch.clone();
        for &value in &self.deferred_values {
            sketch.add(value);
        }
        unpack_sketch(&self.deferred_sketches, &mut sketch)?;
        Ok(sketch)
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
        let mut unpacked = Vec::new();
        unpack_part(&blob, |function, usage, thread| {
            unpacked.push((function, row(*usage, thread.map(|thread| str::from_utf8(thread).unwrap()))));
            ControlFlow::Continue(())
        })
        .unwrap();
        assert_eq!(unpacked, Vec::from_iter([3, 4, 1 << 40].into_iter().zip(rows.clone())));
        assert!(unpack_part(&blob[..blob.len() - 1], |_, _, _| ControlFlow::Continue(())).is_err());

        let mut parts = Totals::default();
        let mut rolled = Totals::default();
        parts.add_part(&blob).unwrap();
        rolled.add_rollup(&parts.into_rollup().unwrap()).unwrap();
        assert_eq!(
            (rolled.by_function[&3].usage, rolled.by_function[&4].sketch().unwrap().percentiles([50])),
            (rows[0].usage, [-9])
        );

        let mut once = Totals::default();
        let mut many = Totals::default();
        (0..2000).for_each(|_| once.add_part(&blob).unwrap());
        let rollup = once.into_rollup().unwrap();
        (0..2000).for_each(|_| many.add_rollup(&rollup).unwrap());
        assert_eq!(
            (many.by_function[&3].parts, many.by_function[&3].sketch().unwrap().count()),
            (4_000_000, 4_000_000)
        );
    }
}
