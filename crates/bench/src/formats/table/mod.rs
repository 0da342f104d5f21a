//! Results as CSV or TSV: a row for each sample, with a name, a value and perhaps a unit.

mod headings;
mod layout;
mod parsed;
mod samples;

use self::layout::{find_bare_rows, find_header, find_plain_header};
use self::parsed::{MAX_BYTES, Table};
use super::cells;
use super::sink::Sink;
use crate::error::ReadError;
use crate::log::Log;
use crate::trouble::Sign;

/// A comma may also be a decimal mark, so it is tried last.
const DELIMITERS: [u8; 3] = [b'\t', b';', b','];
/// A log that does not look like a table within this many lines is not read further.
const LINES_TO_RECOGNISE: u64 = 50;

/// What became of a log that may be a table.
pub enum Outcome {
    Read,
    /// It is a table, but is not read for this reason.
    Refused(String),
    NoTable,
}

/// Harnesses export their results as CSV too. So a table that `is_beside_a_harness` must say that it has values.
pub fn read(log: &Log, is_beside_a_harness: bool, sink: &mut Sink) -> Result<Outcome, ReadError> {
    let start = text_of(log, LINES_TO_RECOGNISE)?;
    if start.trim_start().starts_with(['{', '[', '<']) || start.contains('\0') || start.len() > MAX_BYTES {
        return Ok(Outcome::NoTable);
    }
    let split = DELIMITERS.map(|it| (it, cells::rows(&start, it).flatten().collect::<Vec<_>>()));
    let with_header = split.iter().find(|(_, rows)| find_header(rows).is_some());
    let Some((delimiter, rows)) =
        with_header.or(split.iter().find(|(_, rows)| find_bare_rows(rows).is_some()))
    else {
        return Ok(Outcome::NoTable);
    };
    if is_beside_a_harness && find_plain_header(rows).is_none() {
        let reason = "beside a harness's results, a table is read only with the headings `name` and `value`";
        return Ok(Outcome::Refused(reason.to_owned()));
    }

    let sink = &mut Sink { format: "a table", ..sink.reborrow() };
    match Table::parse(&text_of(log, u64::MAX)?, *delimiter) {
        Ok(Some(table)) => samples::add(table, sink).map(|()| Outcome::Read),
        Ok(None) => Ok(Outcome::NoTable),
        Err(reason) => {
            sink.abort(Sign::Doubtful, "a table could not be read");
            Ok(Outcome::Refused(reason))
        }
    }
}

/// The first lines of a log. It stops once they are longer than [`MAX_BYTES`].
fn text_of(log: &Log, max_lines: u64) -> Result<String, ReadError> {
    let mut lines = log.lines().map_err(|cause| log.error(cause))?.with_long_json();
    let mut text = String::new();
    while let Some((number, line)) = lines.next_line().map_err(|cause| log.error(cause))?
        && number <= max_lines
        && text.len() <= MAX_BYTES
    {
        text.extend([&line, "\n"]);
    }
    Ok(text)
}
