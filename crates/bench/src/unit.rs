//! What a unit means: its base form, its direction, and whether it measures time.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Better {
    Higher,
    Lower,
}

impl Better {
    /// The direction of a unit that no `Unit` line describes.
    pub fn by_convention(unit: &str) -> Self {
        if ["/s", "/sec", "ops"].iter().any(|ending| unit.ends_with(ending)) {
            Self::Higher
        } else {
            Self::Lower
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Higher => "higher",
            Self::Lower => "lower",
        }
    }
}

/// What `Unit` lines say about a unit.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct UnitFacts {
    pub better: Option<Better>,
    pub exact: Option<bool>,
}

impl UnitFacts {
    /// Adds what is not yet known; returns the name of a fact that `other` contradicts.
    pub fn absorb(&mut self, other: Self) -> Option<&'static str> {
        let better_differs = other.better.is_some_and(|better| *self.better.get_or_insert(better) != better);
        let exact_differs = other.exact.is_some_and(|exact| *self.exact.get_or_insert(exact) != exact);
        better_differs.then_some("better").or(exact_differs.then_some("assume"))
    }
}

/// A unit in Go's base form: `sec` for `ns` and `B` for `MB`, in the numerator only.
#[derive(Debug, Clone)]
pub(crate) struct Tidied {
    pub unit: String,
    multiplier: f64,
    divisor: f64,
}

impl Tidied {
    pub fn new(raw: &str) -> Self {
        let mut tidied = Self { unit: String::with_capacity(raw.len()), multiplier: 1.0, divisor: 1.0 };
        for (word, separator, in_numerator) in words(raw) {
            match word {
                "ns" if in_numerator => {
                    tidied.unit.push_str("sec");
                    tidied.divisor *= 1e9;
                }
                "MB" if in_numerator => {
                    tidied.unit.push('B');
                    tidied.multiplier *= 1e6;
                }
                _ => tidied.unit.push_str(word),
            }
            tidied.unit.push_str(separator);
        }
        tidied
    }

    pub fn convert(&self, value: f64) -> f64 {
        // Adding zero turns −0 into 0.
        value * self.multiplier / self.divisor + 0.0
    }
}

/// Durations and rates vary from run to run even when a few samples happen to agree.
pub(crate) fn involves_time(unit: &str) -> bool {
    const TIME_WORDS: [&str; 11] =
        ["ns", "us", "µs", "μs", "ms", "s", "sec", "secs", "second", "seconds", "min"];
    words(unit).any(|(word, ..)| TIME_WORDS.contains(&word))
}

/// Each word of a unit, the separator after it, and whether it is in the numerator.
pub(crate) fn words(unit: &str) -> impl Iterator<Item = (&str, &str, bool)> {
    const SEPARATORS: [char; 3] = ['/', '*', '-'];
    unit.split_inclusive(SEPARATORS).scan(true, |in_numerator, piece| {
        let (word, separator) = piece.split_at(piece.strip_suffix(SEPARATORS).unwrap_or(piece).len());
        let item = (word, separator, *in_numerator);
        *in_numerator = separator == "*" || (separator == "-" && *in_numerator);
        Some(item)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_numerator_is_tidied() {
        for (raw, unit, value) in [
            ("ns/op", "sec/op", 2e-9),
            ("MB/s", "B/s", 2e6),
            ("p99-ns", "p99-sec", 2e-9),
            ("rows/cpu-ns", "rows/cpu-ns", 2.0),
            ("x/ns*MB", "x/ns*B", 2e6),
            ("ms/op", "ms/op", 2.0),
            ("txns", "txns", 2.0),
        ] {
            let tidied = Tidied::new(raw);
            assert_eq!((tidied.unit.as_str(), tidied.convert(2.0)), (unit, value));
        }
    }

    #[test]
    fn rates_are_better_higher() {
        for unit in ["B/s", "rows/sec", "flops"] {
            assert_eq!(Better::by_convention(unit), Better::Higher);
        }
        assert_eq!(Better::by_convention("allocs/op"), Better::Lower);
    }
}
