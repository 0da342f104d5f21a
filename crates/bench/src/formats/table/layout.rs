//! Finds which columns of a table hold the name, the value and the unit, and what the others are.

use csv::StringRecord;

use super::headings::{self, is_figure, is_unit, unit_in, words_in};
use crate::formats::cells::{filled_cells, is_gap, is_numeric};
use crate::quote;

/// The header is among this many first rows.
const MAX_TITLE_ROWS: usize = 20;

/// The roles of a table's columns.
#[derive(Default)]
pub struct Layout {
    /// The position of the first row below the header.
    pub first_row: usize,
    pub header: Option<StringRecord>,
    pub name: usize,
    pub value: usize,
    pub unit: Option<usize>,
    pub direction: Option<usize>,
    pub status: Option<usize>,
    /// The unit in the heading of the values.
    pub heading_unit: Option<String>,
    /// The columns that may tell benchmarks of one name apart, such as `threads`.
    pub labels: Vec<usize>,
    /// The columns with further measurements, which are not read.
    pub other_figures: Vec<usize>,
}

/// The position of a header that has the headings `name` and `value`, or the like for the name.
pub fn find_plain_header(rows: &[StringRecord]) -> Option<usize> {
    let is_plain =
        |row| headings::find(row, headings::NAME).is_some() && headings::find(row, "value").is_some();
    rows.iter().take(MAX_TITLE_ROWS).position(is_plain)
}

/// The position of the header, if some row has a heading for the names.
pub fn find_header(rows: &[StringRecord]) -> Option<usize> {
    let is_header = |row: &StringRecord| {
        filled_cells(row) >= 2 && headings::find(row, headings::NAME).is_some() && !row.iter().any(is_figure)
    };
    let by_name = || {
        let has_figures = |row: &StringRecord| filled_cells(row) >= 2 && row.iter().any(starts_with_digit);
        let position = rows.iter().take(MAX_TITLE_ROWS).position(is_header)?;
        // A row of units may come between.
        rows[position + 1..].iter().take(2).any(has_figures).then_some(position)
    };
    find_plain_header(rows).or_else(by_name)
}

fn starts_with_digit(cell: &str) -> bool {
    is_figure(cell) || cell.starts_with(|c: char| c.is_ascii_digit())
}

/// The position of the first of rows like `name,12.5,ms`, if there are no others below it.
pub fn find_bare_rows(rows: &[StringRecord]) -> Option<usize> {
    let is_sample = |row: &StringRecord| {
        (2..=3).contains(&filled_cells(row))
            && !row[0].is_empty()
            && !is_numeric(&row[0])
            && is_figure(&row[1])
            && row.get(2).is_none_or(|unit| !is_numeric(unit))
    };
    let first = rows.iter().take(MAX_TITLE_ROWS).position(is_sample)?;
    let (titles, body) = rows.split_at(first);
    // Prose such as `took 1,234` has a comma too.
    let is_prose =
        |row: &StringRecord| row[0].contains(' ') && row[0].ends_with(|c: char| c.is_ascii_digit());
    let has_header = titles.last().is_some_and(|title| filled_cells(title) >= 2);
    let is_a_table = has_header || (!body.iter().all(is_prose) && body.len() > titles.len());
    (is_a_table && body.iter().all(|row| is_sample(row) || titles.contains(row))).then_some(first)
}

impl Layout {
    pub fn with_header(rows: &[StringRecord], position: usize) -> Result<Self, String> {
        let header = &rows[position];
        let units_row = rows.get(position + 1).filter(|row| is_row_of_units(row));
        let first_row = position + 1 + usize::from(units_row.is_some());
        let body = &rows[first_row..];
        let name = headings::find(header, headings::NAME).unwrap_or(0);
        let direction = headings::find(header, headings::DIRECTION);
        let others = (0..header.len()).filter(|&index| index != name && Some(index) != direction);
        let mut others: Vec<_> = others.map(|index| Column::new(index, name, header, body)).collect();

        let with_units = others.iter().find(|other| other.has_units()).map(|other| other.index);
        let unit = headings::find(header, headings::UNIT).or(with_units);
        others.retain(|other| Some(other.index) != unit);
        let value = value_column(header, &others)?;
        let status = headings::find(header, headings::STATUS).filter(|status| *status != value);
        others.retain(|other| other.index != value && Some(other.index) != status && !other.is_remark());
        let (measured, labels): (Vec<_>, Vec<_>) = others.iter().partition(|other| other.is_measured());
        let unit_below =
            units_row.and_then(|row| row.get(value)).map(without_parentheses).filter(|it| !it.is_empty());
        Ok(Self {
            first_row,
            header: Some(header.clone()),
            name,
            value,
            unit,
            direction,
            status,
            heading_unit: unit_below
                .map_or_else(|| heading_unit(&header[value]), |unit| Ok(Some(unit.to_owned())))?,
            labels: labels.iter().map(|label| label.index).collect(),
            other_figures: measured.iter().map(|figures| figures.index).collect(),
        })
    }

    /// For rows like `name,12.5,ms`, with no header or with one in another language.
    pub fn by_position(rows: &[StringRecord], first_row: usize) -> Result<Self, String> {
        let header = rows[..first_row].last().filter(|row| filled_cells(row) >= 2).cloned();
        let heading_unit = heading_unit(header.as_ref().map_or("", |header| &header[1]))?;
        Ok(Self { first_row, header, value: 1, unit: Some(2), heading_unit, ..Self::default() })
    }

    /// Whether a column's heading says that it tells benchmarks apart.
    pub fn is_setting(&self, column: usize) -> bool {
        words_in(self.heading(column), headings::SETTING)
            .chain(words_in(self.heading(column), headings::NAME))
            .any(|it| it)
    }

