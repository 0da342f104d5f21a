//! A comparison as Markdown for a pull request: the verdict, the regressions, and the rest folded.

use perftrail_bench::readable::{self, Packages};
use perftrail_bench::{Comparison, Gate, GateOutcome, Row, SeriesKey, Verdict, Warning, WarningCode};
use perftrail_profile::diff::Diff;
use perftrail_text::table::{Cell, Table, markdown_code};
use perftrail_text::{count, excerpt, grouped};

use super::causes::add_diffs;
use super::comparison_tables::{by_importance, geomean_table, section_heading, verdict_table};
use super::gate::{failure_reason, undecided_remedy};
use super::page::Page;

/// GitHub refuses a comment of 65,536 characters, and a marker is added.
const MAX_BYTES: usize = 64_000;
const MAX_NAME_CHARS: usize = 200;
const MAX_METADATA_CHARS: usize = 80;
const MAX_MESSAGE_CHARS: usize = 600;
/// Even the shortest report shows this many warnings, since they may explain its verdict.
const MIN_WARNINGS: usize = 5;

/// The most rows that each section of a report may have.
struct RowLimits {
    /// For regressions and failures, which are always in view.
    open: usize,
    /// For the sections that the reader has to unfold.
    folded: usize,
}

/// These are tried in turn until the report fits. First the folded rows give way, then the regressions.
const ROW_LIMITS: [RowLimits; 7] = [
    RowLimits { open: 400, folded: 200 },
    RowLimits { open: 400, folded: 50 },
    RowLimits { open: 400, folded: 10 },
    RowLimits { open: 150, folded: 5 },
    RowLimits { open: 50, folded: 0 },
    RowLimits { open: 10, folded: 0 },
    RowLimits { open: 1, folded: 0 },
];

/// The fullest report that fits in a comment.
pub fn report(comparison: &Comparison, gate: Option<&Gate>, diffs: &[(SeriesKey, Diff)]) -> String {
    let headline = headline(comparison, gate);
    let causes = causes(diffs);
    let mut ranked = by_importance(comparison);
    ranked.retain(|row| row.derived_from.is_none());
    for limits in &ROW_LIMITS {
        let text = headline.clone() + &details(comparison, &ranked, &causes, limits, gate.is_some());
        if text.len() <= MAX_BYTES {
            return text;
        }
    }
    headline
}

/// The report of a run that left nothing to compare.
pub fn failure(reason: &str) -> String {
    let first_line = reason.lines().next().unwrap_or_default();
    format!("## Benchmarks did not finish\n\n{}\n", markdown_code(&excerpt(first_line, MAX_MESSAGE_CHARS)))
}

/// The gate's outcome, and how many results have each verdict.
fn headline(comparison: &Comparison, gate: Option<&Gate>) -> String {
    let summary = &comparison.summary;
    let counts = format!("{}: {}", count(summary.total, "result"), readable::summary(summary));
    let Some(gate) = gate else { return format!("## {counts}\n") };
    let outcome = gate.evaluate(&comparison.results);
    let counts = match undecided_remedy(comparison) {
        Some(remedy) => format!("{counts}; {remedy}"),
        None => counts,
    };
    let is_unfinished = comparison.warnings.iter().any(|warning| warning.code == WarningCode::Unfinished);
    let may_yet_pass =
        matches!(outcome, GateOutcome::Passed | GateOutcome::Undecided(_) | GateOutcome::NothingJudged);
    if is_unfinished && may_yet_pass {
        format!("## Benchmarks did not finish\n\n{counts}. The warnings say why.\n")
    } else if outcome == GateOutcome::NothingJudged {
        format!("## Benchmarks could not be judged\n\n{counts}. The warnings say why.\n")
    } else if let Some(reason) = failure_reason(gate, &outcome) {
        format!("## Benchmarks failed: {reason}\n\n{counts}.\n")
    } else if let GateOutcome::Undecided(number) = outcome {
        format!("## Benchmarks undecided: {}\n\n{counts}.\n", count(number, "result"))
    } else {
        format!("## Benchmarks passed\n\n{counts}.\n")
    }
}

