//! Narrows a comparison to the benchmarks that the user asked for.

use perftrail_text::excerpt;
use regex::Regex;

use crate::comparison::Comparison;
use crate::failures::key_of_failure;
use crate::sides::Sides;

const MAX_EXAMPLE_CHARS: usize = 80;

/// The error of a filter that leaves no result. It is probably a typing mistake, and must not pass a gate.
#[derive(Debug, thiserror::Error)]
#[error("--filter `{filter}` matches no benchmark; their names are like `{example}`")]
pub struct FilterError {
    filter: String,
    example: String,
}

impl FilterError {
    fn new(filter: &Regex, example: Option<&str>) -> Self {
        Self { filter: filter.to_string(), example: excerpt(example.unwrap_or_default(), MAX_EXAMPLE_CHARS) }
    }
}

impl Comparison {
    /// Keeps the results that match, and fails if none does.
    pub fn narrow_to(&mut self, filter: &Regex) -> Result<(), FilterError> {
        let error = FilterError::new(filter, self.results.first().map(|row| &*row.name));
        self.retain_matching(filter);
        if self.results.is_empty() { Err(error) } else { Ok(()) }
    }

    /// Keeps the results whose `Name`, `BenchmarkName` or `pkg.Name` matches. Verdicts stay as they were
    /// judged in the whole suite.
    pub fn retain_matching(&mut self, filter: &Regex) {
        self.results.retain(|row| matches(filter, &row.pkg, &row.name));
        self.update_totals();
    }
}

impl Sides {
    /// Tells before the sides are compared that [`Comparison::narrow_to`] would fail.
    pub fn check_filter(&self, filter: &Regex) -> Result<(), FilterError> {
        let measured = || self.baseline.series.keys().chain(self.experiment.series.keys());
        let failed = self.experiment.failures.iter().map(key_of_failure);
        if measured().cloned().chain(failed).any(|key| matches(filter, &key.pkg, &key.name)) {
            return Ok(());
        }
        Err(FilterError::new(filter, measured().next().map(|key| &*key.name)))
    }
}

fn matches(filter: &Regex, pkg: &str, name: &str) -> bool {
    // Without this condition, a pattern such as `mark` would match the prefix of every name.
    let matches_with_prefix =
        || filter.as_str().contains("Benchmark") && filter.is_match(&format!("Benchmark{name}"));
    filter.is_match(name) || filter.is_match(&format!("{pkg}.{name}")) || matches_with_prefix()
}
