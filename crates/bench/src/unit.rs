//! What logs state about their units, and how Go spells them.

use std::collections::BTreeMap;
use std::sync::Arc;

use perftrail_stats::SerialCorrelation;

use crate::metric::Better;

/// What the logs state about a unit, as in Go's line `Unit B/op better=lower assume=exact`.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct UnitFacts {
    pub better: Option<Better>,
    /// True for `assume=exact`, and false for `assume=nothing`.
    pub exact: Option<bool>,
    /// The harness counts it, as with instructions, so that one sample is enough.
    pub is_counted: bool,
    /// One run has this figure beside another of its kind, so the two are never converted to one.
    pub stands_alone: bool,
}

impl UnitFacts {
    pub fn direction(better: Better) -> Self {
        Self { better: Some(better), ..Self::default() }
    }

    /// Adds what is not yet known, and returns the name of a fact that `other` contradicts.
    pub fn merge(&mut self, other: Self) -> Option<&'static str> {
        self.better = self.better.or(other.better);
        self.exact = self.exact.or(other.exact);
        self.is_counted |= other.is_counted;
        self.stands_alone |= other.stands_alone;
        if other.better.is_some() && other.better != self.better {
            Some("better")
        } else if other.exact.is_some() && other.exact != self.exact {
            Some("assume")
        } else {
            None
        }
    }

    pub fn is_assumed_exact(&self) -> bool {
        self.exact == Some(true)
    }
}

/// What a comparison knows about all series of one unit, on both sides together.
#[derive(Default)]
pub(crate) struct UnitContext {
    pub facts: UnitFacts,
    /// How much consecutive samples resemble each other, which one series is too short to show.
    pub correlation: SerialCorrelation,
}

/// The context of every unit in a comparison.
pub(crate) type Units = BTreeMap<Arc<str>, UnitContext>;

/// A unit as Go's benchstat tidies it, with `sec` for `ns` and `B` for `MB`, in the numerator only.
#[derive(Debug, Clone)]
pub(crate) struct TidiedUnit {
    pub name: String,
    multiplier: f64,
    /// Dividing by 1e9 rounds once, whereas 1e-9 as a multiplier is itself rounded.
    divisor: f64,
}

impl TidiedUnit {
    pub fn new(raw: &str) -> Self {
        let mut tidied = Self { name: String::with_capacity(raw.len()), multiplier: 1.0, divisor: 1.0 };
        for word in words(raw) {
            match word.text {
                "ns" if word.in_numerator => {
                    tidied.name.push_str("sec");
                    tidied.divisor *= 1e9;
                }
                "MB" if word.in_numerator => {
                    tidied.name.push('B');
                    tidied.multiplier *= 1e6;
                }
                other => tidied.name.push_str(other),
            }
            tidied.name.push_str(word.separator);
        }
        tidied
    }

    /// Converts a value from the raw unit to the tidied one.
    pub fn convert(&self, value: f64) -> f64 {
        // Adding zero turns −0 into 0.
        value * self.multiplier / self.divisor + 0.0
    }
}

/// One word of a unit. `p99-ns/op` has three, and the first two are in its numerator.
pub(crate) struct Word<'a> {
    pub text: &'a str,
    /// What follows the word; empty after the last.
    pub separator: &'a str,
    pub in_numerator: bool,
}

/// Splits a unit into words. `/` leads into the denominator, `*` into the numerator, and `-` stays put.
pub(crate) fn words(unit: &str) -> impl Iterator<Item = Word<'_>> {
    const SEPARATORS: [char; 3] = ['/', '*', '-'];
    let mut in_numerator = true;
    unit.split_inclusive(SEPARATORS).map(move |piece| {
        let text = piece.strip_suffix(SEPARATORS).unwrap_or(piece);
        let word = Word { text, separator: &piece[text.len()..], in_numerator };
        in_numerator = word.separator == "*" || (word.separator == "-" && in_numerator);
        word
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
            let tidied = TidiedUnit::new(raw);
            assert_eq!((tidied.name.as_str(), tidied.convert(2.0)), (unit, value));
        }
    }
}
