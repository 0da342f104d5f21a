//! One benchmark over time, a chart for each of its units.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use jiff::Timestamp;
use maud::{Markup, html};
use perftrail_bench::readable;
use perftrail_service::Stream;
use perftrail_service::history::{Change, ChangeFilter, HistoryPoint, HistoryQuery, HistorySeries};
use perftrail_text::grouped;
use serde::Serialize;

use super::benchmarks::{chosen_stream, stream_options};
use super::charts::{Axis, Plot};
use super::layout::Page;
use super::{Params, Visit, parts};
use crate::problem::Problem;

/// Over all charts of a page, which keeps it quick to load.
const MAX_POINTS: usize = 2400;
const MAX_OVERLAYS: usize = 3;

/// One stream's series of the benchmark.
struct Source<'a> {
    stream: &'a Stream,
    repository_url: Option<String>,
    series: Vec<HistorySeries>,
}

/// A point's x and y, source, commit and value.
type Tip = (u16, u16, usize, usize, String);

/// What the script needs for tooltips and zooming.
#[derive(Default, Serialize)]
struct Tips {
    sources: Vec<(String, Option<String>)>,
    /// The commit, its second, and the page of its latest run.
    commits: Vec<(String, i64, Option<String>)>,

    charts: Vec<Vec<Tip>>,
    seconds: (f64, f64),
}

pub fn page(visit: &Visit) -> Result<Page, Problem> {
    let streams = visit.service.streams(&visit.project)?;
    let stream = chosen_stream(visit, &streams)?;
    let (name, pkg): (String, _) =
        (visit.params.required("name")?, visit.params.text("pkg").unwrap_or_default());
    let overlaid: BTreeSet<u64> = ["with", "add"]
        .into_iter()
        .filter_map(|key| visit.params.get(key))
        .flat_map(|ids| ids.split(','))
        .filter_map(|id| id.parse().ok())
        .collect();
    let (overlays, others): (Vec<_>, Vec<_>) =
        streams.iter().filter(|other| other.id != stream.id).partition(|other| overlaid.contains(&other.id));
    let query =
        HistoryQuery { name: name.clone(), pkg: Some(pkg.clone()), exact: true, ..HistoryQuery::default() };
    let mut sources = Vec::new();
    for stream in [stream].into_iter().chain(overlays.into_iter().take(MAX_OVERLAYS)) {
        let timeline = visit.service.timeline(stream)?;
        let series = visit.service.history_on(&stream.key, &timeline, &query)?;
        sources.push(Source { stream, repository_url: timeline.repository_url().map(str::to_owned), series });
    }
    let times = |sources: &[Source]| Vec::from_iter(points(sources).map(|point| point.commit_time));
    let whole = times(&sources);
    let is_cut = narrow(&mut sources, visit.params.time("since")?, visit.params.time("until")?);
    let has_both = points(&sources).any(|point| point.value.is_some())
        && points(&sources).any(|point| point.ratio.is_some());
    let by_ratio = if has_both {
        visit.params.get("values") == Some("ratio")
    } else {
        points(&sources).all(|point| point.value.is_none())
    };

    let mut changes = visit
        .service
        .found_changes(&visit.project, &ChangeFilter { all: true, ..ChangeFilter::default() })?;
    changes.retain(|change| change.stream_id == stream.id);
    let x = Axis::over(times(&sources).into_iter().map(seconds));
    let mut drawing = Drawing {
        visit,
        sources: &sources,
        changes: &changes,
        x,
        by_ratio,
        commits: IndexMap::new(),
        tips: Tips::default(),
    };
    let units: indexmap::IndexSet<_> = sources
        .iter()
        .flat_map(|source| &source.series)
        .filter(|series| !series.points.is_empty())
        .map(|series| &*series.unit)
        .collect();
    let charts: Vec<_> = units.into_iter().map(|unit| drawing.chart(unit)).collect();

    let ids = |left_out: Option<u64>| {
        Vec::from_iter(
            sources[1..]
                .iter()
                .map(|source| source.stream.id)
                .filter(|id| Some(*id) != left_out)
                .map(|id| id.to_string()),
        )
        .join(",")
    };
    let with = |left_out| visit.link("benchmark", visit.params.without(&["add"]).with("with", ids(left_out)));
    let fields = html! {
        (parts::time_fields(visit))
        @if sources.len() > 1 { input type="hidden" name="with" value=(ids(None)); }
        @if !others.is_empty() && sources.len() <= MAX_OVERLAYS {
            (parts::choice(visit, "add", "Overlay", [(String::new(), "Another branch or machine".to_owned())].into_iter().chain(stream_options(others))))
        }
    };
    let everything = visit.link("benchmark", visit.params.without(&["since", "until"]));
    let body = html! {
        div.title { h1 { (name) } p.faint { (pkg) } }
        div.toolbar {
            @if has_both && visit.site.is_none() {
                nav.tabs aria-label="Values" { (parts::tab(visit, "values", "", html! { "Absolute" })) (parts::tab(visit, "values", "ratio", html! { "Against the baseline" })) }
            }
            (parts::filters(visit, &["name", "pkg", "stream", "values"], fields))
        }
        p.legend {
            @for (index, source) in sources.iter().enumerate() {
                span class={ "key series-" (index) } {
                    (parts::stream_name(&source.stream.key))
                    @if source.series.is_empty() { " (has no such benchmark)" }
                    @if index > 0 { " " a href=[with(Some(source.stream.id))] { "Remove" } }
                }
            }
            @if !charts.is_empty() { span.faint { "The band is the 95% interval. " @if visit.site.is_none() { "Drag to zoom. " } "Click a point for its links." } }
            @if visit.params.get("since").or(visit.params.get("until")).is_some() { a href=[&everything] { "Show all times" } }
        }
        @if is_cut { p.notice { "Only the latest " (grouped(MAX_POINTS as u64)) " points are drawn. Set Until for earlier ones." } }
        @for chart in &charts { (chart) }
        @if charts.is_empty() {
            section.empty {
                @if let Some((first, last)) = whole.iter().min().zip(whole.iter().max()) {
                    h2 { "No points in this time" }
                    p { "There are some " a href=[&everything] { "from " (parts::day(*first)) " to " (parts::day(*last)) } "." }
                } @else {
                    h2 { "This benchmark has no points here" }
                    p { a href=[visit.link("benchmarks", Params::of("stream", stream.id))] { "See those that have" } }
                }
            }
        }
        (parts::script_data(&drawing.finish()))
    };
    Ok(Page::new(parts::name(&name), body).with_script("history.js"))
}

