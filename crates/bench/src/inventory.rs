//! Says what was read from one side, so that a user sees at once if that is not what they meant.

use foldhash::HashSet;
use perftrail_text::{count, printable};

use crate::results::Results;
use crate::warning::WarningCode;

/// Like `Read old.txt as go test: 2 benchmarks, 6 results, 60 samples; skipped 1 line`.
pub(crate) fn describe(side: &Results) -> String {
    let formats: Vec<_> = side.formats.iter().copied().collect();
    let benchmarks: HashSet<_> = side.series.keys().map(|key| (&*key.pkg, &*key.name)).collect();
    let mut line = format!(
        "Read {} as {}: {}, {}, {}",
        printable(&side.label),
        formats.join(" and "),
        count(benchmarks.len(), "benchmark"),
        count(side.series.len(), "result"),
        count(side.sample_count, "sample")
    );
    let skipped = [
        (side.warnings.count(WarningCode::SkippedFile), "file"),
        (side.warnings.count(WarningCode::BadLine), "line"),
        (side.skipped_values, "value"),
        (side.skipped_benchmarks, "benchmark"),
    ];
    let skipped: Vec<_> =
        skipped.iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(*number, noun)).collect();
    if !skipped.is_empty() {
        line += &format!("; skipped {}", skipped.join(", "));
    }
    line
}
