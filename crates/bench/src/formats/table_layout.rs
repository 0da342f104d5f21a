//! Finds which columns of a table hold the name, the value and the unit.

use csv::StringRecord;

use super::cells::{filled_cells, is_gap, is_numeric};
use crate::metric::{Dimension, Metric};
use crate::quote;

/// Headings in lower case, the likeliest first.
const NAME_HEADINGS: [&str; 12] = [
    "name",
    "benchmark",
    "benchmark name",
    "test",
    "test name",
    "metric",
    "scenario",
    "case",
    "command",
    "target",
    "label",
    "method",
];
const VALUE_HEADINGS: [&str; 5] = ["value", "result", "score", "median", "mean"];
const UNIT_HEADINGS: [&str; 2] = ["unit", "units"];
/// A heading that starts with one of these words says when or how often a sample was taken, or remarks on it.
const REMARK_WORDS: [&str; 30] = [
    "",
    "run",
    "runs",
    "sample",
    "samples",
    "iteration",
    "iterations",
    "iter",
    "trial",
    "repeat",
    "repetition",
    "rep",
    "round",
    "attempt",
    "index",
    "id",
    "no",
    "date",
    "datetime",
    "day",
    "timestamp",
    "commit",
    "sha",
    "build",
    "note",
    "notes",
    "comment",
    "comments",
    "extra",
    "range",
];

/// The roles of a table's columns.
pub struct Layout {
    /// The position of the first row below the header.
    pub first_row: usize,
    pub header: Option<StringRecord>,
    pub name: usize,
    pub value: usize,
    pub unit: Option<usize>,
    pub better: Option<usize>,
    /// The unit of rows that give none.
    pub default_unit: String,
    /// The columns that may tell benchmarks of one name apart, such as `threads`.
    pub labels: Vec<usize>,
    /// The columns with further figures, which are not read.
    pub other_figures: Vec<usize>,
}

/// The position of the header among the first rows of a table, if one has a heading for the names.
pub fn find_header(rows: &[StringRecord]) -> Option<usize> {
    let has_figures = |row: &StringRecord| row.iter().any(is_figure);
    let first_figures = rows.iter().position(has_figures)?;
    rows[..first_figures]
        .iter()
        .rposition(|row| filled_cells(row) >= 2 && column(row, &NAME_HEADINGS).is_some())
}

/// The position of the first of rows like `name,12.5,ms`, if there are no others below it.
pub fn find_bare_rows(rows: &[StringRecord]) -> Option<usize> {
    let is_sample = |row: &StringRecord| {
        (2..=3).contains(&filled_cells(row))
            && !row[0].is_empty()
            && !is_numeric(&row[0])
            && is_numeric(&row[1])
            && row.get(2).is_none_or(|unit| !is_numeric(unit))
    };
    let first = rows.iter().position(is_sample)?;
    let is_in_table = |row: &StringRecord| is_sample(row) || rows[..first].contains(row);
    (first <= 3 && rows[first..].iter().all(is_in_table)).then_some(first)
}

impl Layout {
    pub fn with_header(rows: &[StringRecord], position: usize) -> Result<Self, String> {
        let (header, body) = (&rows[position], &rows[position + 1..]);
        let (unit, better) = (column(header, &UNIT_HEADINGS), column(header, &["better", "direction"]));
        let name = column(header, &NAME_HEADINGS).unwrap_or(0);
        let cells_of =
            |index: usize| body.iter().filter_map(move |row| row.get(index)).filter(|it| !is_gap(it));
        let has_figures =
            |&index: &usize| 2 * cells_of(index).filter(|it| is_figure(it)).count() > cells_of(index).count();
        let is_free = |&index: &usize| ![Some(name), unit, better].contains(&Some(index));
        let (remarks, mut rest): (Vec<_>, Vec<_>) =
            (0..header.len()).filter(is_free).partition(|&index| is_remark(&header[index]));
        let mut figures: Vec<_> = rest.iter().copied().filter(has_figures).collect();
        if figures.is_empty() {
            figures = remarks
                .into_iter()
                .filter(|index| has_figures(index) && unit_in(&header[*index]).is_some())
                .collect();
        }
        let with_unit: Vec<_> =
            figures.iter().copied().filter(|&it| unit_in(&header[it]).is_some()).collect();
        let value = match (column(header, &VALUE_HEADINGS), &figures[..], &with_unit[..]) {
            (Some(value), ..) | (None, &[value], _) | (None, _, &[value]) => value,
            _ => return Err(no_value_column(header, &figures)),
        };
        rest.retain(|&index| index != value);
        // A setting has whole numbers or comes again, and a measurement does neither.
        let is_measured = |index: &usize| {
            let mut cells: Vec<_> = cells_of(*index).collect();
            cells.sort_unstable();
            let is_varied = cells.chunk_by(|a, b| a == b).count() * 4 > cells.len() * 3;
            with_unit.contains(index) && is_varied
                || figures.contains(index) && is_varied && cells.iter().any(|cell| cell.contains(['.', ',']))
        };
        let (other_figures, mut labels): (Vec<_>, Vec<_>) = rest.into_iter().partition(is_measured);
        labels.retain(|&index| !cells_of(index).all(is_time_of_day));
        let default_unit = default_unit(&header[value]);
        let header = Some(header.clone());
        Ok(Self {
            first_row: position + 1,
            header,
            name,
            value,
            unit,
            better,
            default_unit,
            labels,
            other_figures,
        })
    }

