//! Results as CSV, with their exact values.

use std::io::{self, Write};

use perftrail_text::table::{Cell, write_csv};

use crate::row::Row;

#[rustfmt::skip]
const HEADINGS: [&str; 20] = [
    "pkg", "name", "unit", "better", "verdict", "ratio", "low", "center", "high", "p",
    "baseline_n", "baseline_median", "baseline_low", "baseline_high",
    "experiment_n", "experiment_median", "experiment_low", "experiment_high", "note", "detectable",
];

/// Writes a line of headings, and then a line for each row.
pub fn write_rows<'a>(out: &mut dyn Write, rows: impl IntoIterator<Item = &'a Row>) -> io::Result<()> {
    write_csv(out, &HEADINGS, rows.into_iter().map(cells))
}

fn cells(row: &Row) -> Vec<Cell> {
    let number = |value: Option<f64>| Cell::maybe(value, Cell::exact);
    let mut cells = Vec::with_capacity(HEADINGS.len());
    cells.extend([&row.pkg, &row.name, &row.unit].map(Cell::text));
    cells.extend([row.better.as_str(), row.verdict.as_str()].map(Cell::label));
    cells.extend([row.ratio, row.low, row.center, row.high, row.p].map(number));
    for side in [row.baseline, row.experiment] {
        cells.extend(match side {
            Some(side) => {
                [Cell::figure(side.n), Cell::exact(side.median), number(side.low), number(side.high)]
            }
            None => Default::default(),
        });
    }
    cells.push(Cell::maybe(row.note.as_ref(), Cell::text));
    cells.push(number(row.detectable));
    cells
}
