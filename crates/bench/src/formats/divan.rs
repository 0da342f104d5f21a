//! Divan's output: a tree of names beside a table, which has only a summary of each benchmark.
//!
//! ```text
//! codec       fastest   │ slowest   │ median    │ mean      │ samples │ iters
//! ╰─ parse              │           │           │           │         │
//!    ╰─ 64    317 ns    │ 325 ns    │ 319 ns    │ 319 ns    │ 100     │ 800
//!             201 MB/s  │ 196 MB/s  │ 200 MB/s  │ 200 MB/s  │         │
//! ```

use perftrail_text::excerpt;

use super::line_reader::{LineReader, printed_number, printed_seconds};
use super::sink::{Namesakes, Sink, Started};
use crate::error::ReadError;
use crate::identity::{Identity, Source};
use crate::metric::{ALLOCATED_BYTES, ALLOCATIONS, Metric, TIME, multiple_of};
use crate::trouble::Sign;

const BAR: char = '│';
const BRANCHES: [&str; 2] = ["├─", "╰─"];
/// Each level of the tree is indented by this many characters.
const INDENT: usize = 3;
/// Each row repeats the names above it, so these bound the work on one.
const MAX_DEPTH: usize = 32;
const MAX_NAME_CHARS: usize = 1000;

/// A reader of Divan's trees, of which each binary prints one.
#[derive(Default)]
pub struct Reader {
    tree: Option<Tree>,
}

#[derive(Default)]
struct Tree {
    target: Option<Source>,
    /// The names from the root to the last row.
    path: Vec<String>,
    /// How many characters come before the first column of figures.
    names_width: usize,
    namesakes: Namesakes,
    /// The benchmark whose name has been printed, but not its figures.
    started: Option<Started>,
    /// The benchmark to which the rows below belong, and the line of its name.
    measured: Option<(String, u64)>,
    /// Those rows are below the label `alloc:`.
    is_in_allocations: bool,
    /// The last name is the last of its siblings, and so is each of its parents.
    is_at_last_name: bool,
    has_ended: bool,
}

/// The cells of a row that matter. The first holds the name too.
struct Cells<'a> {
    first: &'a str,
    median: &'a str,
}

impl LineReader for Reader {
    fn format(&self) -> &'static str {
        "Divan"
    }

    fn read_line(&mut self, line: &str, sink: &mut Sink) -> Result<(), ReadError> {
        let cells = Cells::of(line);
        if let Some(Cells { first, median: "median" }) = cells
            && let Some(root) = first.strip_suffix("fastest")
        {
            self.finish(sink)?;
            let (path, names_width) = (vec![excerpt(root.trim(), MAX_NAME_CHARS)], root.chars().count());
            self.tree = Some(Tree { path, names_width, target: sink.source.cloned(), ..Tree::default() });
        } else if let Some(tree) = &mut self.tree {
            tree.read_row(line, cells, sink)?;
        }
        Ok(())
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), ReadError> {
        match self.tree.take() {
            Some(Tree { started: Some(started), .. }) => sink.fail_unfinished(started)?,
            Some(Tree { has_ended: false, path, target, .. }) => {
                let reason = format!("the tree stops at {}", path.join("::"));
                Sink { source: target.as_ref(), ..sink.reborrow() }.abort(Sign::Certain, &reason);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Tree {
    fn read_row(&mut self, line: &str, cells: Option<Cells>, sink: &mut Sink) -> Result<(), ReadError> {
        let indent = indent_of(line);
        let is_named = BRANCHES.iter().any(|branch| line[indent..].starts_with(branch));
        if is_named && !self.has_ended {
            self.start(line, indent, cells.as_ref(), sink);
        }
        let Some(Cells { first, median }) = cells else { return Ok(()) };
        if let Some(seconds) = median.split_once(' ').and_then(|(value, unit)| printed_seconds(value, unit)) {
            let Some(started) = self.started.take() else { return Ok(()) };
            let name_line = started.line();
            let name = self.namesakes.name(started.identity, sink)?;
            sink.since(name_line).add_summary(&name, TIME, Some(seconds))?;
            (self.measured, self.has_ended) = (Some((name, name_line)), self.is_at_last_name);
        } else if first.ends_with("(ignored)") {
            sink.skip_benchmark();
            (self.started, self.has_ended) = (None, self.is_at_last_name);
        } else if is_named {
            // It is a group, whose benchmarks come next.
            self.started = None;
        } else if median.is_empty() {
            self.is_in_allocations = first.trim_start_matches([BAR, ' ']) == "alloc:";
        } else if let Some((name, name_line)) = &self.measured
            && let Some((unit, value)) = further_figure(median, self.is_in_allocations)
        {
            sink.since(*name_line).add_summary(name, unit, Some(value))?;
        }
        Ok(())
    }

    fn start(&mut self, line: &str, indent: usize, cells: Option<&Cells>, sink: &Sink) {
        let (lines_above, branch) = line.split_at(indent);
        let text = match cells {
            Some(Cells { first, median: "" }) => first.trim_end_matches("(ignored)"),
            // The first cell ends with the fastest time, which is two words.
            Some(Cells { first, .. }) => first.rsplitn(3, ' ').nth(2).unwrap_or(first),
            // What the benchmark prints follows its padded name.
            None => line.char_indices().nth(self.names_width).map_or(line, |(end, _)| &line[..end]),
        };
        let name = text.get(indent + BRANCHES[0].len()..).unwrap_or_default().trim();
        self.path.truncate(MAX_DEPTH.min(1 + lines_above.chars().count() / INDENT));
        self.path.push(excerpt(name, MAX_NAME_CHARS));
        self.is_at_last_name = !lines_above.contains(BAR) && branch.starts_with(BRANCHES[1]);
        self.started = Some(sink.start(Identity::new(&self.path.join("::"))));
        (self.measured, self.is_in_allocations) = (None, false);
    }
}

impl<'a> Cells<'a> {
    /// Counts from the right, since the tree and its names have bars too.
    fn of(line: &'a str) -> Option<Self> {
        let mut cells = line.rsplitn(6, BAR).skip(3);
        let (median, _slowest, first) = (cells.next()?, cells.next()?, cells.next()?);
        // In a row that is cut short, the tree's own bars were counted.
        if first.len() <= indent_of(line) {
            return None;
        }
        Some(Self { first: first.trim_end(), median: median.trim() })
    }
}

/// The length of the lines and spaces with which the tree starts a row.
fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches([BAR, ' ', '\u{a0}']).len()
}

/// A figure below a benchmark's time: a rate such as `31.3 Mitem/s`, or what it allocates.
fn further_figure(cell: &str, is_in_allocations: bool) -> Option<(&'static str, f64)> {
    let (value, unit) = cell.split_once(' ').unwrap_or((cell, ""));
    let value = printed_number(value)?;
    let metric = Metric::of(unit);
    let (unit, factor) = if let Some(prefix) = unit.strip_suffix("item/s") {
        ("ops/s", multiple_of(prefix)?)
    } else if let Some(prefix) = unit.strip_suffix("char/s") {
        ("char/s", multiple_of(prefix)?)
    } else if metric.base == "B/s" {
        ("B/s", metric.factor)
    } else if is_in_allocations && metric.base == "B" {
        (ALLOCATED_BYTES, metric.factor)
    } else if is_in_allocations && unit.is_empty() {
        (ALLOCATIONS, 1.0)
    } else {
        return None;
    };
    Some((unit, value * factor))
}
