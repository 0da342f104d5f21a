//! A benchmark's charts: one for each unit, with a line for each stream, all over the same span of time.

use indexmap::{IndexMap, IndexSet};
use maud::{Markup, html};
use perftrail_bench::readable;
use perftrail_model::{Change, HistoryPoint, HistorySeries};
use perftrail_text::excerpt;

use super::history::BenchmarkHistory;
use super::tooltips::{TooltipCommit, TooltipData, TooltipPoint};
use crate::dashboard::charts::{Axis, Interval, Plot, Rule, seconds};
use crate::dashboard::context::PageContext;
use crate::dashboard::parts::text;
use crate::links::Params;

/// The y axis follows an interval only this far from its center, as a share of that.
///
/// Otherwise one wild interval would flatten the whole line.
const MAX_INTERVAL_REACH: f64 = 0.1;
const MAX_MARKED_TAGS: usize = 20;
const MAX_TAG_CHARS: usize = 24;

/// What the y axes show.
#[derive(Clone, Copy)]
pub enum Scale {
    /// The measured values.
    Absolute,
    /// Each value over that of the baseline which was measured with it.
    Ratio,
}

impl Scale {
    fn interval(self, point: &HistoryPoint) -> Option<Interval> {
        match self {
            Self::Absolute => point.value.map(|value| Interval {
                low: value.low.unwrap_or(value.median),
                center: value.median,
                high: value.high.unwrap_or(value.median),
            }),
            Self::Ratio => {
                point.ratio.map(|ratio| Interval { low: ratio.low, center: ratio.center, high: ratio.high })
            }
        }
    }

    fn other(self) -> Self {
        match self {
            Self::Absolute => Self::Ratio,
            Self::Ratio => Self::Absolute,
        }
    }

    fn format(self, value: f64, unit: &str) -> String {
        match self {
            Self::Absolute => readable::value(value, unit),
            Self::Ratio => readable::ratio(value),
        }
    }
}

/// One stream's series in one chart.
struct Line<'a> {
    /// The stream's position in [`BenchmarkHistory::streams`], which also picks the line's style.
    stream_index: usize,
    series: &'a HistorySeries,
    /// The points that have a value on the chart's scale, each with that value.
    points: Vec<(&'a HistoryPoint, Interval)>,
}

/// Draws the chart of each unit that has points, and collects the data of their tooltips. A unit with points
/// that `scale` cannot show gets a second chart.
pub fn draw(context: &PageContext, history: &BenchmarkHistory, scale: Scale) -> (Vec<Markup>, TooltipData) {
    let mut drawer = ChartDrawer {
        context,
        history,
        time_axis: Axis::over(history.points().map(|point| seconds(point.commit_time))),
        commits: IndexMap::new(),
        tooltips: Vec::new(),
    };
    let all_series = history.streams.iter().flat_map(|stream| &stream.series);
    let units: IndexSet<&str> =
        all_series.filter(|series| !series.points.is_empty()).map(|series| &*series.unit).collect();
    let mut charts = Vec::new();
    for unit in units {
        let of_unit = history.streams.iter().flat_map(|stream| &stream.series).filter(|it| *it.unit == *unit);
        let points: Vec<_> = of_unit.flat_map(|series| &series.points).collect();
        let is_on_scale = |point: &&HistoryPoint| scale.interval(point).is_some();
        if points.iter().any(is_on_scale) {
            charts.push(drawer.chart(unit, scale));
        }
        // A recorded point has only a value, and an imported one may have only a ratio.
        if !points.iter().all(is_on_scale) {
            charts.push(drawer.chart(unit, scale.other()));
        }
    }
    (charts, drawer.into_tooltip_data())
}

/// The state that the charts of one page share while they are drawn.
struct ChartDrawer<'a> {
    context: &'a PageContext<'a>,
    history: &'a BenchmarkHistory,
    time_axis: Axis,
    /// A point of each commit that was drawn, by its stream's position and its commit.
    commits: IndexMap<(usize, &'a str), &'a HistoryPoint>,
    /// The tooltips of each chart so far. A unit that is zero throughout has no plot, and no entry here.
    tooltips: Vec<Vec<TooltipPoint>>,
}

impl<'a> ChartDrawer<'a> {
    fn chart(&mut self, unit: &str, scale: Scale) -> Markup {
        let lines = self.lines(unit, scale);
        if is_zero_throughout(&lines) {
            return html! { figure.card.flat { figcaption { h2 { (unit) } span.faint { "0 throughout" } } } };
        }
        let plot = Plot { x: self.time_axis, y: value_axis(&lines) };
        self.add_tooltips(&plot, &lines, unit, scale);

        let format = |value: f64| scale.format(value, unit);
        let latest = lines.first().and_then(|line| line.points.last());
        let main_line = lines.first().filter(|line| line.stream_index == 0);
        // The page's own stream is drawn last, and so lies on top.
        let paths = html! { @for line in lines.iter().rev() { (band_and_line(&plot, line)) } };
        // A static site has no other range to go to.
        let range = (!self.context.is_static_site()).then(|| plot.x.ends());
        let description = format!("{unit} over time; the arrow keys read its points");
        html! {
            figure.card {
                figcaption {
                    h2 { (unit) }
                    @if let Scale::Ratio = scale { span { "against the baseline" } }
                    @if let Some((_, value)) = latest { span.faint { "latest " (format(value.center)) } }
                }
                div.plot.history tabindex="0" role="group" aria-label=(description) data-range=[range] {
                    svg {
                        (plot.axes(&plot.x.time_ticks(), format))
                        (plot.paths(paths))
                        @if let Some(line) = main_line { (plot.rules(self.rules(line.series))) }
                    }
                }
            }
        }
    }

