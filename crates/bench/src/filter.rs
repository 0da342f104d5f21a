//! Narrows a comparison to the benchmarks that the user asked for.

use perftrail_text::excerpt;
use regex::Regex;

use crate::comparison::Comparison;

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
}
