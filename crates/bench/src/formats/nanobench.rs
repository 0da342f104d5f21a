//! nanobench: the JSON of `templates::json()`, which has each epoch, and the table that it prints.

use serde::Deserialize;

use super::line_reader::{Heading, LineReader, printed_number, printed_seconds};
use super::sink::{Namesakes, Sink};
use crate::error::ReadError;
use crate::identity::Identity;
use crate::metric::TIME;
use crate::trouble::Sign;

/// The title of a `Bench` that was given none.
const DEFAULT_TITLE: &str = "benchmark";
/// How the lines start in which nanobench comments on the machine, above its first table.
const ADVICE: [&str; 6] =
    ["Warning, results", "Recommendations", "* ", "Note: ", "This is usually", "/proc/"];

/// What one `Bench` renders.
#[derive(Deserialize)]
pub struct Report {
    results: Vec<Benchmark>,
}

#[derive(Deserialize)]
struct Benchmark {
    title: String,
    name: String,
    /// What the benchmark works on, such as `op` or `byte`.
    unit: String,
    /// How many of those one iteration works on.
    batch: f64,
    #[serde(rename = "complexityN")]
    complexity: Option<f64>,
    #[serde(rename = "median(elapsed)")]
    median: Option<f64>,
    #[serde(default)]
    measurements: Vec<Epoch>,
}

#[derive(Deserialize)]
struct Epoch {
    /// The seconds of one iteration.
    elapsed: Option<f64>,
}

pub fn read(report: Report, sink: &mut Sink) -> Result<(), ReadError> {
    let mut namesakes = Namesakes::default();
    for (position, benchmark) in report.results.into_iter().enumerate() {
        sink.enter("/results", [position]);
        let Benchmark { title, name, unit, batch, complexity, median, measurements } = benchmark;
        let name = namesakes.name(identity(&title, &name, complexity), sink)?;
        let mut add = |unit: &str, convert: &dyn Fn(f64) -> f64| {
            let epochs = measurements.iter().map(|epoch| epoch.elapsed.map(convert)).collect();
            sink.add_samples_or(&name, unit, epochs, median.map(convert))
        };
        if unit == "op" {
            add(TIME, &|seconds| seconds / batch)?;
        } else {
            add(TIME, &|seconds| seconds)?;
            add(&rate_unit(&unit), &|seconds| batch / seconds)?;
        }
    }
    Ok(())
}

fn identity(title: &str, name: &str, complexity: Option<f64>) -> Identity {
    let name = if title == DEFAULT_TITLE { name.to_owned() } else { format!("{title}/{name}") };
    Identity::new(&name).with_variant("n", complexity.filter(|n| *n > 0.0))
}

fn rate_unit(unit: &str) -> String {
    format!("{}/s", if matches!(unit, "byte" | "bytes") { "B" } else { unit })
}

/// A reader of the Markdown tables, which have each benchmark's median.
#[derive(Default)]
pub struct TableReader {
    heading: Heading,
    table: Option<Table>,
}

struct Table {
    /// The headings of the figures. The title heads the names, in the last column.
    headings: Vec<String>,
    title: String,
    /// The column of the time, like `ns/op`. That of the rate follows it.
    time_column: usize,
    namesakes: Namesakes,
}

impl LineReader for TableReader {
    fn format(&self) -> &'static str {
        "nanobench"
    }

    fn read_line(&mut self, line: &str, sink: &mut Sink) -> Result<(), ReadError> {
        let Some(row) = line.trim().strip_prefix('|') else {
            if !ADVICE.iter().any(|start| line.starts_with(start)) {
                self.heading.observe(line);
            }
            return Ok(());
        };
        if let Some(table) = Table::from_header(row) {
            self.table = Some(table);
        } else if !row.starts_with(['-', ':'])
            && let Some(table) = &mut self.table
            && !table.read_row(row, &self.heading, sink)?
        {
            self.table = None;
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut Sink) -> Result<(), ReadError> {
        Ok(())
    }
}

impl Table {
    fn from_header(row: &str) -> Option<Self> {
        // The last column of figures can be hidden, and a title may have bars of its own.
        let end = row.find("total |").map(|start| start + "total ".len());
        let (figures, title) = row.split_at(end.or(row.trim_end_matches([' ', '|']).rfind('|'))?);
        let headings: Vec<_> = figures.split('|').map(|heading| heading.trim().to_owned()).collect();
        let time_column = headings.iter().position(|heading| heading == "err%")?.checked_sub(2)?;
        let title = title.trim_matches([' ', '|']).to_owned();
        Some(Self { headings, title, time_column, namesakes: Namesakes::default() })
    }

    /// Returns false for a row of some other table.
    fn read_row(&mut self, row: &str, heading: &Heading, sink: &mut Sink) -> Result<bool, ReadError> {
        let cells: Vec<_> = row.splitn(self.headings.len() + 1, '|').map(str::trim).collect();
        if cells.iter().all(|cell| cell.trim_matches(['-', ':', '|', ' ']).is_empty()) {
            return Ok(true);
        }
        let name = cells.get(self.headings.len()).and_then(|cell| quoted_name(cell));
        let Some((time_unit, unit)) = self.headings[self.time_column].split_once('/') else {
            return Ok(false);
        };
        let time = cells.get(self.time_column).copied().unwrap_or_default();
        let (seconds, name) = match (printed_seconds(time, time_unit), name) {
            (Some(seconds), Some(name)) => (seconds, name),
            (None, Some(name)) if time == "-" => {
                let name = self.namesakes.name(heading.label(identity(&self.title, &name, None)), sink)?;
                sink.add_failure(&name, "its iterations overflowed; the compiler may have removed its work")?;
                return Ok(true);
            }
            (Some(_), None) => {
                sink.abort(Sign::Doubtful, "a row of nanobench's table has no name");
                return Ok(true);
            }
            (None, _) => return Ok(false),
        };
        let complexity = self.headings.iter().position(|own| own == "complexityN");
        let identity =
            identity(&self.title, &name, complexity.and_then(|column| printed_number(cells[column])));
        let name = self.namesakes.name(heading.label(identity), sink)?;
        // Both figures have two decimals, so the one that is below 1 has too few digits.
        let rate = printed_number(cells[self.time_column + 1]).filter(|rate| *rate >= 1.0);
        if unit != "op" {
            sink.add_summary(&name, &rate_unit(unit), rate.or(Some(seconds.recip())))?;
        } else if time.starts_with("0.") {
            sink.add_summary(&name, TIME, Some(rate.map_or(seconds, f64::recip)))?;
        } else {
            sink.add_summary(&name, TIME, Some(seconds))?;
        }
        Ok(true)
    }
}

/// The name in ``:wavy_dash: `name` (Unstable with ~1.0 iters. Increase `minEpochIterations` to e.g. 10)``.
fn quoted_name(cell: &str) -> Option<String> {
    let cell = cell.split(" (Unstable with ").next()?;
    let (_, rest) = cell.split_once('`')?;
    let (name, _) = rest.rsplit_once('`')?;
    Some(name.replace("``", "`"))
}
