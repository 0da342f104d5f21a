//! How a bisection's answer is printed.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use anstyle::Style;
use anyhow::Result;
use perftrail_api::{Documented, documents};
use perftrail_bench::readable::{self, Packages};
use perftrail_bench::{Commit, Comparison, Field, Row, SeriesKey, Verdict};
use perftrail_measure::{Outcome, Range, Slope};
use perftrail_model::Convert;
use perftrail_model::readable::short_name;
use perftrail_profile::diff::{Diff, Suspect};
use perftrail_text::count;
use perftrail_text::table::{Cell, Table, write_csv};
use serde::Serialize;

use crate::args::Format;
use crate::inputs::Input;
use crate::output::causes::{Explained, add_diffs, explained};
use crate::output::comparison_tables::{by_importance, verdict_table};
use crate::output::{self, Page};

/// People see at most this many candidates, and as many of the ends' results.
const SCREENFUL: usize = 30;

/// A bisection whose culprits have been explained.
pub struct Answer<'a> {
    pub outcome: Outcome,
    pub range: &'a Range,
    /// The commit that was measured as the good end.
    pub good: String,
    /// The bad end against the good one.
    pub ends: Comparison,
    /// The worst first.
    pub culprits: Vec<ExplainedCulprit>,
    pub candidates: Vec<Commit>,
    pub slopes: Vec<Slope>,
    pub skipped: Vec<String>,
    pub is_unfinished: bool,
}

/// A commit, its measurement against its parent, and what the profiles say.
pub struct ExplainedCulprit {
    pub commit: Commit,
    pub previous: String,
    pub merged_by: Option<String>,
    pub comparison: Comparison,
    pub stated_metadata: BTreeMap<Field, String>,
    pub inputs: [Input; 2],
    pub diffs: Vec<(SeriesKey, Diff)>,
    /// The diff of the source, where there were profiles to join it to.
    pub patch: Option<String>,
}

#[derive(Serialize)]
struct Document<'a> {
    outcome: String,
    good: &'a str,
    bad: &'a str,
    culprits: Vec<CulpritDocument<'a>>,
    candidates: Vec<&'a str>,
    skipped: &'a [String],
    slopes: Vec<SlopeDocument<'a>>,
    /// Whether more time could tell more.
    is_unfinished: bool,
    /// The bad end against the good one.
    results: Vec<documents::Row>,
}

#[derive(Serialize)]
struct CulpritDocument<'a> {
    commit: &'a str,
    previous_commit: &'a str,
    subject: Option<&'a str>,
    author: Option<&'a str>,
    merged_by: Option<&'a str>,
    results: Vec<documents::Row>,
    cause: Option<documents::Suspect>,
    explanations: Vec<Explained>,
}

#[derive(Serialize)]
struct SlopeDocument<'a> {
    pkg: &'a Arc<str>,
    name: &'a Arc<str>,
    unit: &'a Arc<str>,
    previous_commit: &'a str,
    commit: &'a str,
    ratio: f64,
}

impl<'a> SlopeDocument<'a> {
    fn of(Slope { series, from, to, ratio, .. }: &'a Slope) -> Self {
        let SeriesKey { pkg, name, unit } = series;
        Self { pkg, name, unit, previous_commit: from, commit: to, ratio: *ratio }
    }
}

impl ExplainedCulprit {
    /// How much it slows its worst result, with times before other units.
    pub fn size(&self) -> f64 {
        self.comparison.regressions().first().map_or(0.0, |row| row.distance())
    }

    fn cause(&self) -> Option<&Suspect> {
        self.diffs.iter().find_map(|(_, diff)| diff.cause())
    }

