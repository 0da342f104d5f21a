//! The cells and numbers of a table, as spreadsheets of any locale save it.
//!
//! A number that could be read in two ways is refused, never guessed.

use csv::StringRecord;

use crate::quote;

/// A last row with one of these words sums up the others.
const SUMMARY_WORDS: [&str; 5] = ["total", "sum", "average", "mean", "median"];
/// The ways to write that a value is missing.
const GAPS: [&str; 8] = ["", "-", "na", "n/a", "#n/a", "nan", "null", "none"];

/// The text of a cell, with the line that it is on.
pub struct Cell<'a> {
    pub line: u64,
    pub text: &'a str,
}

/// Splits text into rows of cells, without empty rows and comments.
pub fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = csv::Result<StringRecord>> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let has_content = |row: &StringRecord| match filled_cells(row) {
        0 => false,
        // A comment is alone on its row, unlike a label such as build `#100`.
        1 => !row[0].starts_with('#'),
        _ => true,
    };
    reader
        .into_records()
        .map(|row| Ok(at_own_line(row?, text)))
        .filter(move |row| row.as_ref().map_or(true, has_content))
}

/// The parser places a row where the one before it ended, above any empty lines.
fn at_own_line(mut row: StringRecord, text: &str) -> StringRecord {
    let mut position = row.position().cloned().unwrap_or_else(csv::Position::new);
    let empty_lines =
        text.as_bytes().iter().skip(position.byte() as usize).take_while(|byte| **byte == b'\n');
    position.set_line(position.line() + empty_lines.count() as u64);
    row.set_position(Some(position));
    row
}

/// Whether a table may come from a locale that writes `12,5`, and so `48.000` for 48 thousand. Such
/// spreadsheets put semicolons between cells.
pub fn may_have_decimal_commas(rows: &[StringRecord], delimiter: u8) -> bool {
    let has_only = |mark, other| {
        rows.iter()
            .flatten()
            .any(|cell| parse_number(cell, mark).is_some() && parse_number(cell, other).is_none())
    };
    has_only(',', '.') || (delimiter == b';' && !has_only('.', ','))
}

/// Whether one series has values like `990` and like `1.010`, which lie close together only if the point groups
/// thousands.
pub fn straddles_a_thousand<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> bool {
    let is_hundreds = |cell: &str| cell.len() == 3 && cell.bytes().all(|byte| byte.is_ascii_digit());
    let is_a_few_thousand =
        |cell: &str| cell.len() == 5 && cell.find('.') == Some(1) && !cell.starts_with('0');
    cells.clone().any(is_hundreds) && cells.clone().any(is_a_few_thousand)
}

/// The decimal mark of a column: the one that fits all its cells, or a point if neither does.
pub fn decimal_mark(cells: &[Cell], may_be_comma: bool) -> Result<char, String> {
    let fits = |mark| cells.iter().all(|cell| parse_number(cell.text, mark).is_some());
    if !fits(',') {
        return Ok('.');
    }
    if !fits('.') {
        return Ok(',');
    }
    match cells.iter().find(|cell| cell.text.contains(',') || (may_be_comma && cell.text.contains('.'))) {
        Some(Cell { line, text }) => Err(format!(
            "line {line}: `{}` could have a decimal {} or group thousands; \
             save it with commas between cells, decimal points and no groups",
            quote::word(text),
            if text.contains(',') { "comma" } else { "point" }
        )),
        None => Ok('.'),
    }
}

pub fn line_of(row: &StringRecord) -> u64 {
    row.position().map_or(0, csv::Position::line)
}

pub fn filled_cells(row: &StringRecord) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

pub fn is_summary(cell: &str) -> bool {
    SUMMARY_WORDS.contains(&cell.trim_end_matches(':').to_lowercase().as_str())
}

pub fn is_gap(cell: &str) -> bool {
    GAPS.iter().any(|gap| cell.eq_ignore_ascii_case(gap))
}

pub fn is_numeric(cell: &str) -> bool {
    parse_number(cell, '.').is_some() || parse_number(cell, ',').is_some()
}

/// `decimal_mark` is a point or a comma. The other, a space or an apostrophe may group thousands.
pub fn parse_number(cell: &str, decimal_mark: char) -> Option<f64> {
    // Spreadsheets mark text with a leading apostrophe, and may write a typographic minus.
    let cell = cell.trim_start_matches('\'').replace('\u{2212}', "-");
    let (whole, fraction) = cell.split_once(decimal_mark).unwrap_or((&cell, ""));
    let groups: Vec<_> = whole.split(|c: char| ".,'’".contains(c) || c.is_whitespace()).collect();
    if groups.len() > 1 && !are_thousands(&groups) {
        return None;
    }
    let plain = if fraction.is_empty() { groups.concat() } else { format!("{}.{fraction}", groups.concat()) };
    plain.parse().ok().filter(|value: &f64| value.is_finite())
}

fn are_thousands(groups: &[&str]) -> bool {
    let leads_well = groups[0].trim_start_matches('-').len() <= 3 && groups[0] != "0";
    leads_well && groups[1..].iter().all(|group| group.len() == 3)
}
