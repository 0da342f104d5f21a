//! What the readers of JavaScript's harnesses share.

use serde_json::Value;

/// The reason of a failure whose error was not saved, as an `Error` is not by `JSON.stringify`.
pub const THREW: &str = "it threw an error";

/// What JavaScript threw, which may be any value.
pub fn error_message(error: &Value) -> &str {
    error.as_str().or(error["message"].as_str()).unwrap_or(THREW)
}

/// The samples, or none if they cannot be those that the stated `median` is of. They are many and sorted, so
/// scripts that save them often keep only the first, which are the fastest.
pub fn whole_samples(samples: Option<Vec<Option<f64>>>, median: Option<f64>) -> Vec<Option<f64>> {
    let samples = samples.unwrap_or_default();
    let Some(median) = median else { return samples };
    let below = samples.iter().flatten().filter(|sample| **sample < median).count();
    let above = samples.iter().flatten().filter(|sample| **sample > median).count();
    if 4 * below.max(above) > 3 * samples.len() { Vec::new() } else { samples }
}