    fn document(&self) -> CulpritDocument<'_> {
        CulpritDocument {
            commit: &self.commit.id,
            previous_commit: &self.previous,
            subject: self.commit.subject.as_deref(),
            author: self.commit.author.as_deref(),
            merged_by: self.merged_by.as_deref(),
            results: self.comparison.results.convert(),
            cause: self.cause().map(Documented::to_document),
            explanations: explained(&self.diffs),
        }
    }

    fn add_to(&self, page: &mut Page, threshold_percent: f64) {
        let [commit, previous] = [&self.commit.id, &self.previous].map(|hash| readable::commit(hash));
        page.heading(format!("{commit} is slower than its parent {previous}"), output::BAD);
        let [_, subject, author] = commit_cells(&self.commit);
        let merge = Cell::maybe(self.merged_by.as_deref().map(readable::commit), Cell::label);
        page.table(Table::new(&["Subject", "Author", "Merged by"]).with_rows([[subject, author, merge]]));
        let mut rows = by_importance(&self.comparison);
        rows.retain(|row| {
            row.verdict != Verdict::Unchanged && !is_probably_unchanged(row, threshold_percent)
        });
        add_results(page, &rows);
        add_diffs(page, &self.diffs);
    }
}

impl Answer<'_> {
    pub fn print(&self, format: Format, threshold_percent: f64) -> Result<()> {
        let document = Document {
            outcome: self.outcome.to_string(),
            good: &self.good,
            bad: &self.range.new,
            culprits: self.culprits.iter().map(ExplainedCulprit::document).collect(),
            candidates: self.candidates.iter().map(|commit| commit.id.as_str()).collect(),
            skipped: &self.skipped,
            slopes: self.slopes.iter().map(SlopeDocument::of).collect(),
            is_unfinished: self.is_unfinished,
            results: self.ends.results.convert(),
        };
        output::print_document(
            format,
            &document,
            |out| self.write_rows(out),
            || self.page(threshold_percent),
        )?;
        if self.ends.summary.failed > 0 {
            output::warning(format_args!(
                "{} failed at the bad end",
                count(self.ends.summary.failed, "result")
            ));
        }
        Ok(())
    }

    /// Whether the two ends have been shown to differ, without which the candidates are just the whole range.
    pub fn ends_differ(&self) -> bool {
        self.ends.summary.regressed > 0
    }

    fn page(&self, threshold_percent: f64) -> Page {
        let mut page = Page::default();
        self.culprits.iter().for_each(|culprit| culprit.add_to(&mut page, threshold_percent));
        let unpaired = self.ends.summary.added + self.ends.summary.removed;
        if self.outcome == Outcome::NoChange {
            let [good, bad] = [&self.good, &self.range.new].map(|hash| readable::commit(hash));
            let scope = if unpaired > 0 { " in the results that both ends have" } else { "" };
            page.heading(
                format!("No change{scope}: {bad} is not slower than {good} by {threshold_percent}% or more"),
                Style::new(),
            );
            add_results(&mut page, &by_importance(&self.ends));
        } else if self.culprits.is_empty() && !self.ends_differ() {
            page.heading("Cannot tell whether the bad end is slower", output::DOUBTFUL);
            add_results(&mut page, &by_importance(&self.ends));
        } else if !self.candidates.is_empty() {
            self.add_range(&mut page);
        }
        let mut undecided = by_importance(&self.ends);
        undecided.retain(|row| {
            row.verdict == Verdict::Inconclusive && !is_probably_unchanged(row, threshold_percent)
        });
        if !undecided.is_empty() && self.ends_differ() {
            page.line(
                "These were undecided between the ends, and were not followed. --filter takes one alone.",
            );
            add_results(&mut page, &undecided);
        }
        if unpaired > 0 {
            let unpaired = count(unpaired, "result");
            page.line(format!(
                "Not searched, since one end lacks them: {unpaired}. Give ends that both have them."
            ));
        }
        if self.good != self.range.old {
            let [old, good] = [&self.range.old, &self.good].map(|hash| readable::commit(hash));
            page.line(format!("{old} is on another branch and was not measured; the search started at the merge base {good}."));
        }
        if !self.skipped.is_empty() {
            let skipped: Vec<_> = self.skipped.iter().map(|commit| readable::commit(commit)).collect();
            page.line(format!("Skipped, since they do not build or run: {}.", skipped.join(", ")));
        }
        page
    }

    fn add_range(&self, page: &mut Page) {
        for Slope { series, from, to, commits, ratio } in &self.slopes {
            page.heading("It got slower gradually, and no commit stands out", output::DOUBTFUL);
            let cells = [
                Cell::text(&series.name),
                Cell::text(&series.unit),
                Cell::figure(readable::ratio(*ratio)),
                Cell::label(format!("{}..{}", readable::commit(from), readable::commit(to))),
                Cell::figure(commits),
            ];
            page.table(Table::new(&["Benchmark", "Unit", "Change", "Range", "Commits"]).with_rows([cells]));
        }
        let commits = count(self.candidates.len(), "commit");
        let heading = match (self.is_unfinished, self.culprits.is_empty()) {
            _ if !self.slopes.is_empty() => format!("{commits} may have a part in it"),
            (true, true) => format!("The search stopped with {commits} left"),
            (true, false) => format!("The search stopped before it could rule out another step in {commits}"),
            (false, _) => {
                format!("A step seems to lie within {commits}, but none could be confirmed as the one")
            }
        };
        page.heading(heading, output::DOUBTFUL);
        let rows = self.candidates.iter().take(SCREENFUL).map(commit_cells);
        page.table(Table::new(&["Commit", "Subject", "Author"]).with_rows(rows));
        if self.candidates.len() > SCREENFUL {
            page.line(format!("The first {SCREENFUL} are shown; --format json has them all."));
        }
        if self.culprits.is_empty() {
            page.heading("From end to end", Style::new());
            add_results(page, &self.ends.regressions());
        }
    }

    /// A row for each regression of each culprit, and one for each candidate and each skipped commit.
    fn write_rows(&self, out: &mut dyn Write) -> io::Result<()> {
        let described = |role: &str, commit: &Commit| {
            let [_, subject, author] = commit_cells(commit);
            vec![Cell::label(role), Cell::label(&commit.id), subject, author]
        };
        let mut rows = Vec::new();
        for culprit in &self.culprits {
            for row in culprit.comparison.regressions() {
                let diff = culprit.diffs.iter().find(|(series, _)| *series == row.key());
                let cause = diff.and_then(|(_, diff)| diff.cause()).map(|it| short_name(&it.function.name));
                let mut cells = described("culprit", &culprit.commit);
                cells.extend([&row.pkg, &row.name, &row.unit].map(Cell::text));
                cells.extend([Cell::maybe(row.ratio, Cell::exact), Cell::maybe(cause, Cell::text)]);
                rows.push(cells);
            }
        }
        rows.extend(self.candidates.iter().map(|commit| described("candidate", commit)));
        rows.extend(self.skipped.iter().map(|commit| described("skipped", &Commit::bare(commit))));
        let headings = ["role", "commit", "subject", "author", "pkg", "name", "unit", "ratio", "cause"];
        rows.iter_mut().for_each(|cells| cells.resize_with(headings.len(), Cell::default));
        write_csv(out, &headings, rows)
    }
}

/// Whether a result is undecided, but its estimate is no slowdown beyond the threshold.
fn is_probably_unchanged(row: &Row, threshold_percent: f64) -> bool {
    row.verdict == Verdict::Inconclusive && !(row.is_worse() && 100.0 * row.distance() > threshold_percent)
}

fn commit_cells(commit: &Commit) -> [Cell; 3] {
    [
        Cell::label(readable::commit(&commit.id)),
        Cell::maybe(commit.subject.as_ref(), Cell::text),
        Cell::maybe(commit.author.as_ref(), Cell::text),
    ]
}

/// A table for each verdict among the first of the rows, which are sorted by it.
fn add_results(page: &mut Page, rows: &[&Row]) {
    let rows = &rows[..rows.len().min(SCREENFUL)];
    let packages = Packages::of(rows.iter().map(|row| &*row.pkg));
    for rows in rows.chunk_by(|a, b| a.verdict == b.verdict) {
        let (title, style) = output::comparison_tables::section_heading(rows[0].verdict);
        page.heading(title, style);
        page.table(verdict_table(rows[0].verdict, rows, &packages, false));
    }
}
