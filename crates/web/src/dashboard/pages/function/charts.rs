//! A function's charts. Those of its charged cost are made of columns that link to the examples behind them.

use std::ops::{Range, RangeInclusive};

use jiff::SignedDuration;
use maud::{Markup, html};
use perftrail_model::readable::amount;
use perftrail_model::{SeriesPoint, Sums, Trend};
use perftrail_profile::Unit;
use perftrail_service::FunctionOverview;
use perftrail_text::{count, grouped};

use super::examples::{Selection, scrolled_to_examples, without_selection};
use crate::dashboard::charts::{Axis, Plot, Tick, seconds};
use crate::dashboard::context::PageContext;
use crate::dashboard::parts::activity::release_rules;
use crate::dashboard::parts::profiles::{PERCENTILE_NAMES, percentile_values};
use crate::dashboard::parts::text;
use crate::links::Params;

const MAX_BARS: usize = 36;
/// The distribution has room for at least this many bars, so that a few do not become very wide.
const MIN_BAR_SLOTS: usize = 8;
const MAX_BAR_LABELS: usize = 4;
/// The chart is this many times as tall as its tallest bar.
const HEADROOM: f64 = 1.05;

/// A full-height strip of a chart, which lists the profiles behind it when it is clicked.
struct Column {
    x: Range<f64>,
    /// The parameters of the page that lists those profiles.
    params: Params,
    is_selected: bool,
    tooltip: String,
}

impl Column {
    fn render(self, context: &PageContext, plot: &Plot, content: Markup) -> Markup {
        let link = scrolled_to_examples(context.link("function", self.params));
        let width = plot.x.fraction(self.x.end) - plot.x.fraction(self.x.start);
        html! {
            a.column href=[link] aria-current=[self.is_selected.then_some("true")] {
                title { (self.tooltip) }
                rect x=(plot.left(self.x.start)) width=(format!("{:.2}%", 100.0 * width)) height="100%" {}
                (content)
            }
        }
    }
}

/// The percentiles of the function's cost per profile over time, with the releases marked.
pub fn over_time(context: &PageContext, overview: &FunctionOverview, selection: &Selection) -> Markup {
    let points = &overview.series.points;
    let step = overview.series.step_seconds as f64;
    let plot = Plot {
        x: Axis::over(points.iter().flat_map(|point| [seconds(point.time), seconds(point.time) + step])),
        y: Axis::padded(points.iter().map(|point| point.percentiles.p99 as f64).chain([0.0])),
    };
    // The median is drawn last, and so lies on top.
    let lines = html! {
        @for index in (0..PERCENTILE_NAMES.len()).rev() { (percentile_line(&plot, points, step, index)) }
    };
    html! {
        figure.card {
            figcaption {
                h2 { (text::name(&overview.sample_type.name)) " per profile" }
                span.legend {
                    @for (index, name) in PERCENTILE_NAMES.iter().enumerate() {
                        span class={ "key series-" (index) } { (name) }
                    }
                }
                span.faint { "click for examples, drag to zoom" }
            }
            div.plot data-range=(plot.x.ends()) data-address=[context.link("function", without_selection(&context.params))] { svg {
                (plot.axes(&plot.x.time_ticks(), |value| amount(value as i64, overview.sample_type.unit)))
                (plot.paths(lines))
                (plot.rules(release_rules(&overview.releases)))
                @for point in points {
                    (time_column(context, overview, point, selection).render(context, &plot, html! {}))
                }
            } }
        }
    }
}

/// The mean total per profile of a function that only calls others of the application.
pub fn total_over_time(overview: &FunctionOverview, trend: &Trend) -> Markup {
    let step = overview.series.step_seconds as f64;
    let mean =
        |(&start, sums): (&i64, &Sums)| (start as f64 + step / 2.0, sums.total as f64 / sums.profiles as f64);
    let points: Vec<_> = trend.iter().map(mean).collect();
    let plot = Plot {
        x: Axis::over(trend.keys().flat_map(|&start| [start as f64, start as f64 + step])),
        y: Axis::padded(points.iter().map(|(_, total)| *total).chain([0.0])),
    };
    html! {
        figure.card {
            figcaption {
                h2 { "Total " (text::name(&overview.sample_type.name)) " per profile" }
                span.faint { "all of it is charged to the functions that it calls; drag to zoom" }
            }
            div.plot data-range=(plot.x.ends()) { svg role="img" aria-label="The mean total over time" {
                (plot.axes(&plot.x.time_ticks(), |value| amount(value as i64, overview.sample_type.unit)))
                (plot.paths(plot.line("series-0", &points)))
                (plot.rules(release_rules(&overview.releases)))
            } }
        }
    }
}

