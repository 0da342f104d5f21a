//! Narrows a comparison to the benchmarks that the user asked for.

use perftrail_text::excerpt;
use regex::Regex;

use crate::compare::compare;
use crate::comparison::Comparison;
use crate::sides::Sides;

const MAX_EXAMPLE_CHARS: usize = 80;

/// The error of a filter that leaves no result. It is probably a typing mistake, and must not pass a gate.
#[derive(Debug, thiserror::Error)]
#[error("--filter `{filter}` matches no benchmark; their names are like `{example}`")]
pub struct FilterError {
    filter: String,
    example: String,
}

impl Comparison {
    /// Keeps the results that match, and fails if none does.
    pub fn narrow_to(&mut self, filter: &Regex) -> Result<(), FilterError> {
        let example =
            self.results.first().map(|row| excerpt(&row.name, MAX_EXAMPLE_CHARS)).unwrap_or_default();
        self.retain_matching(filter);
        if self.results.is_empty() {
            return Err(FilterError { filter: filter.to_string(), example });
        }
        Ok(())
    }

    /// Keeps the results whose `Name`, `BenchmarkName` or `pkg.Name` matches. Verdicts stay as they were
    /// judged in the whole suite.
    pub fn retain_matching(&mut self, filter: &Regex) {
        self.results.retain(|row| matches_filter(filter, &row.pkg, &row.name));
        self.update_totals();
    }
}

impl Sides {
    /// Fails exactly where [`Comparison::narrow_to`] would, but mostly without comparing the sides.
    pub fn check_filter(self, filter: &Regex) -> Result<(), FilterError> {
        let mut measured = self.baseline.series.keys().chain(self.experiment.series.keys());
        if measured.any(|key| matches_filter(filter, &key.pkg, &key.name)) {
            return Ok(());
        }
        // It may still match a benchmark that only failed, and only a comparison tells which those are.
        compare(self).narrow_to(filter)
    }
}

/// Whether `--filter` takes this benchmark.
pub fn matches_filter(filter: &Regex, pkg: &str, name: &str) -> bool {
    // Without this condition, a pattern such as `mark` would match the prefix of every name.
    let matches_with_prefix =
        || filter.as_str().contains("Benchmark") && filter.is_match(&format!("Benchmark{name}"));
    filter.is_match(name) || filter.is_match(&format!("{pkg}.{name}")) || matches_with_prefix()
}