    /// A line for each stream that has `unit`.
    fn lines(&self, unit: &str, scale: Scale) -> Vec<Line<'a>> {
        let mut lines = Vec::new();
        for (stream_index, stream) in self.history.streams.iter().enumerate() {
            let Some(series) = stream.series.iter().find(|series| &*series.unit == unit) else { continue };
            let points = series.points.iter().filter_map(|point| Some((point, scale.interval(point)?)));
            lines.push(Line { stream_index, series, points: points.collect() });
        }
        lines
    }

    fn add_tooltips(&mut self, plot: &Plot, lines: &[Line<'a>], unit: &str, scale: Scale) {
        let format = |value: f64| scale.format(value, unit);
        let mut tooltips = Vec::new();
        for line in lines {
            for &(point, Interval { low, center, high }) in &line.points {
                let (x, y) = plot.position((seconds(point.commit_time), center));
                let (commit_index, _) = self.commits.insert_full((line.stream_index, &point.commit), point);
                let mut text = if low < high {
                    format!("{} ({} to {})", format(center), format(low), format(high))
                } else {
                    format(center)
                };
                if point.disturbed {
                    text += ", on a disturbed machine";
                }
                tooltips.push(TooltipPoint { x, y, stream_index: line.stream_index, commit_index, text });
            }
        }
        // The arrow keys step through the points in this order.
        tooltips.sort_by_key(|tooltip| tooltip.x);
        self.tooltips.push(tooltips);
    }

    /// Marks where the series changed, where its fixed baseline was replaced, and the commits that have tags.
    fn rules(&self, series: &HistorySeries) -> Vec<Rule> {
        let changes = self.history.changes.iter();
        let mut rules: Vec<_> = changes.filter_map(|change| self.change_rule(change, series)).collect();
        let quiet = |point: &HistoryPoint, label| Rule {
            x: seconds(point.commit_time),
            class: "quiet",
            label,
            link: None,
        };
        let moves = series.points.iter().filter(|point| point.baseline_moved);
        rules.extend(moves.map(|point| quiet(point, "new baseline".to_owned())));
        let tagged = series.points.iter().rev().filter_map(|point| {
            let tag = self.history.streams[0].commits.get(&point.commit)?.tags.first()?;
            Some(quiet(point, excerpt(tag, MAX_TAG_CHARS)))
        });
        rules.extend(tagged.take(MAX_MARKED_TAGS));
        rules
    }

    /// There is no rule if the change did not move this series.
    fn change_rule(&self, change: &Change, series: &HistorySeries) -> Option<Rule> {
        let point = series.points.iter().find(|point| Some(&point.commit) == change.commit.as_ref());
        let x = seconds(point.map_or(change.commit_time, |point| point.commit_time));
        let changed = change.series.iter().find(|changed| {
            changed.pkg == series.pkg && changed.name == series.name && changed.unit == series.unit
        })?;
        let size = changed.ratio.map_or(changed.verdict.to_string(), readable::ratio);
        Some(Rule {
            x,
            class: text::verdict_class(changed.verdict),
            label: format!("#{} {size}", change.id),
            link: self.context.link("change", Params::of("id", change.id)),
        })
    }

    fn into_tooltip_data(self) -> TooltipData {
        let mut sources = Vec::new();
        for drawn in &self.history.streams {
            sources.push((text::stream_name(&drawn.stream.key), drawn.repository_url.clone()));
        }
        let commit = |((stream_index, name), point): ((usize, &str), &HistoryPoint)| TooltipCommit {
            commit: name.to_owned(),
            second: point.commit_time.as_second(),
            run_link: point.run_ids.last().and_then(|id| self.context.link("compare", Params::of("run", id))),
            details: self.history.streams[stream_index].commits.get(name).cloned().unwrap_or_default(),
        };
        TooltipData {
            sources,
            commits: self.commits.into_iter().map(commit).collect(),
            charts: self.tooltips,
        }
    }
}

/// This is common for allocations, and a line of text says it better than a chart.
fn is_zero_throughout(lines: &[Line]) -> bool {
    let mut points = lines.iter().flat_map(|line| &line.series.points);
    points.all(|point| point.value.is_some_and(|value| value.median == 0.0))
}

fn value_axis(lines: &[Line]) -> Axis {
    let limited_ends = |Interval { low, center, high }: Interval| {
        let reach = MAX_INTERVAL_REACH * center.abs();
        [low.max(center - reach), high.min(center + reach)]
    };
    let points = lines.iter().flat_map(|line| &line.points);
    Axis::padded(points.flat_map(|(_, interval)| limited_ends(*interval)))
}

fn band_and_line(plot: &Plot, line: &Line) -> Markup {
    let class = format!("series-{}", line.stream_index);
    let intervals: Vec<_> =
        line.points.iter().map(|(point, interval)| (seconds(point.commit_time), *interval)).collect();
    let centers: Vec<_> = intervals.iter().map(|(x, interval)| (*x, interval.center)).collect();
    html! { (plot.band(&class, &intervals)) (plot.line(&class, &centers)) }
}
