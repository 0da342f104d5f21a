//! The one place that knows what a unit measures: its dimension, scale, direction and origin.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

/// The unit of a benchmark's time.
pub const TIME: &str = "sec/op";
/// The unit of `measure --mode instructions`, and of harnesses that count them.
pub const INSTRUCTIONS: &str = "instructions/op";
/// Valgrind's estimate, from the instructions and the misses of a simulated cache.
pub(crate) const CYCLES: &str = "cycles/op";
pub(crate) const ALLOCATED_BYTES: &str = "B/op";
pub const ALLOCATIONS: &str = "allocs/op";

/// The ways to write "per", in lower case.
const PER: [&str; 4] = ["/", " per ", "_per_", "-per-"];
/// Rates that are written as one word, in lower case.
const RATE_WORDS: [&str; 9] = ["throughput", "bandwidth", "rps", "qps", "tps", "fps", "eps", "rpm", "qpm"];
/// The same, for those that also come with a prefix, such as `Mbps`.
const PREFIXED_RATE_WORDS: [&str; 5] = ["bps", "iops", "flops", "ops", "hz"];

/// The direction in which a unit improves: lower for a time, higher for a throughput.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Better {
    Higher,
    Lower,
}

impl Better {
    /// The direction of a unit where neither the log nor the policy states one.
    pub fn by_convention(unit: &str) -> Self {
        if is_throughput(unit) { Self::Higher } else { Self::Lower }
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Turns an increase into a loss, or a loss into an increase: the sign flips where higher is better.
    pub fn loss(self, increase: f64) -> f64 {
        if self == Self::Lower { increase } else { -increase }
    }

    pub fn is_worse(self, before: f64, after: f64) -> bool {
        match self {
            Self::Lower => after > before,
            Self::Higher => after < before,
        }
    }
}

/// The kind of quantity that a unit measures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dimension {
    Time,
    Size,
    /// An amount per unit of time.
    Rate,
    /// Anything else, such as allocations or a percentage.
    Count,
}

/// What a unit means. Values in two units can be compared if those have the same `base`.
#[derive(Debug, PartialEq)]
pub(crate) struct Metric<'a> {
    pub dimension: Dimension,
    /// `sec/op`, `B`, `B/op` or a rate per second. A unit that converts to no other is its own base.
    pub base: Cow<'a, str>,
    /// Converts a value to the base.
    pub factor: f64,
}

impl<'a> Metric<'a> {
    pub fn of(unit: &'a str) -> Self {
        let unit = unit.trim();
        let as_it_is = |dimension| Self::new(dimension, unit, 1.0);
        // Nearly every result has one of these.
        match unit {
            TIME => return as_it_is(Dimension::Time),
            ALLOCATED_BYTES => return as_it_is(Dimension::Size),
            ALLOCATIONS => return as_it_is(Dimension::Count),
            _ => {}
        }
        let (amount, per) = split_at_per(unit);
        let is_per_operation = per.is_none_or(|per| matches!(per, "op" | "iter" | "operation" | "iteration"));
        if is_per_operation && let Some(seconds) = seconds_in(amount) {
            Self::new(Dimension::Time, TIME, seconds)
        } else if is_per_operation && let Some(bytes) = bytes_in(amount) {
            Self::new(Dimension::Size, if per.is_some() { ALLOCATED_BYTES } else { "B" }, bytes)
        } else if let Some(per) = per
            && is_period(per)
            && seconds_in(last_word(amount)).is_none()
        {
            Self::rate(amount, per).unwrap_or_else(|| as_it_is(Dimension::Rate))
        } else if per.is_none() && is_rate_word(last_word(without_remark(unit))) {
            Self::bit_rate(unit).unwrap_or_else(|| as_it_is(Dimension::Rate))
        } else if unit.split(is_separator).any(|word| seconds_in(word).is_some()) {
            as_it_is(Dimension::Time)
        } else {
            as_it_is(Dimension::Count)
        }
    }

