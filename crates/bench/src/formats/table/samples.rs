//! Turns a table's rows into samples and failures.

use csv::StringRecord;
use foldhash::{HashMap, HashSet};

use super::headings::{says_failure, split_figure, unit_in};
use super::layout::Layout;
use super::parsed::{Table, cell};
use crate::environment::Aspect;
use crate::error::ReadError;
use crate::formats::cells::{is_gap, is_summary, line_of, parse_number};
use crate::formats::sink::Sink;
use crate::identity::Identity;
use crate::metric::{Better, Metric, is_throughput};
use crate::quote;
use crate::trace::Extent;
use crate::trouble::Sign;
use crate::unit::UnitFacts;
use crate::warning::{Place, WarningCode};

/// No more rows than this sum up a table.
const MAX_TOTALS: usize = 5;

pub fn add(mut table: Table, sink: &mut Sink) -> Result<(), ReadError> {
    drop_totals(&mut table, sink);
    drop_cut_row(&mut table, sink);
    if table.rows.is_empty() {
        sink.warn(WarningCode::SkippedFile, "the table has no rows below its header".to_owned());
        sink.abort(Sign::Doubtful, "a table has no rows");
    }
    describe_columns(&table, sink);
    let mut last_units = HashMap::default();
    for row in &table.rows {
        let place = &place_of(row, sink);
        add_row(
            row,
            &table,
            &mut last_units,
            &mut Sink { place, extent: Extent::of(place), ..sink.reborrow() },
        )?;
    }
    Ok(())
}

fn place_of(row: &StringRecord, sink: &Sink) -> Place {
    Place { line: Some(line_of(row)), ..sink.place.clone() }
}

/// Drops the rows such as `Total` that people add in a spreadsheet. A benchmark may be called `total`.
fn drop_totals(Table { layout, rows, .. }: &mut Table, sink: &mut Sink) {
    for _ in 0..MAX_TOTALS {
        let [above @ .., last] = &rows[..] else { return };
        let name = cell(last, layout.name);
        let is_a_benchmark = name.starts_with(char::is_lowercase)
            || above.is_empty()
            || above.iter().any(|row| cell(row, layout.name) == name);
        if is_a_benchmark || !last.iter().any(is_summary) {
            return;
        }
        let message = "skipped this row, which sums up the others".to_owned();
        sink.results.warn(&place_of(last, sink), WarningCode::BadLine, message);
        rows.pop();
    }
}

/// A last row with fewer cells than all others may be cut short. It is dropped if that would change its meaning.
fn drop_cut_row(Table { layout, rows, .. }: &mut Table, sink: &mut Sink) {
    let [above @ .., last] = &rows[..] else { return };
    let lacks_unit = |row: &StringRecord| layout.unit.is_some_and(|column| cell(row, column).is_empty());
    let has_lost_unit = lacks_unit(last) && !above.is_empty() && !above.iter().any(lacks_unit);
    let lacks_value = last.len() <= layout.value.max(layout.name);
    if !has_lost_unit && !lacks_value {
        return;
    }
    let mut sink = Sink { place: &place_of(last, sink), ..sink.reborrow() };
    sink.abort(Sign::Doubtful, "the table's last row lacks a cell");
    let is_same_benchmark = |row: &StringRecord| {
        layout.labels.iter().chain([&layout.name]).all(|&it| cell(row, it) == cell(last, it))
    };
    if lacks_value || above.iter().any(is_same_benchmark) {
        sink.warn(WarningCode::BadLine, "skipped the last row, which lacks a cell".to_owned());
        rows.pop();
    }
}

/// Says what becomes of the columns beside the name, the value and the unit.
fn describe_columns(Table { layout, rows, .. }: &Table, sink: &mut Sink) {
    if !layout.other_figures.is_empty() {
        let skipped: Vec<_> = layout.other_figures.iter().map(|&column| layout.heading(column)).collect();
        let message = format!(
            "read the column `{}`, and skipped `{}`; give each figure a row of its own to compare it",
            quote::label(layout.heading(layout.value)),
            quote::reason(&skipped.join("`, `"))
        );
        sink.warn(WarningCode::BadValue, message);
    }
    let names: HashSet<_> = rows.iter().map(|row| cell(row, layout.name)).collect();
    for &column in &layout.labels {
        let heading = quote::label(layout.heading(column));
        let cases: HashSet<_> = rows.iter().map(|row| (cell(row, layout.name), cell(row, column))).collect();
        if rows.iter().all(|row| cell(row, column) == cell(&rows[0], column)) {
            sink.describe_environment(Aspect::Column(heading), rows.first().map(|row| cell(row, column)));
        } else if cases.len() == rows.len() && names.len() < rows.len() && !layout.is_setting(column) {
            let message = format!(
                "the column `{heading}` makes each row a benchmark of its own; if they are samples, call it `note`"
            );
            sink.warn(WarningCode::SameName, message);
        }
    }
}