fn points<'a>(sources: &'a [Source]) -> impl Iterator<Item = &'a HistoryPoint> {
    sources.iter().flat_map(|source| &source.series).flat_map(|series| &series.points)
}

fn seconds(time: Timestamp) -> f64 {
    time.as_second() as f64
}

/// Keeps the latest points within the times; tells whether others within them had to go.
fn narrow(sources: &mut [Source], since: Option<Timestamp>, until: Option<Timestamp>) -> bool {
    let wanted = since.unwrap_or(Timestamp::MIN)..=until.unwrap_or(Timestamp::MAX);
    let mut times: Vec<_> =
        points(sources).map(|point| point.commit_time).filter(|time| wanted.contains(time)).collect();
    times.sort_unstable();
    let first = times.get(times.len().saturating_sub(MAX_POINTS)).copied().unwrap_or(Timestamp::MAX);
    for series in sources.iter_mut().flat_map(|source| &mut source.series) {
        series.points.retain(|point| (first..=*wanted.end()).contains(&point.commit_time));
    }
    times.len() > MAX_POINTS
}

struct Drawing<'a> {
    visit: &'a Visit<'a>,
    sources: &'a [Source<'a>],
    changes: &'a [Change],
    x: Axis,
    by_ratio: bool,
    /// By source and commit.
    commits: IndexMap<(usize, &'a str), &'a HistoryPoint>,
    tips: Tips,
}