    /// The metric of a unit that is always converted as it is read: a time or a rate in the usual symbols,
    /// such as `ms` or `MiB/s`.
    ///
    /// Stored series, policies and InfluxDB know any other unit by its own spelling. So that one stays until
    /// it meets another of the same base, in `conversion.rs`.
    pub fn of_symbols(unit: &'a str) -> Option<Self> {
        let (amount, per) = unit.trim().split_once('/').unwrap_or((unit.trim(), "op"));
        let is_time = seconds_in_symbol(amount).is_some() && matches!(per, "op" | "iter");
        let is_rate = seconds_in_symbol(per).is_some() && counted_in_rate(amount).is_some();
        (is_time || is_rate).then(|| Self::of(unit))
    }

    fn new(dimension: Dimension, base: impl Into<Cow<'a, str>>, factor: f64) -> Self {
        Self { dimension, base: base.into(), factor }
    }

    fn rate(amount: &str, per: &str) -> Option<Self> {
        // `Mb/s` is in bits, so only a word that is spelled out joins `MB/s`.
        let in_bytes =
            if amount.ends_with("bytes") { bytes_in(amount).map(|bytes| ("B", bytes)) } else { None };
        let in_bits = amount.strip_suffix('b').and_then(multiple_of).map(|bits| ("b", bits));
        let (counted, multiple) = counted_in_rate(amount).or(in_bytes).or(in_bits).unwrap_or((amount, 1.0));
        Some(Self::new(Dimension::Rate, format!("{counted}/s"), multiple / seconds_in_period(per)?))
    }

    fn bit_rate(unit: &str) -> Option<Self> {
        Some(Self::new(Dimension::Rate, "bps", multiple_of(unit.strip_suffix("bps")?)?))
    }
}

/// Whether a unit is an amount per unit of time, which may follow from its benchmark's time.
pub fn is_throughput(unit: &str) -> bool {
    Metric::of(unit).dimension == Dimension::Rate
}

/// The unit from which a harness may compute this one, and the power of it that this is proportional to.
pub fn derived_from(unit: &str) -> Option<(&'static str, f64)> {
    if unit == CYCLES { Some((INSTRUCTIONS, 1.0)) } else { is_throughput(unit).then_some((TIME, -1.0)) }
}

/// Durations and rates vary from run to run even when a few samples happen to agree.
pub fn involves_time(unit: &str) -> bool {
    matches!(Metric::of(unit).dimension, Dimension::Time | Dimension::Rate)
}

/// What comes before and after the last "per".
fn split_at_per(unit: &str) -> (&str, Option<&str>) {
    let lower = unit.to_ascii_lowercase();
    let in_camel_case = unit
        .rfind("Per")
        .filter(|&start| start > 0 && unit[start + "Per".len()..].starts_with(char::is_uppercase));
    let found = PER.iter().filter_map(|per| Some((lower.rfind(per)?, per.len())));
    match found.chain(in_camel_case.map(|start| (start, "Per".len()))).max() {
        Some((start, length)) => (unit[..start].trim(), Some(unit[start + length..].trim())),
        None => (unit, None),
    }
}

fn is_separator(character: char) -> bool {
    matches!(character, '/' | '*' | '-' | '_' | ' ' | '(' | ')' | '.')
}

fn last_word(text: &str) -> &str {
    text.rsplit(is_separator).find(|word| !word.is_empty()).unwrap_or(text)
}

/// Drops what follows a unit in brackets, as in `req/s (avg)`.
fn without_remark(unit: &str) -> &str {
    unit.split(" (").next().unwrap_or(unit)
}

/// Whether what follows "per" is a time, such as `min` or `cpu-ns`.
fn is_period(per: &str) -> bool {
    seconds_in_period(last_word(without_remark(per))).is_some()
}

fn is_rate_word(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let is_prefix = |prefix: &str| matches!(prefix, "" | "k" | "m" | "g" | "t" | "ki" | "mi" | "gi" | "ti");
    RATE_WORDS.contains(&&*word)
        || word == "pflops"
        || PREFIXED_RATE_WORDS.iter().any(|rate| word.strip_suffix(rate).is_some_and(is_prefix))
}

