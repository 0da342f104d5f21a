//! Results as CSV or TSV: a row for each sample, with a name, a value and perhaps a unit.

use csv::StringRecord;

use super::cells::{self, Cell, decimal_mark, is_gap, is_numeric, is_summary, line_of, parse_number};
use super::sink::Sink;
use super::table_layout::{Layout, find_bare_rows, find_header, split_figure};
use crate::error::ReadError;
use crate::identity::Identity;
use crate::log::Log;
use crate::metric::{Better, Metric};
use crate::quote;
use crate::results::Sign;
use crate::unit::UnitFacts;
use crate::warning::{Place, WarningCode};

/// A comma may also be a decimal mark, so it is tried last.
const DELIMITERS: [u8; 3] = [b'\t', b';', b','];
/// A log that does not look like a table within this many lines is not read further.
const LINES_TO_RECOGNISE: usize = 30;
/// A table is held in memory whole. The message for a larger one repeats these figures.
const MAX_BYTES: usize = 64 << 20;
const MAX_ROWS: usize = 1_000_000;
const MAX_COLUMNS: usize = 256;

/// What became of a log that may be a table.
pub enum Outcome {
    Read,
    /// It is a table, but cannot be read for this reason.
    Refused(String),
    NoTable,
}

pub fn read(log: &Log, sink: &mut Sink) -> Result<Outcome, ReadError> {
    let start = text_of(log, LINES_TO_RECOGNISE)?;
    let Some(delimiter) = delimiter_of(&start) else { return Ok(Outcome::NoTable) };
    let sink = &mut Sink { format: "a table", ..sink.reborrow() };
    match Table::parse(&text_of(log, usize::MAX)?, delimiter) {
        Ok(Some(table)) => table.add_to(sink).map(|()| Outcome::Read),
        Ok(None) => Ok(Outcome::NoTable),
        Err(reason) => {
            sink.abort(Sign::Doubtful, "a table could not be read");
            Ok(Outcome::Refused(reason))
        }
    }
}

/// The first lines of a log. It stops once they are longer than [`MAX_BYTES`].
fn text_of(log: &Log, max_lines: usize) -> Result<String, ReadError> {
    let mut lines = log.lines().map_err(|cause| log.error(cause))?.with_long_json();
    let mut text = String::new();
    while let Some((number, line)) = lines.next_line().map_err(|cause| log.error(cause))?
        && number as usize <= max_lines
        && text.len() <= MAX_BYTES
    {
        text.extend([&line, "\n"]);
    }
    Ok(text)
}

fn delimiter_of(start: &str) -> Option<u8> {
    if start.trim_start().starts_with(['{', '[', '<']) || start.len() > MAX_BYTES {
        return None;
    }
    let split = DELIMITERS.map(|it| (it, cells::rows(start, it).flatten().collect::<Vec<_>>()));
    let with_header = split.iter().find(|(_, rows)| find_header(rows).is_some());
    with_header
        .or(split.iter().find(|(_, rows)| find_bare_rows(rows).is_some()))
        .map(|(delimiter, _)| *delimiter)
}

/// A table whose columns and decimal mark are known.
struct Table {
    layout: Layout,
    rows: Vec<StringRecord>,
    decimal_mark: char,
}

