//! Charts that fit in a row of a table.

use maud::{Markup, html};

use super::Axis;

/// A line through the finite ones of `values`, with a dot at `mark`.
pub fn spark(values: &[f64], mark: Option<usize>, tone: &str, label: &str) -> Markup {
    let y = Axis::for_levels(values.iter().copied());
    let x = Axis::over([0.0, values.len().max(2) as f64 - 1.0]);
    let place = |index: usize| {
        let value = values.get(index).filter(|value| value.is_finite())?;
        Some(format!("{:.0} {:.0}", 99.0 * x.share(index as f64), 99.0 - 99.0 * y.share(*value)))
    };
    let places: Vec<_> = (0..values.len()).filter_map(place).collect();
    let dot = mark.and_then(place).or(places.first().filter(|_| places.len() == 1).cloned());
    html! {
        @if !places.is_empty() {
            svg.spark viewBox="0 0 99 99" preserveAspectRatio="none" role="img" aria-label=(label) {
                path d={ "M" (places.join(" ")) } {}
                @if let Some(dot) = dot { path class={ "dots " (tone) } d={ "M" (dot) "h0" } {} }
            }
        }
    }
}

/// A ratio and its interval, from half to double on one scale for all rows, which is finest near 1.
pub fn interval([low, center, high]: [f64; 3], tone: &str, label: &str) -> Markup {
    let stretched = |ratio: f64| (ratio.max(1e-9).ln() / 0.03).asinh();
    let [low, center, high] = [low, center, high]
        .map(|ratio| (50.0 + 47.0 * (stretched(ratio) / stretched(2.0)).clamp(-1.0, 1.0)).round());
    html! {
        svg class={ "interval " (tone) } viewBox="0 0 100 16" role="img" {
            title { (label) }
            path d="M50 0v16" {}
            path d={ "M" (low) " 8H" (high) } {}
            circle cx=(center) cy="8" r="2.5" {}
        }
    }
}
