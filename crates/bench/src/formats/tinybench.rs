//! tinybench: its tasks saved as JSON, in milliseconds, and what `console.table(bench.table())` prints.

use serde::Deserialize;
use serde_json::Value;

use super::javascript::{error_message, whole_samples};
use super::json_shape::{Member, Shape};
use super::line_reader::{Heading, LineReader, printed_number};
use super::sink::{Namesakes, Sink};
use crate::environment::Aspect;
use crate::error::ReadError;
use crate::identity::Identity;
use crate::trouble::Sign;

const BAR: char = '│';
/// How the heading of a time starts in the table of each version, in lower case. The median is best.
const TIME_HEADINGS: [&str; 3] = ["latency med", "latency av", "average time"];

/// A task's result, with its name beside it or around it.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    name: Option<String>,
    result: Option<Box<Task>>,
    /// Version 2 has its figures here, and later ones in `latency`.
    #[serde(flatten)]
    own_figures: Figures,
    latency: Option<Figures>,
    error: Option<Value>,
    state: Option<String>,
    runtime: Option<String>,
    runtime_version: Option<String>,
}

#[derive(Default, Deserialize)]
struct Figures {
    samples: Option<Vec<Option<f64>>>,
    p50: Option<f64>,
    mean: Option<f64>,
}

/// Other tools have a `latency` too, in other units, so it takes tinybench's own keys.
pub fn is_task(object: &Shape) -> bool {
    let is_result = |result: &Shape| result.has("totalTime") && result.has("period");
    is_result(object) || is_result(&object.get("result"))
}

pub fn read(tasks: Vec<Member<Option<Task>>>, sink: &mut Sink) -> Result<(), ReadError> {
    let mut namesakes = Namesakes::default();
    for Member { parent, position, key, value: task } in tasks {
        sink.enter(parent, [position]);
        let mut task = task.unwrap_or_default();
        let name = task.name.take().unwrap_or_else(|| if key.is_empty() { "task" } else { key }.to_owned());
        let name = namesakes.name(Identity::new(&name), sink)?;
        let result = task.result.take().map_or(task, |result| *result);
        let runtime = result.runtime.zip(result.runtime_version);
        sink.describe_environment(
            Aspect::Runtime,
            runtime.map(|(name, version)| format!("{name} {version}")),
        );

        let Figures { samples, p50, mean } = result.latency.unwrap_or(result.own_figures);
        if let Some(error) = result.error {
            sink.add_failure(&name, error_message(&error))?;
        } else if let Some(state) = result.state.filter(|state| state != "completed") {
            sink.add_failure(&name, &format!("its state is `{state}`"))?;
        } else if mean.is_none() {
            sink.add_failure(&name, "it has no result")?;
        } else {
            sink.add_samples_or(&name, "ms", whole_samples(samples, p50), p50.or(mean))?;
        }
    }
    Ok(())
}

/// A reader of the tables, which have only a summary of each task.
#[derive(Default)]
pub struct TableReader {
    heading: Heading,
    table: Option<Table>,
}

struct Table {
    columns: usize,
    name_column: usize,
    time_column: usize,
    unit: String,
    namesakes: Namesakes,
}

impl LineReader for TableReader {
    fn format(&self) -> &'static str {
        "tinybench"
    }

    fn read_line(&mut self, line: &str, sink: &mut Sink) -> Result<(), ReadError> {
        let line = line.trim();
        let Some(row) = line.strip_prefix(BAR) else {
            if line.starts_with('└') {
                self.table = None;
            }
            self.heading.observe(line);
            return Ok(());
        };
        let row = row.replace('\u{a0}', " ");
        let cells: Vec<_> = row.split(BAR).map(unquoted).collect();
        if let Some(table) = Table::from_header(&cells) {
            self.finish(sink)?;
            self.table = Some(table);
        } else if let Some(table) = self.table.as_mut().filter(|table| table.columns == cells.len()) {
            let identity = self.heading.label(Identity::new(cells[table.name_column]));
            let name = table.namesakes.name(identity, sink)?;
            // A time is followed by its spread: `137418 ± 1172.0`.
            match cells[table.time_column].split(' ').next().and_then(printed_number) {
                Some(time) => sink.add_summary(&name, &table.unit, Some(time))?,
                None => sink.add_failure(&name, "it has no result")?,
            }
        }
        Ok(())
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), ReadError> {
        if self.table.take().is_some() {
            sink.abort(Sign::Certain, "tinybench's table is cut off");
        }
        Ok(())
    }
}

impl Table {
    fn from_header(cells: &[&str]) -> Option<Self> {
        let name_column = cells.iter().position(|cell| cell.eq_ignore_ascii_case("task name"))?;
        let column_of = |start: &&str| cells.iter().position(|cell| cell.to_lowercase().starts_with(start));
        let time_column = TIME_HEADINGS.iter().find_map(column_of)?;
        let (_, unit) = cells[time_column].strip_suffix(')')?.rsplit_once('(')?;
        let namesakes = Namesakes::default();
        Some(Self { columns: cells.len(), name_column, time_column, unit: unit.to_owned(), namesakes })
    }
}

/// Node quotes a string with whichever mark it does not hold.
fn unquoted(cell: &str) -> &str {
    let cell = cell.trim();
    ['\'', '"', '`'].iter().find_map(|&mark| cell.strip_prefix(mark)?.strip_suffix(mark)).unwrap_or(cell)
}
