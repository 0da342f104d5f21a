//! The page `benchmarks`: a grid with a sparkline for each benchmark of one stream.

use std::collections::{BTreeSet, HashSet};

use maud::{Markup, html};
use perftrail_bench::SeriesKey;
use perftrail_bench::readable::Packages;
use perftrail_model::Stream;
use perftrail_service::{Focus, Sparkline};
use perftrail_text::count;

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::forms::{self, Field, Search};
use crate::dashboard::parts::listing::{self, ListedRow, Listing};
use crate::dashboard::parts::{history, instructions, navigation, text};
use crate::links::Params;
use crate::problem::Problem;

const TILES_PER_PAGE: usize = 120;

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    if context.service.history.stream(&context.project, None)?.is_none() {
        return Ok(Page::new("Benchmarks", instructions::no_runs(context)));
    }
    let stream = &history::selected_stream(context)?;
    let streams = history::streams_to_offer(context)?;
    let timeline = context.service.history.timeline(stream)?;
    let all_series = context.service.history.series_keys(&timeline)?;
    let matching = one_series_per_benchmark(context, &all_series);
    let page_size = if context.is_static_site() { matching.len().max(1) } else { TILES_PER_PAGE };
    let (shown, pager) = navigation::paginate(context, &matching, page_size)?;
    let requests: Vec<_> = shown.iter().map(|&key| (key.clone(), Focus::Latest)).collect();
    let sparklines = context.service.history.sparklines(&timeline, &requests)?;

    let package_names: BTreeSet<&str> = all_series.iter().map(|key| &*key.pkg).collect();
    let units: BTreeSet<&str> = all_series.iter().map(|key| &*key.unit).collect();
    let packages = Packages::of(package_names.iter().copied());
    let tiles = shown
        .iter()
        .zip(&sparklines)
        .map(|(key, sparkline)| tile(context, stream, key, sparkline, &packages));
    let content = if context.is_static_site() {
        let rows = tiles.zip(shown).map(|(tile, key)| ListedRow::new(tile, &[&key.pkg, &key.name]));
        let listing = Listing::new(rows);
        html! {
            div.toolbar { (other_streams(context)?) (listing::search_field()) }
            div #rows.grid { (listing.first_rows()) }
            (listing.footer())
        }
    } else {
        html! {
            div.toolbar { (filter_form(context, &package_names, &units, stream, &streams)) }
            div.grid { @for tile in tiles { (tile) } }
            (pager)
        }
    };
    let body = html! {
        div.title {
            h1 { "Benchmarks" }
            p.faint { (count(matching.len(), "benchmark")) " on " (text::stream_name(&stream.key)) }
        }
        (content)
        @if matching.is_empty() { (navigation::nothing_matches(context, "benchmark", &["stream"])) }
    };
    Ok(Page::new("Benchmarks", body).with_script_if(context.is_static_site(), listing::SCRIPT))
}

/// The series that match the filters. Unless a unit is selected, each benchmark shows its first one.
fn one_series_per_benchmark<'a>(context: &PageContext, all_series: &'a [SeriesKey]) -> Vec<&'a SeriesKey> {
    let search = Search::of(context);
    let unit = context.params.get("unit");
    let pkg = context.params.get("pkg");
    let mut seen = HashSet::new();
    all_series
        .iter()
        .filter(|key| unit.is_none_or(|unit| *unit == *key.unit) && pkg.is_none_or(|pkg| *pkg == *key.pkg))
        .filter(|key| seen.insert((&key.pkg, &key.name)))
        .filter(|key| search.matches(&[&key.pkg, &key.name]))
        .collect()
}

fn filter_form(
    context: &PageContext,
    packages: &BTreeSet<&str>,
    units: &BTreeSet<&str>,
    current: &Stream,
    streams: &[Stream],
) -> Markup {
    let fields = html! {
        (Field::new(context, "q", "Search").search())
        (Field::new(context, "pkg", "Package").choice("All", packages))
        (Field::new(context, "unit", "Unit").choice("Main", units))
        (history::stream_field(context, current.id, streams))
    };
    forms::filters(context, &[], fields)
}

/// A static site has no forms, so these links are its way to the other streams. Only its first page lists them.
fn other_streams(context: &PageContext) -> Result<Markup, Problem> {
    if context.params.get("stream").is_some() {
        let first_page = context.link("benchmarks", Params::default());
        return Ok(html! { a href=[first_page] { "Other branches and machines" } });
    }
    let streams = context.service.history.streams(&context.project)?;
    Ok(html! {
        @if streams.len() > 1 {
            nav.tabs aria-label="Branch and machine" {
                @for (id, name) in streams.iter().map(history::stream_option) {
                    (navigation::tab(context, "stream", &id, html! { (name) }))
                }
            }
        }
    })
}

fn tile(
    context: &PageContext,
    stream: &Stream,
    key: &SeriesKey,
    sparkline: &Sparkline,
    packages: &Packages,
) -> Markup {
    let latest = match sparkline.values.last() {
        Some(value) if value.is_finite() => history::sparkline_value(sparkline, *value, &key.unit),
        _ => "no result".to_owned(),
    };
    html! {
        a.tile.card href=[history::benchmark_link(context, stream.id, &key.pkg, &key.name)] {
            span.name { (text::name(&key.name)) }
            (history::sparkline_chart(sparkline, &key.unit, "quiet"))
            span.faint { (text::name(packages.short(&key.pkg))) " " (text::name(&key.unit)) }
            span.figure { (latest) }
        }
    }
}
