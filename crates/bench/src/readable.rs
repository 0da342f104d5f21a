//! Values as people read them: `1.23 µs ± 2%`, `+46.3%`, `0 → 3`.

use perftrail_text::grouped;

use crate::comparison::{Estimate, Row, Summary};
use crate::unit::words;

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

/// Three significant digits, scaled to suit the unit.
pub fn value(value: f64, unit: &str) -> String {
    let measured = words(unit).take_while(|(.., in_numerator)| *in_numerator).last().map(|(word, ..)| word);
    let scale = match measured {
        Some("B") if unit.ends_with("/s") => BYTES_PER_SECOND,
        Some("B" | "bytes") => BYTES,
        Some("sec") if value == 0.0 => return "0 s".to_owned(),
        Some("sec") => SECONDS,
        _ if value.fract() == 0.0 && value.abs() < 1e5 => return value.to_string(),
        _ => COUNTS,
    };
    // A value that rounds up to 1000 moves to the next step.
    let (factor, suffix) =
        scale.iter().rfind(|(factor, _)| value.abs() >= factor * 0.9995).unwrap_or(&scale[0]);
    let scaled = value / factor;
    match scaled.abs() {
        size if size != 0.0 && !(1e-3..1e6).contains(&size) => format!("{scaled:.2e}{suffix}"),
        _ if scaled.fract() == 0.0 && *factor == 1.0 => format!("{scaled}{suffix}"),
        size => format!("{scaled:.*}{suffix}", (2.0 - (size / 0.9995).log10().floor()).max(0.0) as usize),
    }
}

/// The median, and the longer side of its interval as a share of it.
pub fn estimate(estimate: &Estimate, unit: &str) -> String {
    let median = value(estimate.median, unit);
    let Some((low, high)) = estimate.low.zip(estimate.high) else {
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
    let percent = (ratio - 1.0) * 100.0;
    match percent.abs() {
        0.0 => "0%".to_owned(),
        _ if ratio >= 10.0 => format!("×{}", value(ratio, "")),
        ..0.005 => format!("{percent:+.0e}%"),
        ..0.995 => format!("{percent:+.2}%"),
        ..99.95 => format!("{percent:+.1}%"),
        _ => format!("{percent:+.0}%"),
    }
}

/// How a result changed; never a percentage of zero or of a negative number.
pub fn change(row: &Row) -> Option<String> {
    let (baseline, experiment) = row.medians()?;
    Some(match row.ratio {
        Some(known) if baseline >= 0.0 && experiment >= 0.0 => ratio(known),
        _ => format!("{} → {}", value(baseline, &row.unit), value(experiment, &row.unit)),
    })
}

/// The interval of the change, where it is one of percentages and rests on more than one sample.
pub fn change_interval(row: &Row) -> Option<String> {
    let (baseline, experiment) = row.baseline.as_ref().zip(row.experiment.as_ref())?;
    let meaningful = baseline.low.unwrap_or(baseline.median) > 0.0 && baseline.n.min(experiment.n) > 1;
    let (low, high) = row.low.zip(row.high).filter(|(low, high)| meaningful && low < high)?;
    Some(format!("{} to {}", ratio(low), ratio(high)))
}

/// One bar for each value. The scale spans at least 10%, so that noise looks flat.
pub fn sparkline(values: &[f64]) -> String {
    let (least, most) = values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(least, most), value| {
        (least.min(*value), most.max(*value))
    });
    let span = (most - least).max(0.1 * most.abs());
    values
        .iter()
        .map(|value| {
            ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(((value - least) / span * 8.0) as usize).min(7)]
        })
        .collect()
}

pub fn p_value(p: f64) -> String {
    if p < 0.0005 { "<0.001".to_owned() } else { format!("{p:.3}") }
}

/// Like `2 regressed, 1 improved, 40 unchanged`.
pub fn summary(summary: &Summary) -> String {
    let counts = summary.counts().filter(|(_, count)| *count > 0);
    counts
        .map(|(verdict, count)| format!("{} {verdict}", grouped(count as u64)))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Abbreviates a hash, and leaves a name such as a tag whole.
pub fn commit(commit: &str) -> &str {
    if commit.len() > 12 && commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        &commit[..10]
    } else {
        commit
    }
}

/// Shortens import paths by the folders that all of them share.
pub struct Packages {
    shared_prefix: usize,
}

impl Packages {
    pub fn of<'a>(packages: impl Iterator<Item = &'a str>) -> Self {
        let mut packages = packages.filter(|pkg| !pkg.is_empty());
        let folder = |path: &str| path.rfind('/').map_or(0, |slash| slash + 1);
        // The standard library's paths are short, and need all their parts.
        let first = packages.next().filter(|pkg| pkg.contains('.')).unwrap_or_default();
        let mut shared = &first[..folder(first)];
        for pkg in packages {
            while !pkg.starts_with(shared) {
                shared = &shared[..folder(&shared[..shared.len() - 1])];
            }
        }
        Self { shared_prefix: shared.len() }
    }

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