/// The line of the percentile at `index`, through the middle of each step of time.
fn percentile_line(plot: &Plot, points: &[SeriesPoint], step: f64, index: usize) -> Markup {
    let mut vertices = Vec::with_capacity(points.len());
    for point in points {
        let value = percentile_values(&point.percentiles)[index];
        vertices.push((seconds(point.time) + step / 2.0, value as f64));
    }
    plot.line(&format!("series-{index}"), &vertices)
}

fn time_column(
    context: &PageContext,
    overview: &FunctionOverview,
    point: &SeriesPoint,
    selection: &Selection,
) -> Column {
    let step_seconds = overview.series.step_seconds;
    // `to` is inclusive, so it stops just short of the next step.
    let to = point.time + SignedDuration::from_secs(step_seconds) - SignedDuration::from_micros(1);
    let percentiles: Vec<_> = PERCENTILE_NAMES
        .into_iter()
        .zip(percentile_values(&point.percentiles))
        .map(|(name, value)| format!("{name} {}", amount(value, overview.sample_type.unit)))
        .collect();
    let profiles = count(point.percentiles.profiles as usize, "profile");
    Column {
        x: seconds(point.time)..seconds(point.time) + step_seconds as f64,
        params: without_selection(&context.params).with("from", point.time).with("to", to),
        is_selected: selection.from == Some(point.time),
        tooltip: format!("{}: {}; {profiles}", point.time.strftime("%Y-%m-%d %H:%M"), percentiles.join(", ")),
    }
}

/// A histogram of the function's cost per profile. Its x axis counts bars, whatever costs each one spans.
pub fn distribution(context: &PageContext, overview: &FunctionOverview, selection: &Selection) -> Markup {
    let unit = overview.sample_type.unit;
    let bars = overview.series.overall.histogram(MAX_BARS);
    let tallest = bars.iter().map(|(_, profiles)| *profiles).max().unwrap_or(0);
    let plot = Plot {
        x: Axis::over([0.0, bars.len().max(MIN_BAR_SLOTS) as f64]),
        y: Axis::over([0.0, HEADROOM * tallest as f64]),
    };
    let whole_number = |value: f64| if value.fract() == 0.0 { grouped(value as u64) } else { String::new() };
    let column = |slot: f64, costs: &RangeInclusive<i64>, profiles: u64| {
        let min = *costs.start();
        let max = *costs.end();
        let profiles = count(profiles as usize, "profile");
        Column {
            x: slot..slot + 1.0,
            params: without_selection(&context.params).with("min", min).with("max", max),
            is_selected: selection.query.min == Some(min),
            tooltip: format!("{} to {}: {profiles}", amount(min, unit), amount(max, unit)),
        }
    };
    html! {
        figure.card #distribution {
            figcaption { h2 { "Distribution" } span.faint { "profiles; click a bar to list them" } }
            div.plot { svg {
                (plot.axes(&bar_ticks(&bars, unit), whole_number))
                @for (index, (costs, profiles)) in bars.iter().enumerate() {
                    @if *profiles > 0 {
                        @let slot = index as f64;
                        (column(slot, costs, *profiles).render(context, &plot, plot.bar(slot..slot + 1.0, *profiles as f64)))
                    }
                }
            } }
        }
    }
}

/// Labels a few evenly spaced bars with the middle of the costs that they span.
fn bar_ticks(bars: &[(RangeInclusive<i64>, u64)], unit: Unit) -> Vec<Tick> {
    // Starting a little way in keeps the first label clear of the y axis.
    let first = bars.len() / 12;
    let spacing = bars.len().div_ceil(MAX_BAR_LABELS).max(2);
    let mut ticks = Vec::new();
    for (index, (costs, _)) in bars.iter().enumerate().skip(first).step_by(spacing) {
        let middle = costs.start().midpoint(*costs.end());
        ticks.push(Tick { value: index as f64 + 0.5, label: amount(middle, unit) });
    }
    ticks
}