/// `last_units` has each benchmark's latest unit, which people often write only once.
fn add_row<'a>(
    row: &'a StringRecord,
    table: &'a Table,
    last_units: &mut HashMap<String, &'a str>,
    sink: &mut Sink,
) -> Result<(), ReadError> {
    let layout = &table.layout;
    if cell(row, layout.name).is_empty() || row.len() <= layout.value {
        sink.warn(WarningCode::BadLine, "skipped a row that lacks a name or a value".to_owned());
        return Ok(());
    }
    let mut identity = Identity::new(cell(row, layout.name));
    for &column in &layout.labels {
        identity = identity.with_label(layout.heading(column), cell(row, column));
    }
    let name = sink.name(identity)?;
    let (number, own_unit) = split_figure(cell(row, layout.value));
    let value = parse_number(number, table.decimal_mark);
    if let Some(reason) = failure_of(row, layout) {
        return sink.add_failure(&name, &reason);
    }
    if value.is_none() && !is_gap(number) {
        // It is a footnote, unless the baseline has a benchmark of that name.
        let reason = format!("`{}` is no number", quote::word(number));
        sink.warn(WarningCode::BadLine, format!("skipped this row: {reason}"));
        sink.abort(Sign::Names(cell(row, layout.name).to_owned()), &reason);
        return Ok(());
    }

    let units = [Some(own_unit), layout.unit.map(|column| cell(row, column)), layout.heading_unit.as_deref()];
    let unit =
        units.into_iter().flatten().map(|unit| unit.trim_end_matches('.')).find(|unit| !unit.is_empty());
    let unit = unit.or(last_units.get(&name).copied());
    last_units.extend(unit.map(|unit| (name.clone(), unit)));
    let heading = layout.heading(layout.value).to_lowercase();
    let metric = Metric::of(unit.unwrap_or(if heading.is_empty() { "value" } else { &heading }));
    let direction = stated_direction(row, layout, sink);
    if let Some(better) =
        direction.or((unit.is_none() && is_named_a_rate(row, layout)).then_some(Better::Higher))
    {
        sink.describe_series(&name, &metric.base, UnitFacts::direction(better));
    }
    sink.add_process(&name, &metric.base, [value.map(|value| value * metric.factor)])
}

fn failure_of(row: &StringRecord, layout: &Layout) -> Option<String> {
    let has_failed = |&column: &usize| {
        let (heading, text) = (layout.heading(column).to_lowercase(), cell(row, column));
        (says_failure(text) && !is_gap(text))
            || (heading.starts_with("exit") && text.parse().is_ok_and(|code: i64| code != 0))
            || (heading == "success" && matches!(&*text.to_lowercase(), "false" | "no" | "0"))
    };
    let column = layout.status.into_iter().chain([layout.value]).find(has_failed)?;
    let what = if column == layout.value { "value".to_owned() } else { quote::label(layout.heading(column)) };
    Some(format!("its {what} is `{}`", quote::word(cell(row, column))))
}

/// Reads `higher`, `lower_is_better`, or `true` under the heading `higher_is_better`.
fn stated_direction(row: &StringRecord, layout: &Layout, sink: &mut Sink) -> Option<Better> {
    let text = cell(row, layout.direction?).to_lowercase();
    match text.split(['_', ' ']).next()? {
        "higher" | "true" | "yes" | "1" => Some(Better::Higher),
        "lower" | "false" | "no" | "0" => Some(Better::Lower),
        "" => None,
        _ => {
            sink.warn(
                WarningCode::BadValue,
                format!("ignored `{}`: write higher or lower", quote::word(&text)),
            );
            None
        }
    }
}

/// Whether a row without a unit is called like a rate, such as `requests_per_second`.
fn is_named_a_rate(row: &StringRecord, layout: &Layout) -> bool {
    let is_a_rate = |text| unit_in(text).is_ok_and(|unit| unit.is_some_and(|unit| is_throughput(&unit)));
    layout.labels.iter().chain([&layout.name]).any(|&column| is_a_rate(cell(row, column)))
}
