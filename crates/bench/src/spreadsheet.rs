//! Results as CSV, with their exact values.

use std::io::{self, Write};

use perftrail_text::table::{Cell, write_csv};

use crate::comparison::Row;

pub fn write_rows<'a>(out: &mut dyn Write, rows: impl IntoIterator<Item = &'a Row>) -> io::Result<()> {
    #[rustfmt::skip]
    let headings = [
        "pkg", "name", "unit", "better", "verdict", "ratio", "low", "center", "high", "p",
        "baseline_n", "baseline_median", "baseline_low", "baseline_high",
        "experiment_n", "experiment_median", "experiment_low", "experiment_high", "note",
    ];
    let number = |value: Option<f64>| Cell::maybe(value, Cell::exact);
    write_csv(
        out,
        &headings,
        rows.into_iter().map(|row| {
            let mut cells = Vec::with_capacity(headings.len());
            cells.extend([
                Cell::text(&row.pkg),
                Cell::text(&row.name),
                Cell::text(&row.unit),
                Cell::label(row.better.as_str()),
                Cell::label(row.verdict.as_str()),
            ]);
            cells.extend([row.ratio, row.low, row.center, row.high, row.p].map(number));
            for side in [row.baseline, row.experiment] {
                cells.push(Cell::maybe(side, |side| Cell::figure(side.n)));
                cells.extend(
                    side.map_or([None; 3], |side| [Some(side.median), side.low, side.high]).map(number),
                );
            }
            cells.push(Cell::maybe(row.note.as_ref(), Cell::text));
            cells
        }),
    )
}
