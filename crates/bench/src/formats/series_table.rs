//! A table with a series in each column, as spreadsheets of any locale save it.
//!
//! The delimiter, the header and the decimal mark are guessed. Titles, comments, totals and columns of
//! labels are left out.

use csv::StringRecord;

use super::cells::{
    self, Cell, decimal_mark, filled_cells, is_gap, is_numeric, is_summary, line_of, parse_number,
};
use crate::quote;

/// A column with one of these headings labels the rows, even if it holds numbers.
const LABEL_HEADINGS: [&str; 6] = ["date", "day", "commit", "build", "run", "index"];

/// One column of numbers.
pub struct Column {
    /// The column's heading, or else its position.
    pub name: String,
    /// The value in each row, with `None` for a gap.
    pub values: Vec<Option<f64>>,
}

/// Adds a message to `warnings` for each total and each column that is left out.
pub fn read_table(text: &str, warnings: &mut Vec<String>) -> Result<Vec<Column>, String> {
    let delimiter = guess_delimiter(text);
    let mut rows: Vec<_> =
        cells::rows(text, delimiter).collect::<Result<_, _>>().map_err(|error| error.to_string())?;
    while let Some(summary) = rows.pop_if(|row| row.iter().any(is_summary)) {
        warnings.push(format!("skipped line {}, which sums up the others", line_of(&summary)));
    }

    let first_with_numbers = rows.iter().position(|row| row.iter().any(is_numeric)).unwrap_or(rows.len());
    let (above, rows) = rows.split_at(first_with_numbers);
    // Titles above the header, and units below it, fill fewer cells. Of equally full rows the first wins.
    let header = above.iter().rev().max_by_key(|row| filled_cells(row));
    if let Some(header) = header
        && let Some(row) = rows.iter().find(|row| row.iter().skip(header.len()).any(|cell| !cell.is_empty()))
    {
        return Err(format!(
            "line {} has more cells than the header; if its commas are decimal marks, write points instead",
            line_of(row)
        ));
    }

    let width = rows.first().map_or(0, StringRecord::len).max(header.map_or(0, StringRecord::len));
    let may_be_comma = cells::may_have_decimal_commas(rows, delimiter);
    let mut columns = Vec::new();
    for index in 0..width {
        let name = match header.and_then(|header| header.get(index)) {
            Some(heading) if !heading.is_empty() => heading.to_owned(),
            _ => format!("column {}", index + 1),
        };
        columns.extend(read_column(rows, index, name, may_be_comma, warnings)?);
    }
    Ok(columns)
}

/// Looks at the last line with a digit, outside its quotes.
fn guess_delimiter(text: &str) -> u8 {
    let last_line =
        text.lines().rfind(|line| line.contains(|c: char| c.is_ascii_digit())).unwrap_or_default();
    let unquoted: String = last_line.split('"').step_by(2).collect();
    // A comma may also be a decimal mark, so it separates only where nothing else does.
    [b'\t', b';', b'|'].into_iter().find(|&mark| unquoted.contains(char::from(mark))).unwrap_or(b',')
}

/// Returns `None` for a column that is empty, or labels the rows as dates and commits do.
fn read_column(
    rows: &[StringRecord],
    index: usize,
    name: String,
    may_be_comma: bool,
    warnings: &mut Vec<String>,
) -> Result<Option<Column>, String> {
    let all_cells = || rows.iter().map(|row| Cell { line: line_of(row), text: row.get(index).unwrap_or("") });
    let cells: Vec<_> = all_cells().filter(|cell| !is_gap(cell.text)).collect();
    if cells.is_empty() {
        return Ok(None);
    }
    let is_mostly_numeric = 2 * cells.iter().filter(|cell| is_numeric(cell.text)).count() > cells.len();
    if !is_mostly_numeric || LABEL_HEADINGS.contains(&name.to_lowercase().as_str()) {
        warnings.push(format!("skipped column `{}`, which labels the rows", quote::label(&name)));
        return Ok(None);
    }
    let mark =
        decimal_mark(&cells, may_be_comma || cells::straddles_a_thousand(cells.iter().map(|it| it.text)))?;
    if let Some(cell) = cells.iter().find(|cell| parse_number(cell.text, mark).is_none()) {
        return Err(format!(
            "line {}: `{}` in column `{}` is not a number like the others; correct it, or leave it empty",
            cell.line,
            quote::word(cell.text),
            quote::label(&name)
        ));
    }
    let values = all_cells().map(|cell| parse_number(cell.text, mark)).collect();
    Ok(Some(Column { name, values }))
}