impl Table {
    fn parse(text: &str, delimiter: u8) -> Result<Option<Self>, String> {
        let too_large =
            || "the table is larger than the limit of 64 MiB, 1,000,000 rows or 256 columns; split it";
        if text.len() > MAX_BYTES {
            return Err(too_large().to_owned());
        }
        let mut rows = Vec::new();
        for row in cells::rows(text, delimiter) {
            let row = row.map_err(|error| error.to_string())?;
            if rows.len() > MAX_ROWS || row.len() > MAX_COLUMNS {
                return Err(too_large().to_owned());
            }
            rows.push(row);
        }
        let layout = match (find_header(&rows), find_bare_rows(&rows)) {
            (Some(position), _) => Layout::with_header(&rows, position)?,
            (None, Some(first_row)) => Layout::by_position(&rows, first_row),
            (None, None) => return Ok(None),
        };
        rows.drain(..layout.first_row);
        // Files that were joined have the header again.
        rows.retain(|row| Some(row) != layout.header.as_ref());
        let width = layout.header.as_ref().map_or(usize::MAX, StringRecord::len);
        if let Some(row) =
            rows.iter().find(|row| row.iter().skip(width).any(is_numeric) || is_shifted(row, &layout))
        {
            return Err(format!(
                "line {} has more cells than the header; quote a name that has commas, and write decimal points",
                line_of(row)
            ));
        }
        let cell_of = |row| Cell { line: line_of(row), text: split_figure(cell(row, layout.value)).0 };
        let numbers: Vec<_> = rows.iter().map(cell_of).filter(|cell| is_numeric(cell.text)).collect();
        let decimal_mark = decimal_mark(&numbers, cells::may_have_decimal_commas(&rows, delimiter))?;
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

    fn add_to(mut self, sink: &mut Sink) -> Result<(), ReadError> {
        if !self.layout.other_figures.is_empty() {
            let headings = self.layout.other_figures.iter().map(|&it| self.layout.heading(it));
            let message = format!(
                "read the column `{}`, and skipped `{}`; give each figure a row of its own to compare it",
                quote::label(self.layout.heading(self.layout.value)),
                quote::reason(&headings.collect::<Vec<_>>().join("`, `"))
            );
            sink.warn(WarningCode::BadValue, message);
        }
        self.drop_false_last_rows(sink);
        for row in &self.rows {
            let place = Place { line: Some(line_of(row)), ..sink.place.clone() };
            self.add_row(row, &mut Sink { place: &place, ..sink.reborrow() })?;
        }
        Ok(())
    }

    /// Drops a last row that was cut short, and the totals that people add in a spreadsheet.
    fn drop_false_last_rows(&mut self, sink: &mut Sink) {
        const MAX_TOTALS: usize = 5;
        for _ in 0..MAX_TOTALS {
            let [above @ .., last] = &self.rows[..] else { return };
            let name = cell(last, self.layout.name);
            let of_same_name = above.iter().find(|row| cell(row, self.layout.name) == name);
            let is_total = !name.starts_with(char::is_lowercase) && last.iter().any(is_summary);
            let place = Place { line: Some(line_of(last)), ..sink.place.clone() };
            let mut sink = Sink { place: &place, ..sink.reborrow() };
            let needed = self.layout.value.max(self.layout.name) + 1;
            if is_total && of_same_name.is_none() && !above.is_empty() {
                sink.warn(WarningCode::BadLine, "skipped this row, which sums up the others".to_owned());
            } else if last.len() < needed || of_same_name.is_some_and(|row| self.has_lost_unit(last, row)) {
                sink.warn(WarningCode::BadLine, "skipped the last row, which lacks a cell".to_owned());
                sink.abort(Sign::Doubtful, "the table's last row is cut off");
            } else {
                return;
            }
            self.rows.pop();
        }
    }

    /// Whether a row lacks the unit that an `earlier` one of the same benchmark has.
    fn has_lost_unit(&self, row: &StringRecord, earlier: &StringRecord) -> bool {
        let is_lost = |column| cell(row, column).is_empty() && !cell(earlier, column).is_empty();
        let is_same = |&column: &usize| cell(row, column) == cell(earlier, column);
        self.layout.unit.is_some_and(is_lost) && self.layout.labels.iter().all(is_same)
    }

    fn add_row(&self, row: &StringRecord, sink: &mut Sink) -> Result<(), ReadError> {
        let Self { layout, decimal_mark, .. } = self;
        let (number, own_unit) = split_figure(cell(row, layout.value));
        if cell(row, layout.name).is_empty() || row.len() <= layout.value {
            sink.warn(WarningCode::BadLine, "skipped a row that lacks a name or a value".to_owned());
            return Ok(());
        }
        let mut identity = Identity::new(cell(row, layout.name));
        for &column in &layout.labels {
            identity = identity.with_label(layout.heading(column), cell(row, column));
        }
        let name = sink.name(identity)?;
        let value = parse_number(number, *decimal_mark);
        if value.is_none() && !is_gap(number) {
            return sink.add_failure(&name, &format!("its value is `{}`", quote::word(number)));
        }

        let units = [own_unit, layout.unit.map_or("", |column| cell(row, column)), &layout.default_unit];
        let metric = Metric::of(units.into_iter().find(|unit| !unit.is_empty()).unwrap_or_default());
        match layout
            .better
            .map_or("", |column| cell(row, column))
            .to_lowercase()
            .split(['_', ' '])
            .next()
            .unwrap_or_default()
        {
            "higher" => sink.describe_series(&name, &metric.base, UnitFacts::direction(Better::Higher)),
            "lower" => sink.describe_series(&name, &metric.base, UnitFacts::direction(Better::Lower)),
            "" => {}
            other => {
                let message = format!("ignored `{}`: `better` is higher or lower", quote::word(other));
                sink.warn(WarningCode::BadValue, message);
            }
        }
        sink.add_process(&name, &metric.base, [value.map(|value| value * metric.factor)])
    }
}

fn cell(row: &StringRecord, column: usize) -> &str {
    row.get(column).unwrap_or_default()
}

/// Whether a comma within a name or a number has pushed a row's cells to the right.
fn is_shifted(row: &StringRecord, layout: &Layout) -> bool {
    let is_too_long =
        layout.header.as_ref().is_some_and(|header| row.iter().skip(header.len()).any(|it| !it.is_empty()));
    is_too_long
        && layout.unit.is_none_or(|column| column < layout.header.as_ref().map_or(0, StringRecord::len))
        || layout.unit.is_some_and(|column| is_numeric(cell(row, column)))
}
