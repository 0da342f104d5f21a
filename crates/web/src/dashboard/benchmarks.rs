//! A grid of all benchmarks of one stream.

use std::collections::BTreeSet;

use axum::http::StatusCode;
use maud::{Markup, html};
use perftrail_bench::readable::{self, Packages};
use perftrail_service::Stream;
use perftrail_service::history::{Focus, Sparkline};
use perftrail_text::count;

use super::layout::Page;
use super::{Params, Visit, charts, parts, setup};
use crate::problem::Problem;

const TILES_A_PAGE: usize = 120;

pub fn page(visit: &Visit) -> Result<Page, Problem> {
    let streams = visit.service.streams(&visit.project)?;
    if streams.is_empty() {
        return Ok(Page::new("Benchmarks", setup::no_runs(visit)));
    }
    let stream = chosen_stream(visit, &streams)?;
    let timeline = visit.service.timeline(stream)?;
    let all = visit.service.series_keys(&timeline, |_, _| true)?;
    let (units, packages): (BTreeSet<_>, BTreeSet<_>) = all.iter().map(|key| (&*key.unit, &*key.pkg)).unzip();
    let (matches, [unit, pkg]) = (parts::matcher(visit), ["unit", "pkg"].map(|key| visit.params.get(key)));
    // Without a unit, each benchmark shows its first.
    let mut seen = std::collections::HashSet::new();
    let listed: Vec<_> = all
        .iter()
        .filter(|key| unit.is_none_or(|unit| *unit == *key.unit) && pkg.is_none_or(|pkg| *pkg == *key.pkg))
        .filter(|key| seen.insert((&key.pkg, &key.name)) && matches(&[&key.pkg, &key.name]))
        .collect();
    let (shown, pager) = parts::paged(visit, &listed, TILES_A_PAGE)?;
    let glances = visit
        .service
        .glances(&timeline, &Vec::from_iter(shown.iter().map(|&key| (key.clone(), Focus::Latest))))?;
    let short = Packages::of(packages.iter().copied());
    let fields = html! {
        (parts::search(visit, "Search"))
        (parts::select(visit, "pkg", "Package", "All", &packages))
        (parts::select(visit, "unit", "Unit", "Main", &units))
        @if streams.len() > 1 { (parts::choice(visit, "stream", "Branch and machine", stream_options(&streams))) }
    };
    let body = html! {
        div.title { h1 { "Benchmarks" } p.faint { (count(listed.len(), "benchmark")) " on " (parts::stream_name(&stream.key)) } }
        div.toolbar { (parts::filters(visit, &[], fields)) }
        @if visit.site.is_some() && streams.len() > 1 {
            nav.tabs.toolbar aria-label="Branch and machine" { @for (id, name) in stream_options(&streams) { (parts::tab(visit, "stream", &id, html! { (name) })) } }
        }
        div.grid {
            @for (key, glance) in shown.iter().zip(&glances) {
                a.tile.card href=[benchmark_link(visit, stream.id, &key.pkg, &key.name)] {
                    span.name { (parts::name(&key.name)) }
                    (glance_chart(glance, &key.unit, "quiet"))
                    span.faint { (parts::name(short.short(&key.pkg))) " " (parts::name(&key.unit)) }
                    span.figure { (glance.values.last().filter(|value| value.is_finite()).map_or("no result".to_owned(), |value| level(glance, *value, &key.unit))) }
                }
            }
        }
        (pager)
        @if listed.is_empty() { (parts::nothing_matches(visit, "benchmark", &["stream"])) }
    };
    Ok(Page::new("Benchmarks", body))
}

/// The one that the page names, else the first.
pub fn chosen_stream<'a>(visit: &Visit, streams: &'a [Stream]) -> Result<&'a Stream, Problem> {
    let id = visit.params.parsed::<u64>("stream")?;
    let missing = || {
        Problem::new(
            StatusCode::NOT_FOUND,
            "this project has no such branch and machine; open the list of benchmarks",
        )
    };
    streams.iter().find(|stream| id.is_none_or(|id| id == stream.id)).ok_or_else(missing)
}

pub fn stream_options<'a>(
    streams: impl IntoIterator<Item = &'a Stream>,
) -> impl Iterator<Item = (String, String)> {
    streams.into_iter().map(|stream| (stream.id.to_string(), parts::stream_name(&stream.key)))
}

pub fn benchmark_link(visit: &Visit, stream_id: u64, pkg: &str, name: &str) -> Option<String> {
    visit.link("benchmark", Params::of("name", name).with("pkg", pkg).with("stream", stream_id))
}

pub fn glance_chart(glance: &Sparkline, unit: &str, tone: &str) -> Markup {
    let mut levels =
        glance.values.iter().filter(|value| value.is_finite()).map(|value| level(glance, *value, unit));
    let first = levels.next().unwrap_or_default();
    let label = format!("History, from {first} to {}", levels.next_back().unwrap_or(first.clone()));
    charts::spark(&glance.values, glance.mark, tone, &label)
}

fn level(glance: &Sparkline, value: f64, unit: &str) -> String {
    if glance.are_ratios { readable::ratio(value) } else { readable::value(value, unit) }
}
