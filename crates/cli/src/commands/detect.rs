//! `perftrail detect`: change points in any series.

use std::io::{self, Write};
use std::path::PathBuf;

use anstyle::Style;
use anyhow::{Result, anyhow, bail};
use perftrail_bench::{LevelShift, SeriesChanges, read_series, readable};
use perftrail_text::count;
use perftrail_text::table::{Cell, Table, write_csv};

use crate::args::{Format, OutputArgs, max_rows};
use crate::exit::Exit;
use crate::inputs::Input;
use crate::output::{self, Page};

/// The arguments of `perftrail detect`.
#[derive(clap::Args)]
pub struct Args {
    /// JSON Lines with `id` and `values`, or CSV with one column a series; - for standard input
    file: PathBuf,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let Input { label, logs, .. } = Input::open(&args.file)?;
    let [log] = &logs[..] else { bail!("{label} is a folder; give one file") };
    let (mut series, warnings) = read_series(log).map_err(|problem| anyhow!("{label}: {problem}"))?;
    for warning in warnings {
        output::warning(format_args!("{label}: {warning}"));
    }
    series.truncate(max_rows(args.output.limit));
    let detected = SeriesChanges::detect_all(series);
    match args.output.format {
        Format::Json => output::print(|out| write_json_lines(out, &detected))?,
        format => output::print_document(format, &(), |out| write_rows(out, &detected), || page(&detected))?,
    }
    Ok(Exit::Done)
}

fn write_json_lines(out: &mut dyn Write, detected: &[SeriesChanges]) -> io::Result<()> {
    for series in detected {
        writeln!(out, "{}", serde_json::to_string(series)?)?;
    }
    Ok(())
}

fn write_rows(out: &mut dyn Write, detected: &[SeriesChanges]) -> io::Result<()> {
    let rows = shifts(detected).map(|(series, shift)| {
        let mut cells = position_cells(series, shift);
        cells.extend([shift.before, shift.after].map(Cell::exact));
        cells.push(Cell::maybe(shift.ratio, Cell::exact));
        cells.extend([shift.earliest, shift.latest].map(|index| Cell::maybe(index, Cell::figure)));
        cells
    });
    write_csv(out, &["id", "kind", "index", "end", "before", "after", "ratio", "earliest", "latest"], rows)
}

fn page(detected: &[SeriesChanges]) -> Page {
    let steps = detected.iter().map(|series| series.steps.len()).sum();
    let rows = shifts(detected).map(|(series, shift)| {
        let mut cells = position_cells(series, shift);
        cells.extend([shift.before, shift.after].map(|level| Cell::figure(readable::value(level, ""))));
        cells.push(Cell::maybe(shift.ratio.map(readable::ratio), Cell::figure));
        let range = shift.earliest.zip(shift.latest).filter(|(earliest, latest)| earliest < latest);
        cells.push(Cell::maybe(range, |(earliest, latest)| Cell::figure(format!("{earliest} to {latest}"))));
        cells
    });
    let mut page = Page::default();
    page.heading(format!("{} in {} series", count(steps, "step"), detected.len()), Style::new());
    page.table(
        Table::new(&["Series", "Kind", "From point", "To", "Before", "After", "Change", "95% range"])
            .with_rows(rows),
    );
    page
}

/// Each series' steps, and then its drifts.
fn shifts(detected: &[SeriesChanges]) -> impl Iterator<Item = (&SeriesChanges, &LevelShift)> {
    detected
        .iter()
        .flat_map(|series| series.steps.iter().chain(&series.drifts).map(move |shift| (series, shift)))
}

/// The first four columns, which say where a shift is.
fn position_cells(series: &SeriesChanges, shift: &LevelShift) -> Vec<Cell> {
    // An id may be any JSON value, and a string is shown without its quotes.
    let id = series.id.as_str().map_or_else(|| series.id.to_string(), str::to_owned);
    let kind = if shift.end.is_some() { "drift" } else { "step" };
    vec![Cell::text(id), Cell::label(kind), Cell::figure(shift.index), Cell::maybe(shift.end, Cell::figure)]
}
