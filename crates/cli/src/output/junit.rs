//! A comparison as JUnit XML: a suite for each package, and a case for each result.
//!
//! The XML is written by hand because users' text needs more escaping than XML libraries apply; see
//! [`escaped`].

use indexmap::IndexMap;
use perftrail_bench::{Comparison, Gate, Row, Verdict, readable};
use perftrail_text::printable;

/// Without a gate, what would fail the default one is a failure.
pub fn report(comparison: &Comparison, gate: Option<&Gate>) -> String {
    let default_gate = Gate { threshold_percent: 0.0, fail_on: Gate::DEFAULT_FAIL_ON.to_vec() };
    let gate = gate.unwrap_or(&default_gate);
    let mut packages = IndexMap::<_, Vec<_>>::new();
    for row in &comparison.results {
        packages.entry(&*row.pkg).or_default().push(row);
    }
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"perftrail\">\n".to_owned();
    for (pkg, rows) in packages {
        write_suite(&mut xml, pkg, &rows, gate);
    }
    xml + "</testsuites>\n"
}

fn write_suite(xml: &mut String, pkg: &str, rows: &[&Row], gate: &Gate) {
    let suite = escaped(if pkg.is_empty() { "benchmarks" } else { pkg });
    let tests = rows.len();
    let failures = rows.iter().filter(|row| gate.counts(row)).count();
    let skipped = rows.iter().filter(|row| is_skipped(row, gate)).count();
    let counts = format!(r#"tests="{tests}" failures="{failures}" errors="0" skipped="{skipped}""#);
    *xml += &format!("  <testsuite name=\"{suite}\" {counts}>\n");
    for row in rows {
        let name = escaped(&format!("{} {}", row.name, row.unit));
        let outcome = outcome_element(row, gate);
        *xml += &format!("    <testcase classname=\"{suite}\" name=\"{name}\">{outcome}</testcase>\n");
    }
    *xml += "  </testsuite>\n";
}

/// A result that could not be judged is skipped, unless the gate fails on it.
fn is_skipped(row: &Row, gate: &Gate) -> bool {
    !gate.counts(row) && matches!(row.verdict, Verdict::Added | Verdict::Removed | Verdict::Inconclusive)
}

fn outcome_element(row: &Row, gate: &Gate) -> String {
    let mut facts = vec![row.verdict.to_string()];
    facts.extend(readable::change(row));
    facts.extend(readable::change_interval(row));
    facts.extend(readable::detectable(row).map(|least| format!("detectable: {least}")));
    facts.extend(row.cause.as_deref().or(row.note.as_deref()).map(str::to_owned));
    facts.extend(row.derived_from.as_ref().map(|unit| format!("follows from {unit}")));
    let message = escaped(&facts.join(", "));
    if gate.counts(row) {
        format!(r#"<failure type="{}" message="{message}"/>"#, row.verdict)
    } else if is_skipped(row, gate) {
        format!(r#"<skipped message="{message}"/>"#)
    } else {
        format!("<system-out>{message}</system-out>")
    }
}

/// Escapes XML's own characters, and also `#`, since CI systems obey `##[` in a job's output. The
/// characters that XML cannot hold at all are made visible or replaced.
fn escaped(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('#', "&#35;")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
