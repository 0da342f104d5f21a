//! Values as people read them: `1.23 µs ± 2%`, `+46.3%`, `0 → 3`.

use std::ops::Range;

use perftrail_text::grouped;

use crate::comparison::Summary;
use crate::row::{Estimate, Row};
use crate::unit::words;

/// The multiples in which a quantity is shown, ascending, each with its suffix.
type Scale = &'static [(f64, &'static str)];

const SECONDS: Scale = &[(1e-12, " ps"), (1e-9, " ns"), (1e-6, " µs"), (1e-3, " ms"), (1.0, " s")];
const BYTES: Scale = &[
    (1.0, " B"),
    (1024.0, " KiB"),
    (1_048_576.0, " MiB"),
    (1_073_741_824.0, " GiB"),
    (1_099_511_627_776.0, " TiB"),
];
// Decimal, as `go test` prints throughput.
const BYTES_PER_SECOND: Scale =
    &[(1.0, " B/s"), (1e3, " kB/s"), (1e6, " MB/s"), (1e9, " GB/s"), (1e12, " TB/s")];
const COUNTS: Scale = &[(1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G"), (1e12, "T")];

/// With three significant digits, this share of a power of ten already rounds up to it.
const ROUNDS_UP: f64 = 0.9995;
/// Whole counts below this are short enough to show with all their digits.
const MAX_PLAIN_COUNT: f64 = 1e5;
/// Outside this range, a scaled value is shown with an exponent.
const WITHOUT_EXPONENT: Range<f64> = 1e-3..1e6;
/// From this ratio on, a factor is easier to grasp than a percentage.
const MIN_FACTOR: f64 = 10.0;

/// Shows a value with three significant digits, scaled to suit its unit.
pub fn value(value: f64, unit: &str) -> String {
    let quantity = words(unit).take_while(|word| word.in_numerator).last().map(|word| word.text);
    let scale = match quantity {
        Some("B") if unit.ends_with("/s") => BYTES_PER_SECOND,
        Some("B" | "bytes") => BYTES,
        Some("sec") if value == 0.0 => return "0 s".to_owned(),
        Some("sec") => SECONDS,
        _ if value.fract() == 0.0 && value.abs() < MAX_PLAIN_COUNT => return value.to_string(),
        _ => COUNTS,
    };
    let (factor, suffix) =
        *scale.iter().rfind(|(factor, _)| value.abs() >= factor * ROUNDS_UP).unwrap_or(&scale[0]);
    let scaled = value / factor;
    if scaled != 0.0 && !WITHOUT_EXPONENT.contains(&scaled.abs()) {
        return format!("{scaled:.2e}{suffix}");
    }
    if scaled.fract() == 0.0 && factor == 1.0 {
        return format!("{scaled}{suffix}");
    }
    let exponent = (scaled.abs() / ROUNDS_UP).log10().floor();
    let decimals = (2.0 - exponent).max(0.0) as usize;
    format!("{scaled:.decimals$}{suffix}")
}

/// The median, and the longer side of its interval as a share of it.
pub fn estimate(estimate: &Estimate, unit: &str) -> String {
    let median = value(estimate.median, unit);
    let Some((low, high)) = estimate.interval() else {
        return median;
    };
    match (high - estimate.median).max(estimate.median - low) {
        0.0 => format!("{median} ± 0%"),
        reach if estimate.median == 0.0 => format!("{median} ± {}", value(reach, unit)),
        reach => format!("{median} ± {:.0}%", 100.0 * reach / estimate.median.abs()),
    }
}

/// A ratio as a signed percentage, or as a factor once that is easier to grasp.
pub fn ratio(ratio: f64) -> String {
    if ratio >= MIN_FACTOR {
        return format!("×{}", value(ratio, ""));
    }
    let percent = (ratio - 1.0) * 100.0;
    // Smaller changes get more decimals, so that none is rounded away.
    match percent.abs() {
        0.0 => "0%".to_owned(),
        ..0.005 => format!("{percent:+.0e}%"),
        ..0.995 => format!("{percent:+.2}%"),
        ..99.95 => format!("{percent:+.1}%"),
        _ => format!("{percent:+.0}%"),
    }
}

/// How a result changed. Where a percentage would be of zero or of a negative number, it shows both values.
pub fn change(row: &Row) -> Option<String> {
    let (baseline, experiment) = row.medians()?;
    Some(match row.ratio {
        Some(known) if baseline >= 0.0 && experiment >= 0.0 => ratio(known),
        _ => format!("{} → {}", value(baseline, &row.unit), value(experiment, &row.unit)),
    })
}

/// The interval of the change, where it is one of percentages and rests on more than one sample.
pub fn change_interval(row: &Row) -> Option<String> {
    let baseline = row.baseline?;
    let experiment = row.experiment?;
    let low = row.low?;
    let high = row.high?;
    let is_positive = baseline.low.unwrap_or(baseline.median) > 0.0;
    if is_positive && baseline.n.min(experiment.n) > 1 && low < high {
        Some(format!("{} to {}", ratio(low), ratio(high)))
    } else {
        None
    }
}

/// Draws one bar for each value, like `▁▂▁▇█`.
pub fn sparkline(values: &[f64]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    /// The scale spans at least this share of the greatest value, so that noise looks flat.
    const MIN_SPAN: f64 = 0.1;

    let least = values.iter().copied().fold(f64::INFINITY, f64::min);
    let most = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let span = (most - least).max(MIN_SPAN * most.abs());
    let bar = |value: &f64| {
        let height = ((value - least) / span * BARS.len() as f64) as usize;
        BARS[height.min(BARS.len() - 1)]
    };
    values.iter().map(bar).collect()
}

/// An estimate of a wait, rounded up: `40 s`, `3 min`, `2 h`.
pub fn rough_duration(seconds: f64) -> String {
    match seconds {
        ..100.0 => format!("{} s", seconds.ceil().max(1.0)),
        ..6000.0 => format!("{} min", (seconds / 60.0).ceil()),
        _ => format!("{} h", (seconds / 3600.0).ceil()),
    }
}

/// The smallest slowdown that a result would have shown. A counter shows any.
pub fn detectable(row: &Row) -> Option<String> {
    row.detectable.map(|least| if least == 1.0 { "any".to_owned() } else { ratio(least) })
}

/// Shows three decimals, but never `0.000`.
pub fn p_value(p: f64) -> String {
    if p < 0.0005 { "<0.001".to_owned() } else { format!("{p:.3}") }
}

/// Lists the verdicts that occur, like `2 regressed, 1 improved, 40 unchanged`.
pub fn summary(summary: &Summary) -> String {
    let mut parts = Vec::new();
    for (verdict, count) in summary.counts() {
        if count > 0 {
            parts.push(format!("{} {verdict}", grouped(count as u64)));
        }
    }
    if summary.derived_total() > 0 {
        parts.push(format!("{} derived", grouped(summary.derived_total() as u64)));
    }
    parts.join(", ")
}

/// Abbreviates a hash, and leaves a name such as a tag whole.
pub fn commit(commit: &str) -> &str {
    /// A hash up to this long has been abbreviated already.
    const MAX_WHOLE_DIGITS: usize = 12;
    const SHOWN_DIGITS: usize = 10;

    let is_long_hash = commit.len() > MAX_WHOLE_DIGITS && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_long_hash { &commit[..SHOWN_DIGITS] } else { commit }
}

/// The folders that a set of import paths all start with, which can be left out when they are shown.
pub struct Packages {
    /// The length of those folders in bytes.
    shared_prefix: usize,
}

impl Packages {
    pub fn of<'a>(packages: impl Iterator<Item = &'a str>) -> Self {
        let mut packages = packages.filter(|pkg| !pkg.is_empty());
        let folder_length = |path: &str| path.rfind('/').map_or(0, |slash| slash + 1);
        // The standard library's paths are short, and need all their parts.
        let first = packages.next().filter(|pkg| pkg.contains('.')).unwrap_or_default();
        let mut shared = &first[..folder_length(first)];
        for pkg in packages {
            while !pkg.starts_with(shared) {
                let without_last_slash = &shared[..shared.len() - 1];
                shared = &shared[..folder_length(without_last_slash)];
            }
        }
        Self { shared_prefix: shared.len() }
    }

    /// Drops the shared folders from one of the paths that were given to [`Self::of`].
    pub fn short<'a>(&self, pkg: &'a str) -> &'a str {
        pkg.get(self.shared_prefix..).unwrap_or(pkg)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_carry_readable_units() {
        for (number, unit, text) in [
            (1.234e-6, "sec/op", "1.23 µs"),
            (999.7e-9, "sec/op", "1.00 µs"),
            (99.97e-9, "p99-sec", "100 ns"),
            (0.0, "sec/op", "0 s"),
            (-2.5e-3, "sec/op", "-2.50 ms"),
            (16.0, "B/op", "16 B"),
            (0.0, "B/op", "0 B"),
            (2560.0, "B/op", "2.50 KiB"),
            (29.16e6, "B/s", "29.2 MB/s"),
            (6052.0, "compares/op", "6052"),
            (3_644_832.0, "rows/s", "3.64M"),
            (0.01234, "misses/op", "0.0123"),
            (5.0, "rows/sec", "5"),
            (1e300, "x", "1.00e288T"),
        ] {
            assert_eq!(value(number, unit), text);
        }
    }

    #[test]
    fn ratios_never_round_a_change_away() {
        for (number, text) in [
            (1.0, "0%"),
            (1.463, "+46.3%"),
            (0.9996, "-0.04%"),
            (1.000_000_1, "+1e-5%"),
            (0.0, "-100%"),
            (250.0, "×250"),
        ] {
            assert_eq!(ratio(number), text);
        }
    }
}
