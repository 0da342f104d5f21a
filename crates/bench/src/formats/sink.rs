//! What the readers of all harnesses but Go's share: a place for their results, and base units.

use perftrail_text::count;

use crate::error::ReadError;
use crate::quote;
use crate::results::{Failure, FailureKind, Results};
use crate::unit::{Better, UnitFacts};
use crate::warning::{Place, WarningCode};

/// The destination of a reader's results. It converts them to base units and drops values that are not finite.
pub struct Sink<'a> {
    pub results: &'a mut Results,
    /// The place that warnings and failures point at.
    pub place: &'a Place,
    /// The package of the results, which is empty for most harnesses.
    pub pkg: &'a str,
}

impl Sink<'_> {
    /// Adds the samples that one process measured. `None` stands for a value that was no number.
    pub fn add_process(
        &mut self,
        name: &str,
        unit: &str,
        samples: impl IntoIterator<Item = Option<f64>>,
    ) -> Result<(), ReadError> {
        let (base, factor) = base_unit(unit);
        let mut finite = Vec::new();
        let mut dropped = 0;
        for sample in samples {
            // Adding zero turns −0 into 0.
            match sample.map(|value| value * factor + 0.0) {
                Some(value) if value.is_finite() => finite.push(value),
                _ => dropped += 1,
            }
        }
        if dropped > 0 {
            let message =
                format!("dropped {} of {}: not a finite number", count(dropped, "value"), quote::name(name));
            self.warn(WarningCode::BadValue, message);
        }
        self.results.add_process(self.pkg, name.trim(), base, None, finite)
    }

    /// Adds a process of which the harness kept only one figure, such as its median.
    pub fn add_summary(&mut self, name: &str, unit: &str, value: Option<f64>) -> Result<(), ReadError> {
        self.results.has_summaries = true;
        self.add_process(name, unit, [value])
    }

    pub fn add_failure(&mut self, name: &str, reason: &str) -> Result<(), ReadError> {
        self.results.add_failure(Failure {
            pkg: Some(self.pkg.into()),
            kind: FailureKind::Benchmark(name.trim().to_owned()),
            reason: quote::reason(reason),
            place: self.place.clone(),
        })
    }

    pub fn warn(&mut self, code: WarningCode, message: String) {
        self.results.warn(self.place, code, message);
    }

    pub fn set_direction(&mut self, unit: &str, better: Better) {
        let (base, _) = base_unit(unit);
        self.results.describe_unit(base, UnitFacts { better: Some(better), exact: None }, self.place);
    }
}

/// A unit's base form, and the factor that converts values to it.
///
/// Times become `sec/op`, and rates `ops/s` or `B/s`. Any other unit stays as it is.
pub fn base_unit(unit: &str) -> (&str, f64) {
    let unit = unit.trim();
    let (amount, per) = unit.split_once('/').unwrap_or((unit, "op"));
    if let Some(seconds) = seconds_in(amount)
        && matches!(per, "op" | "iter")
    {
        return ("sec/op", seconds);
    }
    if let Some(seconds) = seconds_in(per)
        && let Some((base, multiple)) = rate_of(amount)
    {
        return (base, multiple / seconds);
    }
    (unit, 1.0)
}

fn seconds_in(word: &str) -> Option<f64> {
    match word {
        "ps" => Some(1e-12),
        "ns" => Some(1e-9),
        // The micro sign and the Greek letter look alike, and harnesses use both.
        "us" | "µs" | "μs" => Some(1e-6),
        "ms" => Some(1e-3),
        "s" | "sec" | "secs" | "second" | "seconds" => Some(1.0),
        "min" => Some(60.0),
        _ => None,
    }
}

/// The base unit for a rate of `amount`, such as `MiB` or `Kelem`, and how many bytes or operations that is.
fn rate_of(amount: &str) -> Option<(&'static str, f64)> {
    if let Some(prefix) = amount.strip_suffix('B') {
        Some(("B/s", multiple_of(prefix)?))
    } else if let Some(prefix) = amount.strip_suffix("elem") {
        Some(("ops/s", multiple_of(prefix)?))
    } else if matches!(amount, "ops" | "op" | "iter") {
        Some(("ops/s", 1.0))
    } else {
        None
    }
}

fn multiple_of(prefix: &str) -> Option<f64> {
    match prefix {
        "" => Some(1.0),
        "k" | "K" => Some(1e3),
        "M" => Some(1e6),
        "G" => Some(1e9),
        "T" => Some(1e12),
        "Ki" => Some(1024.0),
        "Mi" => Some(1_048_576.0),
        "Gi" => Some(1_073_741_824.0),
        _ => None,
    }
}

/// Names one case of a parameterised benchmark, like `name (size = 64, level = 3)`.
pub fn with_parameters<'a>(name: &str, parameters: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let listed: Vec<_> = parameters.map(|(key, value)| format!("{key} = {value}")).collect();
    if listed.is_empty() { name.to_owned() } else { format!("{name} ({})", listed.join(", ")) }
}