fn seconds_in_symbol(word: &str) -> Option<f64> {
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

fn seconds_in(word: &str) -> Option<f64> {
    let word = word.to_lowercase();
    seconds_in_symbol(&word).or_else(|| match word.strip_suffix('s').unwrap_or(&word) {
        "picosecond" => Some(1e-12),
        "nanosecond" | "nsec" | "nano" => Some(1e-9),
        "microsecond" | "usec" | "micro" => Some(1e-6),
        "millisecond" | "msec" | "milli" => Some(1e-3),
        "minute" | "min" => Some(60.0),
        "hour" | "hr" => Some(3600.0),
        "day" => Some(86_400.0),
        "week" => Some(604_800.0),
        _ => None,
    })
}

/// After "per", a single letter can only be a time.
fn seconds_in_period(word: &str) -> Option<f64> {
    match word {
        "m" => seconds_in("min"),
        "h" => seconds_in("hour"),
        "d" => seconds_in("day"),
        _ => seconds_in(word),
    }
}

/// A size is in bytes whatever the case of its `b`, since no one gives one in bits.
fn bytes_in(word: &str) -> Option<f64> {
    let word = word.to_ascii_lowercase();
    let prefix = ["bytes", "byte", "b"].iter().find_map(|ending| word.strip_suffix(ending))?;
    multiple_of(match prefix {
        "" => "",
        "k" | "kilo" => "k",
        "m" | "mega" => "M",
        "g" | "giga" => "G",
        "t" | "tera" => "T",
        "ki" | "kibi" => "Ki",
        "mi" | "mebi" => "Mi",
        "gi" | "gibi" => "Gi",
        "ti" | "tebi" => "Ti",
        _ => return None,
    })
}

/// What a rate of `amount`, such as `MiB` or `Kelem`, counts, and how many of those that is.
fn counted_in_rate(amount: &str) -> Option<(&'static str, f64)> {
    if let Some(prefix) = amount.strip_suffix('B') {
        Some(("B", multiple_of(prefix)?))
    } else if let Some(prefix) = amount.strip_suffix("elem") {
        Some(("ops", multiple_of(prefix)?))
    } else if matches!(amount, "ops" | "op" | "iter") {
        Some(("ops", 1.0))
    } else {
        None
    }
}

pub(crate) fn multiple_of(prefix: &str) -> Option<f64> {
    match prefix {
        "" => Some(1.0),
        "k" | "K" => Some(1e3),
        "M" => Some(1e6),
        "G" => Some(1e9),
        "T" => Some(1e12),
        "Ki" => Some(1024.0),
        "Mi" => Some(1_048_576.0),
        "Gi" => Some(1_073_741_824.0),
        "Ti" => Some(1_099_511_627_776.0),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_are_better_higher_however_they_are_spelt() {
        let rates = "B/s,rows/sec,rows/ms,jobs/min,jobs/h,rows/cpu-ns,requests per second,Items_Per_Second,opsPerSec,req/s (avg),TPS (mean),throughput,\
                     req / Hour,rps,QPS,tps,FPS,read-IOPS,bps,Mbps,gibps,flops,GFLOPS,ops,kops,Hz";
        for unit in rates.split(',') {
            assert!(Better::by_convention(unit) == Better::Higher && involves_time(unit), "{unit}");
        }
        for unit in "allocs/op,drops,hops,loops,pops,steps,ops/op,p99-sec,ms/s,sec/row,B/req,%".split(',') {
            assert_eq!(Better::by_convention(unit), Better::Lower, "{unit}");
        }
    }

    #[test]
    fn units_of_one_dimension_share_a_base() {
        for (unit, base, factor) in [
            ("ms", "sec/op", 1e-3),
            ("Minutes", "sec/op", 60.0),
            ("KB", "B", 1e3),
            ("MiB", "B", 1_048_576.0),
            ("gigabytes", "B", 1e9),
            ("kB/op", "B/op", 1e3),
            ("MiB/ms", "B/s", 1_048_576_000.0),
            ("rows per minute", "rows/s", 1.0 / 60.0),
            ("Mb/s", "b/s", 1e6),
            ("Gbps", "bps", 1e9),
            ("p99-ms", "p99-ms", 1.0),
        ] {
            let metric = Metric::of(unit);
            assert_eq!((&*metric.base, metric.factor), (base, factor), "{unit}");
        }
    }
}