/// All that follows the headline.
fn details(
    comparison: &Comparison,
    ranked: &[&Row],
    causes: &str,
    limits: &RowLimits,
    is_gate: bool,
) -> String {
    let packages = Packages::of(ranked.iter().map(|row| &*row.pkg));
    let mut text = commits_line(comparison).unwrap_or_default();
    for rows in ranked.chunk_by(|a, b| a.verdict == b.verdict) {
        text += &verdict_section(rows, &packages, limits, is_gate);
        if rows[0].verdict == Verdict::Regressed {
            text += causes;
        }
    }
    let geomeans: Vec<_> = comparison
        .geomeans
        .iter()
        .filter(|geomean| geomean.n > 1 && geomean.ratio.is_some_and(|ratio| ratio != 1.0))
        .take(limits.folded)
        .collect();
    if !geomeans.is_empty() {
        text += &folded("Geomeans", &markdown(&geomean_table(&geomeans, &packages)));
    }
    if !comparison.warnings.is_empty() {
        text += &warnings_section(&comparison.warnings, limits.folded.max(MIN_WARNINGS));
    }
    text
}

/// The functions and hunks behind the worst regressions. It is left out if it would crowd out the results.
fn causes(diffs: &[(SeriesKey, Diff)]) -> String {
    let mut page = Page::default();
    add_diffs(&mut page, diffs);
    let section = page.to_markdown_section();
    if section.is_empty() || section.len() > MAX_BYTES / 2 { String::new() } else { format!("\n{section}") }
}

/// Says what was compared on which machine, if both commits are known.
fn commits_line(comparison: &Comparison) -> Option<String> {
    let metadata = &comparison.metadata;
    let quoted = |text: &str| markdown_code(&excerpt(text, MAX_METADATA_CHARS));
    let commit = quoted(readable::commit(metadata.commit.as_ref()?));
    let baseline = quoted(readable::commit(metadata.baseline_commit.as_ref()?));
    let mut line = format!("\n{commit} against {baseline}");
    if let Some(machine) = &metadata.machine_type {
        line += &format!(" on {}", quoted(machine));
    }
    line.push('.');
    if let Some(url) = &comparison.url {
        line += &format!(" [All results](<{url}>).");
    }
    Some(line + "\n")
}

/// The section of results that share a verdict. There is at least one.
fn verdict_section(rows: &[&Row], packages: &Packages, limits: &RowLimits, is_gate: bool) -> String {
    let verdict = rows[0].verdict;
    let is_open = verdict <= Verdict::Failed;
    let limit = if is_open { limits.open } else { limits.folded };
    let with_short_name =
        |row: &&Row| Row { name: excerpt(&row.name, MAX_NAME_CHARS).into(), ..Row::clone(row) };
    let shown: Vec<_> = rows.iter().take(limit).map(with_short_name).collect();

    let mut body = markdown(&verdict_table(verdict, &shown.iter().collect::<Vec<_>>(), packages, is_gate));
    let hidden = rows.len() - shown.len();
    if hidden > 0 {
        body += &format!("\n{} more are not shown; JSON and HTML have them all.\n", grouped(hidden as u64));
    }
    let (title, _) = section_heading(verdict);
    if is_open {
        format!("\n### {title}\n\n{body}")
    } else {
        folded(&format!("{title}: {}", grouped(rows.len() as u64)), &body)
    }
}

fn warnings_section(warnings: &[Warning], limit: usize) -> String {
    let cells = |warning: &Warning| [Cell::text(excerpt(&warning.to_string(), MAX_MESSAGE_CHARS))];
    let table = Table::new(&["Warnings"]).with_rows(warnings.iter().take(limit).map(cells));
    folded(&count(warnings.len(), "warning"), &markdown(&table))
}

fn folded(summary: &str, body: &str) -> String {
    format!("\n<details><summary>{summary}</summary>\n\n{body}\n</details>\n")
}

fn markdown(table: &Table) -> String {
    let mut text = Vec::new();
    if !table.is_empty() {
        table.write_markdown(&mut text).expect("memory takes any text");
    }
    String::from_utf8_lossy(&text).into_owned()
}
