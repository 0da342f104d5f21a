//! A comparison as Markdown for a pull request: the verdict, the regressions, and the rest folded.

use perftrail_bench::readable::{self, Packages};
use perftrail_bench::{Comparison, Gate, GateOutcome, Row, Verdict, WarningCode};
use perftrail_text::table::{Cell, Table, markdown_code};
use perftrail_text::{count, excerpt, grouped};

use super::comparison::{by_importance, failures, geomean_table, results, section};
use crate::gating::failure_of;

/// GitHub refuses a comment of 65,536 characters, and a marker is added.
const MAX_BYTES: usize = 64_000;
const MAX_NAME_CHARS: usize = 200;

pub fn report(comparison: &Comparison, gate: Option<&Gate>) -> String {
    let ranked = by_importance(comparison);
    // First the folded rows give way, and only then the regressions.
    let sizes = [(400, 200), (400, 50), (400, 10), (150, 5), (50, 0), (10, 0), (1, 0)];
    let mut reports = sizes.into_iter().map(|(open, folded)| render(comparison, gate, &ranked, open, folded));
    reports.find(|text| text.len() <= MAX_BYTES).unwrap_or_else(|| verdict(comparison, gate))
}

/// For a run that left nothing to compare.
pub fn failure(reason: &str) -> String {
    format!(
        "## Benchmarks did not finish\n\n{}\n",
        markdown_code(&excerpt(reason.lines().next().unwrap_or_default(), 600))
    )
}

fn verdict(comparison: &Comparison, gate: Option<&Gate>) -> String {
    let counts =
        format!("{}: {}", count(comparison.summary.total, "result"), readable::summary(&comparison.summary));
    match gate.map(|gate| failure_of(gate, comparison)) {
        None => format!("## {counts}\n"),
        Some(None) if comparison.warnings.iter().any(|warning| warning.code == WarningCode::Unfinished) => {
            format!("## Benchmarks did not finish\n\n{counts}. The warnings say why.\n")
        }
        Some(None) => format!("## Benchmarks passed\n\n{counts}.\n"),
        Some(Some(_))
            if gate.is_some_and(|gate| gate.evaluate(&comparison.results) == GateOutcome::NothingJudged) =>
        {
            format!("## Benchmarks could not be judged\n\n{counts}. The warnings say why.\n")
        }
        Some(Some((_, reason))) => format!("## Benchmarks failed: {reason}\n\n{counts}.\n"),
    }
}

fn render(
    comparison: &Comparison,
    gate: Option<&Gate>,
    ranked: &[&Row],
    open: usize,
    folded: usize,
) -> String {
    let (packages, metadata) = (Packages::of(ranked.iter().map(|row| &*row.pkg)), &comparison.metadata);
    let mut text = verdict(comparison, gate);
    if let Some((commit, baseline)) = metadata.commit.as_ref().zip(metadata.baseline_commit.as_ref()) {
        let [commit, baseline] =
            [commit, baseline].map(|commit| markdown_code(&excerpt(readable::commit(commit), 80)));
        let machine = metadata
            .machine_type
            .as_ref()
            .map_or(String::new(), |machine| format!(" on {}", markdown_code(&excerpt(machine, 80))));
        let link = comparison.url.as_ref().map_or(String::new(), |url| format!(" [All results](<{url}>)."));
        text += &format!("\n{commit} against {baseline}{machine}.{link}\n");
    }
    for rows in ranked.chunk_by(|a, b| a.verdict == b.verdict) {
        let (is_open, (title, style)) = (rows[0].verdict <= Verdict::Failed, section(rows[0].verdict));
        let shorten = |row: &&Row| Row { name: excerpt(&row.name, MAX_NAME_CHARS).into(), ..Row::clone(row) };
        let shown = Vec::from_iter(rows.iter().take(if is_open { open } else { folded }).map(shorten));
        let shown = Vec::from_iter(&shown);
        let mut body = markdown(&if rows[0].verdict == Verdict::Failed {
            failures(&shown, &packages)
        } else {
            results(&shown, &packages, style)
        });
        if shown.len() < rows.len() {
            body += &format!(
                "\n{} more are not shown; JSON and HTML have them all.\n",
                grouped((rows.len() - shown.len()) as u64)
            );
        }
        text += &if is_open {
            format!("\n### {title}\n\n{body}")
        } else {
            fold(&format!("{title}: {}", grouped(rows.len() as u64)), &body)
        };
    }
    let geomeans = Vec::from_iter(
        comparison
            .geomeans
            .iter()
            .filter(|geomean| geomean.n > 1 && geomean.ratio.is_some_and(|ratio| ratio != 1.0))
            .take(folded),
    );
    if !geomeans.is_empty() {
        text += &fold("Geomeans", &markdown(&geomean_table(&geomeans, &packages)));
    }
    if !comparison.warnings.is_empty() {
        let warnings = comparison
            .warnings
            .iter()
            .take(folded.max(5))
            .map(|warning| [Cell::text(excerpt(&warning.to_string(), 600))]);
        text += &fold(
            &count(comparison.warnings.len(), "warning"),
            &markdown(&Table::new(&["Warnings"]).with_rows(warnings)),
        );
    }
    text
}

fn fold(summary: &str, body: &str) -> String {
    format!("\n<details><summary>{summary}</summary>\n\n{body}\n</details>\n")
}

fn markdown(table: &Table) -> String {
    let mut text = Vec::new();
    if !table.is_empty() {
        table.write_markdown(&mut text).expect("memory takes any text");
    }
    String::from_utf8_lossy(&text).into_owned()
}