impl<'a> Drawing<'a> {
    fn chart(&mut self, unit: &str) -> Markup {
        let by_ratio = self.by_ratio;
        let levels = move |point: &HistoryPoint| match by_ratio {
            true => point.ratio.map(|ratio| [ratio.low, ratio.center, ratio.high]),
            false => point.value.map(|value| {
                [value.low.unwrap_or(value.median), value.median, value.high.unwrap_or(value.median)]
            }),
        };
        let label = |value: f64| if by_ratio { readable::ratio(value) } else { readable::value(value, unit) };
        let of_unit = |(index, source): (usize, &'a Source)| {
            Some((index, source.series.iter().find(|series| &*series.unit == unit)?))
        };
        let series: Vec<_> = self.sources.iter().enumerate().filter_map(of_unit).collect();
        let drawn = |series: &'a HistorySeries| {
            series.points.iter().filter_map(move |point| Some((point, levels(point)?)))
        };
        let mut values = series
            .iter()
            .flat_map(|(_, series)| &series.points)
            .map(|point| point.value.map(|value| value.median));
        if values.all(|value| value == Some(0.0)) {
            return html! { figure.card.flat { figcaption { h2 { (unit) } span.faint { "0 throughout" } } } };
        }
        // One wild interval must not flatten the line.
        let reach =
            series.iter().flat_map(|(_, series)| drawn(series)).flat_map(|(_, [low, level, high])| {
                [low.max(level - 0.1 * level.abs()), high.min(level + 0.1 * level.abs())]
            });
        let plot = Plot { x: self.x, y: Axis::for_levels(reach) };
        let mut tips = Vec::new();
        for (index, series) in &series {
            for (point, [low, level, high]) in drawn(series) {
                let (x, y) = plot.place((seconds(point.commit_time), level));
                let text = if low < high {
                    format!("{} ({} to {})", label(level), label(low), label(high))
                } else {
                    label(level)
                };
                tips.push((x, y, *index, self.commits.insert_full((*index, &point.commit), point).0, text));
            }
        }
        tips.sort_by_key(|tip| tip.0);
        self.tips.charts.push(tips);
        let paths = html! {
            @for (index, series) in series.iter().rev() {
                @let class = format!("series-{index}");
                (plot.band(&class, &Vec::from_iter(drawn(series).map(|(point, [low, _, high])| (seconds(point.commit_time), low, high)))))
                (plot.line(&class, &Vec::from_iter(drawn(series).map(|(point, [_, level, _])| (seconds(point.commit_time), level)))))
            }
        };
        let latest = series
            .first()
            .and_then(|(_, series)| drawn(series).next_back())
            .map(|(_, [_, level, _])| label(level));
        html! {
            figure.card {
                figcaption { h2 { (unit) } @if let Some(latest) = latest { span.faint { "latest " (latest) } } }
                div.plot.history tabindex="0" role="group" aria-label={ (unit) " over time; the arrow keys read its points" } {
                    svg {
                        (plot.axes(&plot.x.time_ticks(), label))
                        (plot.paths(paths))
                        @if let Some((0, own)) = series.first() { (plot.rules(self.rules(own))) }
                    }
                }
            }
        }
    }

    fn rules(&self, own: &HistorySeries) -> Vec<(f64, &'static str, String, Option<String>)> {
        let moves = own.points.iter().filter(|point| point.baseline_moved);
        let mut rules: Vec<_> = moves
            .map(|point| (seconds(point.commit_time), "quiet", "new baseline".to_owned(), None))
            .collect();
        for change in self
            .changes
            .iter()
            .filter(|change| (self.x.low..=self.x.high).contains(&seconds(change.commit_time)))
        {
            if let Some(series) = change
                .series
                .iter()
                .find(|series| (&series.pkg, &series.name, &series.unit) == (&own.pkg, &own.name, &own.unit))
            {
                let label = format!(
                    "#{} {}",
                    change.id,
                    series.ratio.map_or(series.verdict.to_string(), readable::ratio)
                );
                rules.push((
                    seconds(change.commit_time),
                    parts::tone(series.verdict),
                    label,
                    self.visit.link("change", Params::of("id", change.id)),
                ));
            }
        }
        rules
    }

    fn finish(self) -> Tips {
        let run_page =
            |point: &HistoryPoint| self.visit.link("compare", Params::of("run", point.run_ids.last()?));
        Tips {
            sources: self
                .sources
                .iter()
                .map(|source| (parts::stream_name(&source.stream.key), source.repository_url.clone()))
                .collect(),
            commits: self
                .commits
                .values()
                .map(|point| (point.commit.clone(), point.commit_time.as_second(), run_page(point)))
                .collect(),
            seconds: (self.x.low, self.x.high),
            ..self.tips
        }
    }
}
