//! The chart of when profiles were taken, on which a time range is picked.

use maud::{Markup, html};
use perftrail_model::Release;
use perftrail_service::ActivitySeries;
use perftrail_text::{excerpt, grouped};

use crate::dashboard::charts::{Axis, Plot, Rule, seconds};
use crate::dashboard::view::TimeRange;

const MAX_MARKED_RELEASES: usize = 40;
const MAX_RELEASE_CHARS: usize = 24;
/// The chart is this many times as tall as its tallest bar.
const HEADROOM: f64 = 1.1;

/// How a drag on the chart changes the page.
#[derive(Default)]
pub struct Picker<'a> {
    /// The start of the keys of the parameters `since` and `until`.
    pub prefix: &'a str,
    /// The address that gets those parameters, if it is not the page's own.
    pub address: Option<String>,
    /// The bars outside this time are faint.
    pub selected: TimeRange,
}

/// The chart with a caption, for a page that has one time range.
pub fn card(activity: &ActivitySeries) -> Markup {
    html! {
        figure #activity.card {
            figcaption { h2 { "Profiles" } span.faint { "drag to pick a time" } }
            (chart(activity, &Picker::default()))
        }
    }
}

pub fn chart(activity: &ActivitySeries, picker: &Picker) -> Markup {
    let step = activity.step_seconds as f64;
    let tallest = activity.steps.values().map(|step| step.profiles).max().unwrap_or(0);
    let plot = Plot {
        x: Axis::over(activity.steps.keys().flat_map(|start| [*start as f64, *start as f64 + step])),
        y: Axis::over([0.0, HEADROOM * tallest as f64]),
    };
    let TimeRange { since, until } = picker.selected;
    let is_selected = |start: f64| {
        since.is_none_or(|since| seconds(since) < start + step)
            && until.is_none_or(|until| start <= seconds(until))
    };
    let only_the_top = |value: f64| {
        let is_top = plot.y.ticks().into_iter().rfind(|tick| tick.fract() == 0.0) == Some(value);
        if is_top { grouped(value as u64) } else { String::new() }
    };
    html! {
        div.plot.low data-range=(plot.x.ends()) data-prefix=(picker.prefix) data-address=[&picker.address] {
            svg role="img" aria-label="The number of profiles over time" {
                (plot.axes(&plot.x.time_ticks(), only_the_top))
                @for (&start, of_step) in &activity.steps {
                    @let start = start as f64;
                    g.unselected[!is_selected(start)] { (plot.bar(start..start + step, of_step.profiles as f64)) }
                }
                (plot.rules(release_rules(&activity.releases)))
            }
        }
    }
}

/// A rule at the first profile of each of the latest releases.
pub fn release_rules(releases: &[Release]) -> Vec<Rule> {
    let rules = releases.iter().rev().filter_map(|release| {
        let label = excerpt(release.name.as_ref()?, MAX_RELEASE_CHARS);
        Some(Rule { x: seconds(release.first), class: "quiet", label, link: None })
    });
    rules.take(MAX_MARKED_RELEASES).collect()
}