    pub fn heading(&self, column: usize) -> &str {
        self.header.as_ref().and_then(|header| header.get(column)).unwrap_or_default()
    }
}

/// Whether a row is like `,ms` or `,(KB)`.
fn is_row_of_units(row: &StringRecord) -> bool {
    !row.iter().any(starts_with_digit)
        && row.iter().all(|cell| cell.is_empty() || is_unit(without_parentheses(cell)))
}

fn without_parentheses(cell: &str) -> &str {
    cell.trim_matches(['(', ')', '[', ']'])
}

fn heading_unit(heading: &str) -> Result<Option<String>, String> {
    let unit =
        unit_in(heading).map_err(|problem| format!("the column `{}` {problem}", quote::label(heading)))?;
    Ok(unit.map(String::from))
}

/// The column that is called `value` or the like, or else the only one with numbers, or with a unit.
fn value_column(header: &StringRecord, columns: &[Column]) -> Result<usize, String> {
    let figures: Vec<_> = columns.iter().filter(|it| it.has_figures && !it.is_remark()).collect();
    let with_unit: Vec<_> =
        figures.iter().copied().filter(|it| it.has_unit_in_heading() && !it.qualifies_another()).collect();
    let mut by_heading = headings::VALUE.split(',').filter_map(|heading| headings::find(header, heading));
    let has_figures = |index: &usize| figures.iter().any(|column| column.index == *index);
    if let Some(index) = headings::find(header, "value").or(by_heading.find(has_figures)) {
        return Ok(index);
    }
    if let ([only], _) | (_, [only]) = (&figures[..], &with_unit[..]) {
        return Ok(only.index);
    }
    let listed: Vec<_> = figures.iter().take(5).map(|it| format!("`{}`", quote::label(it.heading))).collect();
    let found = if listed.is_empty() {
        "none has plain numbers like `83.5` or `83.5 s`".to_owned()
    } else {
        format!("{} have numbers", listed.join(", "))
    };
    Err(format!(
        "no column of the table is called `value`, and {found}; give one row a sample, as `name,value,unit`"
    ))
}

/// A column whose role its heading does not settle.
struct Column<'a> {
    index: usize,
    heading: &'a str,
    /// What its cells hold, each once and without the gaps.
    distinct: Vec<&'a str>,
    has_figures: bool,
    /// Rows of one name often agree in it.
    repeats_within_names: bool,
}

impl<'a> Column<'a> {
    fn new(index: usize, name: usize, header: &'a StringRecord, body: &'a [StringRecord]) -> Self {
        let rows = body.iter().filter(|row| *row != header);
        let mut cells: Vec<_> = rows.filter_map(|row| Some((row.get(index)?, row.get(name)?))).collect();
        cells.retain(|(cell, _)| !is_gap(cell));
        let filled = cells.len();
        let has_figures = 2 * cells.iter().filter(|(cell, _)| is_figure(cell)).count() > filled;
        cells.sort_unstable();
        cells.dedup();
        let repeats_within_names = 4 * cells.len() <= 3 * filled;
        let distinct = cells.chunk_by(|a, b| a.0 == b.0).map(|equal| equal[0].0).collect();
        Self { index, heading: &header[index], distinct, has_figures, repeats_within_names }
    }

    fn has_units(&self) -> bool {
        !self.distinct.is_empty()
            && self.distinct.iter().all(|cell| is_unit(cell) && !starts_with_digit(cell))
    }

    fn has_unit_in_heading(&self) -> bool {
        unit_in(self.heading) != Ok(None)
    }

    /// Beside other figures, a spread or a percentage is about those.
    fn qualifies_another(&self) -> bool {
        self.heading.contains(['%', '±'])
            || words_in(self.heading, headings::SPREAD).any(|is_listed| is_listed)
    }

    fn is_remark(&self) -> bool {
        // A `build` or an `id` is a number or a hash, unless it is a kind such as `debug`.
        let has_kinds = words_in(self.heading, "build,id").any(|is_listed| is_listed)
            && !self.distinct.iter().any(|cell| cell.contains(|c: char| c.is_ascii_digit()));
        (words_in(self.heading, headings::REMARK).all(|is_listed| is_listed) && !has_kinds)
            || self.distinct.iter().all(|cell| is_moment(cell))
            || self.counts_runs()
    }

    fn is_called_a_setting(&self) -> bool {
        words_in(self.heading, headings::SETTING).any(|is_listed| is_listed)
    }

    /// Whether it holds 1, 2, 3 and so on, under a heading in any language.
    fn counts_runs(&self) -> bool {
        const MIN_RUNS: usize = 4;
        let is_a_position =
            |cell: &&str| cell.parse().is_ok_and(|number: usize| number <= self.distinct.len());
        self.distinct.len() >= MIN_RUNS
            && self.distinct.iter().all(is_a_position)
            && !self.is_called_a_setting()
            && !self.has_unit_in_heading()
    }

    /// A setting has round numbers, or values that come again. A measurement has neither.
    fn is_measured(&self) -> bool {
        let is_round = |cell: &&str| {
            cell.parse()
                .is_ok_and(|number: u64| number < 10 || number.is_multiple_of(10) || number.is_power_of_two())
        };
        self.has_figures
            && !self.is_called_a_setting()
            && !self.repeats_within_names
            && (self.has_unit_in_heading() || !self.distinct.iter().all(is_round))
    }
}

/// Whether a cell is a date or a time of day, such as `2026-01-31` or `12:05`.
fn is_moment(cell: &str) -> bool {
    let digits = cell.bytes().take_while(u8::is_ascii_digit).count();
    matches!((digits, cell.as_bytes().get(digits)), (1 | 2, Some(b':')) | (4, Some(b'-')))
        || (digits > 0 && cell.contains(':') && cell.contains(['/', '.']))
}
