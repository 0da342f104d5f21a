//! Charts that fit in a row of a table.

use maud::{Markup, html};

use super::axis::{Axis, Interval};

/// The width and height of a sparkline's picture. A page has many, so coordinates have only two digits.
const SPARKLINE_SIDE: f64 = 99.0;

/// The position of the ratio 1, in a picture that is 100 wide.
const RATIO_ORIGIN: f64 = 50.0;
/// How far from there a halving or a doubling is drawn. The rest of the picture is room for the dot.
const RATIO_REACH: f64 = 47.0;
/// The scale is about linear for changes up to this size, and compresses larger ones.
const LINEAR_CHANGE: f64 = 0.03;
/// Smaller ratios count as this one, since zero has no logarithm.
const MIN_RATIO: f64 = 1e-9;

/// A line through the finite ones of `values`, with a dot of the class `mark_class` at the index `mark`.
pub fn sparkline(values: &[f64], mark: Option<usize>, mark_class: &str, label: &str) -> Markup {
    let y = Axis::padded(values.iter().copied());
    let x = Axis::over([0.0, values.len().max(2) as f64 - 1.0]);
    let position = |index: usize| {
        let value = values.get(index).filter(|value| value.is_finite())?;
        let left = SPARKLINE_SIDE * x.fraction(index as f64);
        let top = SPARKLINE_SIDE - SPARKLINE_SIDE * y.fraction(*value);
        Some(format!("{left:.0} {top:.0}"))
    };
    let positions: Vec<_> = (0..values.len()).filter_map(position).collect();
    let dot = match positions.as_slice() {
        [] => return html! {},
        // A line through one point would be invisible.
        [only] => Some(only.clone()),
        _ => mark.and_then(position),
    };
    html! {
        svg.spark viewBox="0 0 99 99" preserveAspectRatio="none" role="img" aria-label=(label) {
            path d={ "M" (positions.join(" ")) } {}
            @if let Some(dot) = dot { path class={ "dots " (mark_class) } d={ "M" (dot) "h0" } {} }
        }
    }
}

/// A ratio as a dot on its confidence interval, beside a line that stands for no change.
pub fn ratio_interval(ratio: Interval, class: &str, label: &str) -> Markup {
    html! {
        svg class={ "interval " (class) } viewBox="0 0 100 16" role="img" {
            title { (label) }
            path d="M50 0v16" {}
            path d={ "M" (ratio_position(ratio.low)) " 8H" (ratio_position(ratio.high)) } {}
            circle cx=(ratio_position(ratio.center)) cy="8" r="2.5" {}
        }
    }
}

/// All rows share one scale, from half to double. It is finest near 1, where most ratios are.
fn ratio_position(ratio: f64) -> f64 {
    let scaled = |ratio: f64| (ratio.max(MIN_RATIO).ln() / LINEAR_CHANGE).asinh();
    (RATIO_ORIGIN + RATIO_REACH * (scaled(ratio) / scaled(2.0)).clamp(-1.0, 1.0)).round()
}
