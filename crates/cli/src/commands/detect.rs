//! `perftrail detect`: change points in any series.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use perftrail_bench::{PlainSeries, read_series, readable};
use perftrail_stats::detect_changes;
use perftrail_text::count;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use crate::Exit;
use crate::args::{Format, OutputArgs};
use crate::inputs::Input;
use crate::output::{self, Page};
use perftrail_text::table::{Cell, Table, write_csv};

#[derive(clap::Args)]
pub struct Args {
    /// JSON Lines with `id` and `values`, or CSV with one column a series; - for standard input
    file: PathBuf,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Serialize)]
struct Detected {
    id: Value,
    /// The index of the first point after each step.
    changes: Vec<usize>,
    steps: Vec<Shift>,
    drifts: Vec<Shift>,
}

#[derive(Serialize)]
struct Shift {
    index: usize,
    /// The last point of a drift.
    #[serde(skip_serializing_if = "Option::is_none")]
    end: Option<usize>,
    before: f64,
    after: f64,
    ratio: Option<f64>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let Input { label, logs, .. } = Input::open(&args.file, false)?;
    let [log] = &logs[..] else { bail!("{label} is a folder; give one file") };
    let (mut series, warnings) = read_series(log).map_err(|problem| anyhow!("{label}: {problem}"))?;
    warnings.iter().for_each(|warning| output::warning(format_args!("{label}: {warning}")));
    series.truncate(args.output.limit.map_or(usize::MAX, |limit| limit as usize));
    let found: Vec<_> = series.into_par_iter().map(detect).collect();

    let shifts = || {
        found.iter().flat_map(|series| {
            series.steps.iter().chain(&series.drifts).map(move |shift| {
                let id = Cell::text(series.id.as_str().map_or_else(|| series.id.to_string(), str::to_owned));
                (id, Cell::label(if shift.end.is_some() { "drift" } else { "step" }), shift)
            })
        })
    };
    let exact = shifts().map(|(id, kind, shift)| {
        [
            id,
            kind,
            Cell::figure(shift.index),
            Cell::maybe(shift.end, Cell::figure),
            Cell::exact(shift.before),
            Cell::exact(shift.after),
            Cell::maybe(shift.ratio, Cell::exact),
        ]
    });
    let page = || {
        let mut page = Page::default();
        page.heading(
            format!(
                "{} in {} series",
                count(found.iter().map(|series| series.steps.len()).sum(), "step"),
                found.len()
            ),
            anstyle::Style::new(),
        );
        page.table(
            Table::new(&["Series", "Kind", "From point", "To", "Before", "After", "Change"]).with_rows(
                shifts().map(|(id, kind, shift)| {
                    let [before, after] =
                        [shift.before, shift.after].map(|value| Cell::figure(readable::value(value, "")));
                    [
                        id,
                        kind,
                        Cell::figure(shift.index),
                        Cell::maybe(shift.end, Cell::figure),
                        before,
                        after,
                        Cell::maybe(shift.ratio.map(readable::ratio), Cell::figure),
                    ]
                }),
            ),
        );
        page
    };
    match args.output.format {
        Format::Json => output::print(|out| {
            found.iter().try_for_each(|series| writeln!(out, "{}", serde_json::to_string(series)?))
        })?,
        format => output::print_document(
            format,
            &(),
            |out| write_csv(out, &["id", "kind", "index", "end", "before", "after", "ratio"], exact),
            page,
        )?,
    }
    Ok(Exit::Done)
}

fn detect(PlainSeries { id, values }: PlainSeries) -> Detected {
    let (indexes, values): (Vec<_>, Vec<_>) =
        values.into_iter().enumerate().filter_map(|(index, value)| Some((index, value?))).unzip();
    let changes = detect_changes(&values);
    let shift = |index: usize, end: Option<usize>, before: f64, after: f64| Shift {
        index: indexes[index],
        end: end.map(|end| indexes[end]),
        before,
        after,
        ratio: Some(after / before).filter(|ratio| ratio.is_finite()),
    };
    let steps: Vec<_> =
        changes.steps.iter().map(|step| shift(step.index, None, step.before, step.after)).collect();
    let drifts = changes
        .drifts
        .iter()
        .map(|drift| shift(drift.start, Some(drift.end), drift.before, drift.after))
        .collect();
    Detected { id, changes: steps.iter().map(|step| step.index).collect(), steps, drifts }
}
