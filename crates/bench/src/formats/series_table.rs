//! A table with a series in each column, as spreadsheets of any locale save it.
//!
//! The delimiter, the header and the decimal mark are guessed. Titles, comments, totals and columns of
//! labels are left out. A number that could be read in two ways is refused, never guessed.

use csv::StringRecord;

use crate::quote;

/// A last row with one of these words sums up the others.
const SUMMARY_WORDS: [&str; 5] = ["total", "sum", "average", "mean", "median"];
/// A column with one of these headings labels the rows, even if it holds numbers.
const LABEL_HEADINGS: [&str; 6] = ["date", "day", "commit", "build", "run", "index"];
/// The ways to write that a value is missing.
const GAPS: [&str; 8] = ["", "-", "na", "n/a", "#n/a", "nan", "null", "none"];

/// One column of numbers.
pub struct Column {
    /// The column's heading, or else its position.
    pub name: String,
    /// The value in each row, with `None` for a gap.
    pub values: Vec<Option<f64>>,
}

/// The text of a cell, with the line that it is on.
struct Cell<'a> {
    line: u64,
    text: &'a str,
}

/// Adds a message to `warnings` for each total and each column that is left out.
pub fn read_table(text: &str, warnings: &mut Vec<String>) -> Result<Vec<Column>, String> {
    let mut rows = read_rows(text).map_err(|error| error.to_string())?;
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
    let mut columns = Vec::new();
    for index in 0..width {
        let name = match header.and_then(|header| header.get(index)) {
            Some(heading) if !heading.is_empty() => heading.to_owned(),
            _ => format!("column {}", index + 1),
        };
        columns.extend(read_column(rows, index, name, warnings)?);
    }
    Ok(columns)
}

/// Splits the text into cells, without empty rows and comments.
fn read_rows(text: &str) -> csv::Result<Vec<StringRecord>> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(guess_delimiter(text))
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let mut rows: Vec<_> = reader.records().collect::<Result<_, _>>()?;
    rows.retain(|row| match filled_cells(row) {
        0 => false,
        // A comment is alone on its row, unlike a label such as build `#100`.
        1 => !row[0].starts_with('#'),
        _ => true,
    });
    Ok(rows)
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
    let mark = decimal_mark(&cells)?;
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

/// A comma if only that fits all cells, and else a point. A column such as `1,234` fits both, and is refused.
fn decimal_mark(cells: &[Cell]) -> Result<char, String> {
    let fits = |mark| cells.iter().all(|cell| parse_number(cell.text, mark).is_some());
    if !fits(',') {
        return Ok('.');
    }
    if !fits('.') {
        return Ok(',');
    }
    match cells.iter().find(|cell| cell.text.contains(',')) {
        Some(Cell { line, text }) => Err(format!(
            "line {line}: `{text}` could have a decimal comma or group thousands; \
             write a decimal point, and no groups"
        )),
        None => Ok('.'),
    }
}

fn line_of(row: &StringRecord) -> u64 {
    row.position().map_or(0, csv::Position::line)
}

fn filled_cells(row: &StringRecord) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

fn is_summary(cell: &str) -> bool {
    SUMMARY_WORDS.contains(&cell.trim_end_matches(':').to_lowercase().as_str())
}

fn is_gap(cell: &str) -> bool {
    GAPS.iter().any(|gap| cell.eq_ignore_ascii_case(gap))
}

fn is_numeric(cell: &str) -> bool {
    parse_number(cell, '.').is_some() || parse_number(cell, ',').is_some()
}

/// `decimal_mark` is a point or a comma. The other, a space or an apostrophe may group thousands.
fn parse_number(cell: &str, decimal_mark: char) -> Option<f64> {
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
