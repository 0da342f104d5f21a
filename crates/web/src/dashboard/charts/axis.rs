//! From values to positions, and round values to label.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

#[derive(Debug, Clone, Copy)]
pub struct Axis {
    pub low: f64,
    pub high: f64,
}

impl Axis {
    /// Spans the finite ones of `values`, and never nothing.
    pub fn over(values: impl IntoIterator<Item = f64>) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let (low, high) =
            finite.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        match () {
            () if low < high => Self { low, high },
            () if low == high && low != 0.0 => {
                Self { low: low - 1e-6 * low.abs(), high: high + 1e-6 * high.abs() }
            }
            () => Self { low: 0.0, high: 1.0 },
        }
    }

    /// With some room, and at least a tenth of the level tall, so that noise looks flat.
    pub fn for_levels(values: impl IntoIterator<Item = f64>) -> Self {
        let Self { low, high } = Self::over(values);
        let (middle, reach) = (low.midpoint(high), (0.56 * (high - low)).max(0.05 * high.abs()));
        Self {
            low: if low >= 0.0 { (middle - reach).max(0.0) } else { middle - reach },
            high: middle + reach,
        }
    }

    /// From 0 at the low end to 1 at the high one.
    pub fn share(self, value: f64) -> f64 {
        ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    /// About four multiples of 1, 2 or 5 times a power of ten.
    pub fn ticks(self) -> Vec<f64> {
        let rough = (self.high - self.low) / 5.0;
        let power = 10_f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|factor| factor * power)
            .into_iter()
            .find(|step| *step >= rough)
            .unwrap_or(10.0 * power);
        let first = (self.low / step).ceil();
        (0..6)
            .map(|index| (first + f64::from(index)) * step + 0.0)
            .filter(|tick| *tick <= self.high)
            .collect()
    }

    /// For an axis of seconds since 1970: up to eight round times in UTC, with their labels.
    pub fn time_ticks(self) -> Vec<(f64, String)> {
        const DAY: i64 = 86_400;
        const STEPS: [i64; 14] =
            [1, 5, 15, 60, 300, 900, 3600, 10_800, 21_600, DAY, 2 * DAY, 4 * DAY, 7 * DAY, 14 * DAY];
        let (first, last) = (self.low.ceil() as i64, self.high as i64);
        let at = |second| Timestamp::from_second(second).unwrap_or_default();
        let (times, format): (Vec<_>, _) = match STEPS.into_iter().find(|step| (last - first) / step < 8) {
            Some(step) => {
                let seconds = (first + (-first).rem_euclid(step)..=last).step_by(step as usize);
                (
                    seconds.map(at).collect(),
                    if step >= DAY {
                        "%b %-d"
                    } else if step >= 10_800 {
                        "%a %H:%M"
                    } else if step >= 60 {
                        "%H:%M"
                    } else {
                        "%H:%M:%S"
                    },
                )
            }
            None => {
                let month = TimeZone::UTC.to_datetime(at(first)).date().first_of_month();
                let months = month.series(Span::new().months((last - first) / (8 * 30 * DAY) + 1));
                let starts =
                    months.filter_map(|date| Some(date.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp()));
                (
                    starts
                        .skip_while(|time| *time < at(first))
                        .take_while(|time| *time <= at(last))
                        .collect(),
                    "%b %Y",
                )
            }
        };
        times.into_iter().map(|time| (time.as_second() as f64, time.strftime(format).to_string())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_within_the_axis() {
        assert_eq!(Axis { low: 93.0, high: 131.0 }.ticks(), [100.0, 110.0, 120.0, 130.0]);
        let labels =
            |low, high| Vec::from_iter(Axis { low, high }.time_ticks().into_iter().map(|(_, label)| label));
        assert_eq!(labels(1_767_225_601.0, 1_767_240_000.0), ["01:00", "02:00", "03:00", "04:00"]);
        assert_eq!(
            labels(1_767_225_601.0, 1_778_000_000.0),
            ["Feb 2026", "Mar 2026", "Apr 2026", "May 2026"]
        );
    }

    #[test]
    fn any_values_get_a_place() {
        for values in [&[][..], &[0.0], &[-3.0], &[f64::NAN, 7.0], &[1e-300, 1e300]] {
            let axis = Axis::for_levels(values.iter().copied());
            assert!(axis.low < axis.high && !axis.ticks().is_empty(), "{values:?}");
        }
    }
}
