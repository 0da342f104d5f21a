//! The axes of charts: where a value lies on one, and which round values get a label.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

/// An axis over one value reaches this share of the value to either side, so that it has a length.
const SINGLE_VALUE_MARGIN: f64 = 1e-6;
/// A padded axis reaches this share of its values' range from their middle, which leaves 6% at each end.
const PADDED_REACH: f64 = 0.56;
/// It also reaches at least this share of the highest value, so that noise of a percent looks flat.
const MIN_PADDED_REACH: f64 = 0.05;

/// The ticks of a value axis are at most this many steps apart.
const MAX_VALUE_STEPS: u32 = 5;
const MAX_TIME_TICKS: i64 = 8;

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// The distances that ticks on a time axis may have, in seconds. Longer axes have ticks at months.
const TIME_STEPS: [i64; 14] = [
    1,
    5,
    15,
    MINUTE,
    5 * MINUTE,
    15 * MINUTE,
    HOUR,
    3 * HOUR,
    6 * HOUR,
    DAY,
    2 * DAY,
    4 * DAY,
    7 * DAY,
    14 * DAY,
];

/// The range of values that one direction of a chart covers, on a linear scale.
#[derive(Debug, Clone, Copy)]
pub struct Axis {
    pub low: f64,
    pub high: f64,
}

/// A labelled value on an axis.
pub struct Tick {
    pub value: f64,
    pub label: String,
}

/// An estimate to draw, with the ends of its confidence interval.
#[derive(Clone, Copy)]
pub struct Interval {
    pub low: f64,
    pub center: f64,
    pub high: f64,
}

/// A time as a value on a time axis, which counts seconds since 1970.
pub fn seconds(time: Timestamp) -> f64 {
    time.as_second() as f64
}

impl Axis {
    /// The shortest axis that holds the finite ones of `values`. It has a length even if they have none.
    pub fn over(values: impl IntoIterator<Item = f64>) -> Self {
        let mut low = f64::MAX;
        let mut high = f64::MIN;
        for value in values.into_iter().filter(|value| value.is_finite()) {
            low = low.min(value);
            high = high.max(value);
        }
        if low < high {
            Self { low, high }
        } else if low == high && low != 0.0 {
            let margin = SINGLE_VALUE_MARGIN * low.abs();
            Self { low: low - margin, high: high + margin }
        } else {
            Self { low: 0.0, high: 1.0 }
        }
    }

    /// An axis for measurements, with room above and below them. It goes below zero only if they do.
    pub fn padded(values: impl IntoIterator<Item = f64>) -> Self {
        let Self { low, high } = Self::over(values);
        let middle = low.midpoint(high);
        let reach = (PADDED_REACH * (high - low)).max(MIN_PADDED_REACH * high.abs());
        let bottom = middle - reach;
        Self { low: if low >= 0.0 { bottom.max(0.0) } else { bottom }, high: middle + reach }
    }

    /// The value of the attribute `data-range`, which lets `range.js` pick a time by dragging.
    pub fn ends(self) -> String {
        format!("{} {}", self.low, self.high)
    }

    pub fn contains(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// Where `value` lies, from 0 at the low end to 1 at the high end. Values beyond an end lie on it.
    pub fn fraction(self, value: f64) -> f64 {
        ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    /// About four round values: the multiples of 1, 2 or 5 times a power of ten.
    pub fn ticks(self) -> Vec<f64> {
        let min_step = (self.high - self.low) / f64::from(MAX_VALUE_STEPS);
        let power = 10_f64.powf(min_step.log10().floor());
        let round_steps = [power, 2.0 * power, 5.0 * power];
        let step = round_steps.into_iter().find(|step| *step >= min_step).unwrap_or(10.0 * power);
        let first_multiple = (self.low / step).ceil();
        // Adding zero turns -0 into 0, whose label has no sign.
        (0..=MAX_VALUE_STEPS)
            .map(|index| (first_multiple + f64::from(index)) * step + 0.0)
            .filter(|tick| *tick <= self.high)
            .collect()
    }

    /// Up to eight round times in UTC, for an axis of [`seconds`].
    pub fn time_ticks(self) -> Vec<Tick> {
        let first = self.low.ceil() as i64;
        let last = self.high as i64;
        let step = TIME_STEPS.into_iter().find(|step| (last - first) / step < MAX_TIME_TICKS);
        let (times, format) = match step {
            Some(step) => (multiples_of(step, first, last), time_format(step)),
            None => (month_starts(first, last), "%b %Y"),
        };
        let tick = |time: Timestamp| Tick { value: seconds(time), label: time.strftime(format).to_string() };
        times.into_iter().map(tick).collect()
    }
}

fn timestamp(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or_default()
}

/// The times from second `first` to second `last` that are multiples of `step`.
fn multiples_of(step: i64, first: i64, last: i64) -> Vec<Timestamp> {
    let first_multiple = first + (-first).rem_euclid(step);
    (first_multiple..=last).step_by(step as usize).map(timestamp).collect()
}

/// The starts of months from second `first` to second `last`, thinned out to fit on an axis.
fn month_starts(first: i64, last: i64) -> Vec<Timestamp> {
    let months_per_tick = (last - first) / (MAX_TIME_TICKS * 30 * DAY) + 1;
    let first_month = TimeZone::UTC.to_datetime(timestamp(first)).date().first_of_month();
    first_month
        .series(Span::new().months(months_per_tick))
        .filter_map(|date| Some(date.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp()))
        .skip_while(|time| *time < timestamp(first))
        .take_while(|time| *time <= timestamp(last))
        .collect()
}

/// The shortest format that tells apart ticks which are `step` seconds from each other.
fn time_format(step: i64) -> &'static str {
    if step >= DAY {
        "%b %-d"
    } else if step >= 3 * HOUR {
        "%a %H:%M"
    } else if step >= MINUTE {
        "%H:%M"
    } else {
        "%H:%M:%S"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_within_the_axis() {
        assert_eq!(Axis { low: 93.0, high: 131.0 }.ticks(), [100.0, 110.0, 120.0, 130.0]);
        let labels = |low, high| -> Vec<String> {
            Axis { low, high }.time_ticks().into_iter().map(|tick| tick.label).collect()
        };
        assert_eq!(labels(1_767_225_601.0, 1_767_240_000.0), ["01:00", "02:00", "03:00", "04:00"]);
        assert_eq!(
            labels(1_767_225_601.0, 1_778_000_000.0),
            ["Feb 2026", "Mar 2026", "Apr 2026", "May 2026"]
        );
    }

    #[test]
    fn any_values_get_a_place() {
        for values in [&[][..], &[0.0], &[-3.0], &[f64::NAN, 7.0], &[1e-300, 1e300]] {
            let axis = Axis::padded(values.iter().copied());
            assert!(axis.low < axis.high && !axis.ticks().is_empty(), "{values:?}");
        }
    }
}
