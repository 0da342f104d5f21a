//! A comparison as JUnit XML: a suite for each package, and a case for each result.

use indexmap::IndexMap;
use perftrail_bench::{Comparison, Gate, Row, Verdict, readable};
use perftrail_text::printable;

/// Without a gate, what would fail the default one is a failure.
pub fn report(comparison: &Comparison, gate: Option<&Gate>) -> String {
    let gate =
        gate.cloned().unwrap_or(Gate { threshold_percent: 0.0, fail_on: Gate::DEFAULT_FAIL_ON.to_vec() });
    let mut suites = IndexMap::<_, Vec<_>>::new();
    comparison.results.iter().for_each(|row| suites.entry(&*row.pkg).or_default().push(row));
    let is_skipped = |row: &Row| {
        !gate.counts(row) && matches!(row.verdict, Verdict::Added | Verdict::Removed | Verdict::Inconclusive)
    };
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"perftrail\">\n".to_owned();
    for (pkg, rows) in suites {
        let suite = escaped(if pkg.is_empty() { "benchmarks" } else { pkg });
        let (failures, skipped) = (
            rows.iter().filter(|row| gate.counts(row)).count(),
            rows.iter().filter(|row| is_skipped(row)).count(),
        );
        xml += &format!(
            "  <testsuite name=\"{suite}\" tests=\"{}\" failures=\"{failures}\" errors=\"0\" skipped=\"{skipped}\">\n",
            rows.len()
        );
        for row in rows {
            let facts = [
                Some(row.verdict.to_string()),
                readable::change(row),
                readable::change_interval(row),
                row.cause.as_deref().or(row.note.as_deref()).map(str::to_owned),
            ];
            let message = escaped(&Vec::from_iter(facts.into_iter().flatten()).join(", "));
            let outcome = match () {
                () if gate.counts(row) => {
                    format!("<failure type=\"{}\" message=\"{message}\"/>", row.verdict)
                }
                () if is_skipped(row) => format!("<skipped message=\"{message}\"/>"),
                () => format!("<system-out>{message}</system-out>"),
            };
            xml += &format!(
                "    <testcase classname=\"{suite}\" name=\"{} {}\">{outcome}</testcase>\n",
                escaped(&row.name),
                escaped(&row.unit)
            );
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

/// `#` is among them since CI systems obey `##[` in a job's output.
fn escaped(text: &str) -> String {
    let entities = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
        ('#', "&#35;"),
        ('\u{fffe}', "\u{fffd}"),
        ('\u{ffff}', "\u{fffd}"),
    ];
    entities
        .into_iter()
        .fold(printable(text).into_owned(), |text, (special, entity)| text.replace(special, entity))
}
