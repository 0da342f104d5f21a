//! Turns comparisons into points of the `benchmark-result` schema, whose tags and fields are a contract
//! with Go's performance dashboard.

use std::collections::BTreeSet;

use jiff::Timestamp;
use perftrail_bench::{Comparison, Field, Metadata, Row, Verdict};
use perftrail_text::{count, excerpt};

use crate::line::{FieldValue, encode};

pub const MEASUREMENT: &str = "benchmark-result";

/// The fields that come from a run's metadata, each with its key in the schema.
const METADATA_FIELDS: [(&str, Field); 5] = [
    ("upload-time", Field::RunTime),
    ("baseline-commit", Field::BaselineCommit),
    ("experiment-commit", Field::Commit),
    ("benchmarks-commit", Field::BenchmarksCommit),
    ("cpu", Field::Cpu),
];

/// The tags whose values the dashboard puts into its queries.
const QUERIED_TAGS: [&str; 6] = ["name", "unit", "repository", "branch", "goos", "goarch"];

/// A list of points to write, and a record of the results that the user should be warned about.
#[derive(Debug, Default)]
pub struct Points {
    /// Each point as a line of line protocol.
    pub lines: Vec<String>,
    /// The name and unit of each result that got no point because a ratio is not finite.
    not_finite: BTreeSet<String>,
    /// Tag values that were written, but that the dashboard cannot query.
    unqueryable: BTreeSet<String>,
    /// How many results got no point because only one side has them.
    one_sided: usize,
    /// How many points come from benchmarks that failed part of the time.
    failed: usize,
}

impl Points {
    /// Adds a point at `time` for each result that both sides have. The metadata must be complete.
    pub fn add(&mut self, comparison: &Comparison, time: Timestamp) {
        let metadata = &comparison.metadata;
        let text_fields: Vec<_> = METADATA_FIELDS
            .into_iter()
            .filter_map(|(key, field)| Some((key, metadata.get(field)?)))
            .collect();
        for row in &comparison.results {
            let Some((baseline, experiment)) = row.medians() else {
                self.one_sided += 1;
                continue;
            };
            // One point without all three ratios fails the dashboard's whole request.
            let (Some(low), Some(center), Some(high), Some(p)) = (row.low, row.center, row.high, row.p)
            else {
                self.not_finite.insert(format!("{} {}", row.name, row.unit));
                continue;
            };
            let numbers = [
                ("low", FieldValue::Float(low)),
                ("center", FieldValue::Float(center)),
                ("high", FieldValue::Float(high)),
                ("baseline-median", FieldValue::Float(baseline)),
                ("experiment-median", FieldValue::Float(experiment)),
                ("p", FieldValue::Float(p)),
            ];
            let texts = text_fields.iter().map(|(key, text)| (*key, FieldValue::Text(text)));
            let fields: Vec<_> = numbers.into_iter().chain(texts).collect();
            let tags = tags(metadata, row);
            self.lines.push(encode(MEASUREMENT, &tags, &fields, time.as_nanosecond()));

            if row.verdict == Verdict::Failed {
                self.failed += 1;
            }
            for (key, value) in tags {
                if QUERIED_TAGS.contains(&key) && !dashboard_can_query(value) {
                    self.unqueryable.insert(value.to_owned());
                }
            }
        }
    }

    /// One message for each kind of trouble, however many points have it.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.one_sided > 0 {
            warnings.push(format!("no point for {} that only one side has", count(self.one_sided, "result")));
        }
        if self.failed > 0 {
            warnings.push(format!(
                "benchmarks that failed part of the time gave {}, from the samples that exist",
                count(self.failed, "point")
            ));
        }
        if let Some(example) = self.not_finite.first() {
            let results = count(self.not_finite.len(), "result");
            warnings.push(format!(
                "no point for {results} whose ratio is not finite, such as `{}`",
                excerpt(example, 80)
            ));
        }
        if let Some(example) = self.unqueryable.first() {
            warnings.push(format!(
                "Go's dashboard cannot query {}, such as `{}`: \
                 it accepts only ASCII letters, digits and (),=/_:;.- (other clients can)",
                count(self.unqueryable.len(), "name"),
                excerpt(example, 80)
            ));
        }
        warnings
    }
}

/// The tags of a result's point, sorted by key, as InfluxDB prefers.
fn tags<'a>(metadata: &'a Metadata, row: &'a Row) -> Vec<(&'a str, &'a str)> {
    let text = |value: &'a Option<String>| value.as_deref().unwrap_or_default();
    let mut tags = vec![
        ("name", &*row.name),
        ("unit", &*row.unit),
        ("pkg", &*row.pkg),
        ("repository", text(&metadata.repository)),
        ("branch", text(&metadata.branch)),
        ("goos", text(&metadata.goos)),
        ("goarch", text(&metadata.goarch)),
        ("machine-type", text(&metadata.machine_type)),
    ];
    tags.extend(metadata.tags.iter().map(|(key, value)| (key.as_str(), value.as_str())));
    tags.sort_unstable();
    tags
}

fn dashboard_can_query(value: &str) -> bool {
    value.chars().all(|c| c.is_ascii_alphanumeric() || "(),=/_:;.-".contains(c))
}