    /// For rows like `name,12.5,ms`, with no header or with one in another language.
    pub fn by_position(rows: &[StringRecord], first_row: usize) -> Self {
        let header =
            first_row.checked_sub(1).map(|above| rows[above].clone()).filter(|row| filled_cells(row) >= 2);
        let default_unit = default_unit(header.as_ref().map_or("", |header| &header[1]));
        let (labels, other_figures) = Default::default();
        Self {
            first_row,
            header,
            name: 0,
            value: 1,
            unit: Some(2),
            better: None,
            default_unit,
            labels,
            other_figures,
        }
    }

    pub fn heading(&self, column: usize) -> &str {
        self.header.as_ref().and_then(|header| header.get(column)).unwrap_or_default()
    }
}

/// Splits `12.5 ms` or `12%` into the number and the unit. A bare number has an empty unit.
pub fn split_figure(cell: &str) -> (&str, &str) {
    let end = cell.rfind(|c: char| c.is_ascii_digit()).map_or(cell.len(), |last| last + 1);
    let (number, unit) = (&cell[..end], cell[end..].trim());
    if unit == "%" || is_unit(unit) { (number, unit) } else { (cell, "") }
}

fn is_figure(cell: &str) -> bool {
    is_numeric(split_figure(cell).0)
}

fn is_unit(text: &str) -> bool {
    Metric::of(text).dimension != Dimension::Count
}

fn is_time_of_day(cell: &str) -> bool {
    cell.split_once(':').is_some_and(|(hour, _)| hour.ends_with(|c: char| c.is_ascii_digit()))
        && cell.starts_with(|c: char| c.is_ascii_digit())
}

fn is_remark(heading: &str) -> bool {
    let heading = heading.to_lowercase();
    let mut words = heading.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    REMARK_WORDS.contains(&words.next().unwrap_or_default())
        && words.all(|word| REMARK_WORDS.contains(&word) || matches!(word, "number" | "hash" | "time"))
        && !heading.ends_with("time")
}

fn column(header: &StringRecord, headings: &[&str]) -> Option<usize> {
    let plain =
        |cell: &str| cell.split(['(', '[']).next().unwrap_or(cell).trim().to_lowercase().replace('_', " ");
    headings.iter().find_map(|heading| header.iter().position(|cell| plain(cell) == *heading))
}

/// The unit in a heading like `time (ms)`, `size [KB]`, `wall_ms` or `requests/s`.
fn unit_in(heading: &str) -> Option<&str> {
    let in_brackets = heading.strip_suffix([')', ']']).and_then(|rest| rest.rsplit_once(['(', '[']));
    let last_word = heading.rsplit(['_', ' ']).next().unwrap_or(heading);
    if let Some((_, unit)) = in_brackets {
        Some(unit.trim())
    } else if Metric::of(heading).dimension == Dimension::Rate {
        Some(heading)
    } else {
        // `min` is a minimum more often than minutes.
        Some(last_word).filter(|word| is_unit(word) && !word.eq_ignore_ascii_case("min"))
    }
}

fn default_unit(heading: &str) -> String {
    let fallback = || if heading.is_empty() { "value".to_owned() } else { heading.to_lowercase() };
    unit_in(heading).filter(|unit| !unit.is_empty()).map_or_else(fallback, str::to_owned)
}

fn no_value_column(header: &StringRecord, figures: &[usize]) -> String {
    let headings: Vec<_> =
        figures.iter().take(5).map(|&it| format!("`{}`", quote::label(&header[it]))).collect();
    let found = if headings.is_empty() {
        "none has numbers".to_owned()
    } else {
        format!("{} have numbers", headings.join(", "))
    };
    format!(
        "no column of the table is called `value`, and {found}; give one row a sample, as `name,value,unit`"
    )
}
