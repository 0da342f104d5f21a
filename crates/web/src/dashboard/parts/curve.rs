//! A change in production as a chart: the step in a function's cost, or the growth of a leak.

use maud::{Markup, html};
use perftrail_model::readable::amount;
use perftrail_model::{Curve, ProductionStep};
use perftrail_profile::Unit;

use super::text;
use crate::dashboard::charts::{self, Axis, Plot, Rule, seconds};

/// The small chart on the change's card.
pub fn tile(step: &ProductionStep, link: &Option<String>) -> Markup {
    let Some(curve) = &step.curve else { return html! {} };
    let values: Vec<_> = curve.points.iter().map(|point| point.value).collect();
    let mark = curve.points.iter().position(|point| point.second + step.step_seconds > step.time.as_second());
    let [first, last] = [values.first(), values.last()].map(|value| formatted(step, *value.unwrap_or(&0.0)));
    html! {
        a.tile.whole href=[link] {
            span.name { (measure(step, curve)) }
            (charts::sparkline(&values, mark, "bad", &format!("History, from {first} to {last}")))
            span.faint { (first) }
            span.figure.bad { (last) }
        }
    }
}

/// The full chart. `function_link` leads to the function's values up to now.
pub fn chart(step: &ProductionStep, function_link: Option<String>) -> Markup {
    let Some(curve) = &step.curve else { return html! {} };
    let points: Vec<_> = curve.points.iter().map(|point| (point.second as f64, point.value)).collect();
    let plot = Plot {
        x: Axis::over(points.iter().map(|(x, _)| *x)),
        y: Axis::padded(points.iter().map(|(_, y)| *y).chain([0.0])),
    };
    let title = if step.rate.is_some() { "Growth of" } else { "Cost in" };
    let label = match (&step.release, step.rate.is_some() || step.previous_release.is_some()) {
        (Some(release), true) => text::name(release),
        _ => "the step".to_owned(),
    };
    html! {
        figure #curve.card {
            figcaption {
                h2 { (title) " " (measure(step, curve)) }
                @if function_link.is_some() { a href=[function_link] { "See it up to now, with examples" } }
            }
            div.plot { svg role="img" aria-label="The function's values around the change" {
                (plot.axes(&plot.x.time_ticks(), |value| formatted(step, value)))
                (plot.paths(html! { (plot.area("series-0", &points)) (plot.line("series-0", &points)) }))
                (plot.rules(vec![Rule { x: seconds(step.time), class: "bad", label, link: None }]))
            } }
        }
    }
}

fn measure(step: &ProductionStep, curve: &Curve) -> String {
    let per = match (step.rate, curve.is_per_second) {
        (Some(_), _) => "",
        (None, true) => " per second",
        (None, false) => " per profile",
    };
    format!("{}{per}", text::name(&step.sample_type))
}

fn formatted(step: &ProductionStep, value: f64) -> String {
    match step.unit.unwrap_or(Unit::Ns) {
        Unit::Objects | Unit::Samples => perftrail_bench::readable::value(value, ""),
        unit => amount(value.round() as i64, unit),
    }
}
