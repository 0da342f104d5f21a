//! A table's rows, checked so that each can be read in only one way.

use csv::StringRecord;
use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use super::headings::{is_figure, says_failure, split_figure};
use super::layout::{Layout, find_bare_rows, find_header};
use crate::formats::cells::{self, Cell, decimal_mark, is_gap, is_numeric, line_of, parse_number};
use crate::quote;

/// A table is held in memory whole. [`TOO_LARGE`] repeats these figures.
pub const MAX_BYTES: usize = 64 << 20;
const MAX_ROWS: usize = 1_000_000;
const MAX_COLUMNS: usize = 256;
const TOO_LARGE: &str =
    "the table is larger than the limit of 64 MiB, 1,000,000 rows or 256 columns; split it";

/// A table whose columns and decimal mark are known.
pub struct Table {
    pub layout: Layout,
    /// The rows below the header.
    pub rows: Vec<StringRecord>,
    pub decimal_mark: char,
}

impl Table {
    /// Returns `None` if the text is no table after all.
    pub fn parse(text: &str, delimiter: u8) -> Result<Option<Self>, String> {
        let mut rows = read_rows(text, delimiter)?;
        let layout = match (find_header(&rows), find_bare_rows(&rows)) {
            (Some(position), _) => Layout::with_header(&rows, position)?,
            (None, Some(first_row)) => Layout::by_position(&rows, first_row)?,
            (None, None) => return Ok(None),
        };
        rows.drain(..layout.first_row);
        // Files that were joined have the header again.
        rows.retain(|row| Some(row) != layout.header.as_ref() && !row[0].starts_with("# "));
        if let Some((row, problem)) = rows.iter().find_map(|row| Some((row, problem_of(row, &layout)?))) {
            return Err(format!("line {} {problem}", line_of(row)));
        }

        let cell_of = |row| Cell { line: line_of(row), text: split_figure(cell(row, layout.value)).0 };
        let numbers: Vec<_> = rows.iter().map(cell_of).filter(|cell| is_numeric(cell.text)).collect();
        let may_be_comma =
            cells::may_have_decimal_commas(&rows, delimiter) || straddles_a_thousand(&rows, &layout);
        let decimal_mark = decimal_mark(&numbers, may_be_comma)?;
        if let Some(Cell { line, text }) =
            numbers.iter().find(|it| parse_number(it.text, decimal_mark).is_none())
        {
            let text = quote::word(text);
            return Err(format!(
                "line {line}: `{text}` has a decimal comma, and other values a point; use one"
            ));
        }
        Ok(Some(Self { layout, rows, decimal_mark }))
    }
}

pub fn cell(row: &StringRecord, column: usize) -> &str {
    row.get(column).unwrap_or_default()
}

fn read_rows(text: &str, delimiter: u8) -> Result<Vec<StringRecord>, String> {
    if text.len() > MAX_BYTES {
        return Err(TOO_LARGE.to_owned());
    }
    let mut rows = Vec::new();
    for row in cells::rows(text, delimiter) {
        let row = row.map_err(|error| error.to_string())?;
        if rows.len() > MAX_ROWS || row.len() > MAX_COLUMNS {
            return Err(TOO_LARGE.to_owned());
        }
        rows.push(normalised(row));
    }
    Ok(rows)
}

/// Typed and pasted text spells one name in several ways: with no-break spaces, wide letters or loose accents.
fn normalised(row: StringRecord) -> StringRecord {
    if row.as_slice().is_ascii() {
        return row;
    }
    let mut plain: StringRecord = row.iter().map(|cell| cell.nfkc().collect::<String>()).collect();
    plain.set_position(row.position().cloned());
    plain
}

/// Whether the values of some benchmark in one unit do.
fn straddles_a_thousand(rows: &[StringRecord], layout: &Layout) -> bool {
    let mut series = HashMap::<Vec<&str>, Vec<&str>>::default();
    for row in rows {
        let key =
            layout.labels.iter().chain(&layout.unit).chain([&layout.name]).map(|&column| cell(row, column));
        series.entry(key.collect()).or_default().push(cell(row, layout.value));
    }
    series.values().any(|values| cells::straddles_a_thousand(values.iter().copied()))
}

/// What about a row could make the whole table be misread.
fn problem_of(row: &StringRecord, layout: &Layout) -> Option<String> {
    let width = layout.header.as_ref().map_or(usize::MAX, StringRecord::len);
    // Below a header of two cells in another language, the third may still be a unit.
    let is_extra = |(column, text): (usize, &str)| !text.is_empty() && Some(column) != layout.unit;
    let has_number_as_unit = layout.unit.is_some_and(|column| is_numeric(cell(row, column)));
    let value = cell(row, layout.value);
    let mut telling = layout.labels.iter().chain(&layout.unit).chain([&layout.name, &layout.value]);

    if has_number_as_unit || row.iter().enumerate().skip(width).any(is_extra) {
        Some(
            "has more cells than the header; quote a name that has commas, and write decimal points"
                .to_owned(),
        )
    } else if telling.any(|&column| cell(row, column).contains(char::REPLACEMENT_CHARACTER)) {
        Some("is not in UTF-8, so its names or units are lost; save the sheet as CSV UTF-8".to_owned())
    } else if is_figure(value) || is_gap(value) || says_failure(value) {
        None
    } else if layout.header.is_some() && cell(row, layout.name) == layout.heading(layout.name) {
        Some("starts a table with other headings; give each table a file of its own".to_owned())
    } else if value.starts_with(|c: char| c.is_ascii_digit()) {
        Some(format!("has `{}` as its value; write one number, like `83.5` or `83.5 s`", quote::word(value)))
    } else {
        None
    }
}
