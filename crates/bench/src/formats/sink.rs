//! Where the readers of other harnesses put what they find, in base units.

use perftrail_text::excerpt;

use super::ReadError;
use crate::results::{Failed, Failure, Results};
use crate::unit::{Better, UnitFacts};
use crate::warning::{Place, WarningCode};

pub struct Sink<'a> {
    pub results: &'a mut Results,
    pub place: &'a Place,
    pub pkg: &'a str,
}

impl Sink<'_> {
    /// The samples of one process; none stands for a value that was no number.
    pub fn process(
        &mut self,
        name: &str,
        unit: &str,
        samples: impl IntoIterator<Item = Option<f64>>,
    ) -> Result<(), ReadError> {
        let (base, factor) = base_unit(unit);
        let (finite, dropped): (Vec<_>, Vec<_>) = samples
            .into_iter()
            .map(|value| value.map_or(f64::NAN, |value| value * factor + 0.0))
            .partition(|value| value.is_finite());
        if !dropped.is_empty() {
            self.warn(
                WarningCode::BadValue,
                format!(
                    "dropped {} of {}: not a finite number",
                    perftrail_text::count(dropped.len(), "value"),
                    excerpt(name, 80)
                ),
            );
        }
        self.results.add_process(self.pkg, name.trim(), base, None, finite)
    }

    /// The one figure that a harness keeps of a process.
    pub fn summary(&mut self, name: &str, unit: &str, value: Option<f64>) -> Result<(), ReadError> {
        self.results.has_summaries = true;
        self.process(name, unit, [value])
    }

    pub fn fail(&mut self, name: &str, reason: &str) -> Result<(), ReadError> {
        self.results.add_failure(Failure {
            pkg: Some(self.pkg.into()),
            what: Failed::Benchmark(name.trim().to_owned()),
            reason: excerpt(reason, 200),
            place: self.place.clone(),
        })
    }

    pub fn warn(&mut self, code: WarningCode, message: String) {
        self.results.warn(self.place, code, message);
    }

    pub fn direct(&mut self, unit: &str, better: Better) {
        self.results.describe_unit(
            base_unit(unit).0,
            UnitFacts { better: Some(better), exact: None },
            self.place,
        );
    }
}

/// Times become `sec/op`, and rates `ops/s` or `B/s`. Any other unit stays as it is.
pub fn base_unit(unit: &str) -> (&str, f64) {
    let seconds = |word: &str| match word {
        "ps" => Some(1e-12),
        "ns" => Some(1e-9),
        "us" | "µs" | "μs" => Some(1e-6),
        "ms" => Some(1e-3),
        "s" | "sec" | "secs" | "second" | "seconds" => Some(1.0),
        "min" => Some(60.0),
        _ => None,
    };
    let unit = unit.trim();
    let (amount, per) = unit.split_once('/').unwrap_or((unit, "op"));
    let (prefix, thing) =
        amount.split_at(amount.strip_suffix("elem").or(amount.strip_suffix('B')).map_or(0, str::len));
    let prefixes = [
        ("", 1.0),
        ("k", 1e3),
        ("K", 1e3),
        ("M", 1e6),
        ("G", 1e9),
        ("T", 1e12),
        ("Ki", 1024.0),
        ("Mi", 1_048_576.0),
        ("Gi", 1_073_741_824.0),
    ];
    let multiple = prefixes.into_iter().find(|(known, _)| *known == prefix).map(|(_, multiple)| multiple);
    match (seconds(amount), seconds(per).zip(multiple), thing) {
        (Some(factor), ..) if matches!(per, "op" | "iter") => ("sec/op", factor),
        (_, Some((interval, multiple)), "B") => ("B/s", multiple / interval),
        (_, Some((interval, multiple)), "elem" | "ops" | "op" | "iter") => ("ops/s", multiple / interval),
        _ => (unit, 1.0),
    }
}

/// Like `name (size = 64, level = 3)`.
pub fn with_parameters<'a>(name: &str, parameters: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let listed: Vec<_> = parameters.map(|(key, value)| format!("{key} = {value}")).collect();
    if listed.is_empty() { name.to_owned() } else { format!("{name} ({})", listed.join(", ")) }
}
