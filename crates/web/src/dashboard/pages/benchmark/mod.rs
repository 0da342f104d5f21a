//! The page `benchmark`: one benchmark over time, with a chart for each of its units.

mod charts;
mod history;
mod tooltips;

use maud::{Markup, html};
use perftrail_text::grouped;

use self::charts::Scale;
use self::history::{BenchmarkHistory, MAX_OVERLAYS, MAX_POINTS};
use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::forms::Field;
use crate::dashboard::parts::history::{stream_field, stream_option};
use crate::dashboard::parts::{forms, navigation, text};
use crate::links::Params;
use crate::problem::Problem;

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let history = BenchmarkHistory::load(context)?;

    // Recorded runs have only values, and imported ones may have only ratios.
    let has_values = history.points().any(|point| point.value.is_some());
    let has_ratios = history.points().any(|point| point.ratio.is_some());
    let wants_ratios = context.params.get("values") == Some("ratio");
    let scale = if !has_values || (has_ratios && wants_ratios) { Scale::Ratio } else { Scale::Absolute };
    let (charts, tooltips) = charts::draw(context, &history, scale);
    let all_times_link = context.exact_link("benchmark", context.params.without(&["since", "until"]));
    let body = html! {
        div.title { h1 { (history.name) } p.faint { (history.pkg) } }
        div.toolbar {
            @if has_values && has_ratios && !context.is_static_site() { (scale_tabs(context)) }
            (filter_form(context, &history))
        }
        p.legend {
            (stream_keys(context, &history))
            @if !charts.is_empty() { (usage_hint(context)) }
            @if context.params.get("since").is_some() || context.params.get("until").is_some() {
                a href=[&all_times_link] { "Show all times" }
            }
        }
        @if history.is_truncated {
            p.notice {
                "Only the latest " (grouped(MAX_POINTS as u64)) " points are drawn. "
                "Set Until for earlier ones."
            }
        }
        @for chart in &charts { (chart) }
        @if charts.is_empty() { (no_points(context, &history, all_times_link.as_deref())) }
        (text::script_data("points", &tooltips))
    };
    Ok(Page::new(text::name(&history.name), body).with_script("history.js"))
}

fn scale_tabs(context: &PageContext) -> Markup {
    html! {
        nav.tabs aria-label="Values" {
            (navigation::tab(context, "values", "", html! { "Absolute" }))
            (navigation::tab(context, "values", "ratio", html! { "Against the baseline" }))
        }
    }
}

fn filter_form(context: &PageContext, history: &BenchmarkHistory) -> Markup {
    let can_add_overlay = !history.other_streams.is_empty() && history.overlays().len() < MAX_OVERLAYS;
    let mut overlay_options = vec![(String::new(), "Another branch or machine".to_owned())];
    overlay_options.extend(history.other_streams.iter().map(stream_option));
    let own = &history.streams[0].stream;
    let streams: Vec<_> = [own].into_iter().chain(&history.other_streams).cloned().collect();
    let fields = html! {
        (forms::time_fields(context))
        (stream_field(context, own.id, &streams))
        @if !history.overlays().is_empty() {
            input type="hidden" name="with" value=(overlay_list(history, None));
        }
        @if can_add_overlay { (Field::new(context, "add", "Overlay").select(overlay_options)) }
    };
    forms::filters(context, &["name", "pkg", "values"], fields)
}

/// The value of the parameter `with` that keeps all overlays but the one with `removed_id`.
fn overlay_list(history: &BenchmarkHistory, removed_id: Option<u64>) -> String {
    let ids = history.overlays().iter().map(|overlay| overlay.stream.id);
    let kept: Vec<_> = ids.filter(|id| Some(*id) != removed_id).map(|id| id.to_string()).collect();
    kept.join(",")
}

/// Says which line is which stream, with a link that removes each overlay.
fn stream_keys(context: &PageContext, history: &BenchmarkHistory) -> Markup {
    let removal_link = |stream_id: u64| {
        let remaining = overlay_list(history, Some(stream_id));
        context.link("benchmark", context.params.without(&["add"]).with("with", remaining))
    };
    html! {
        @for (index, drawn) in history.streams.iter().enumerate() {
            span class={ "key series-" (index) } {
                (text::stream_name(&drawn.stream.key))
                @if drawn.series.is_empty() { " (has no such benchmark)" }
                @if index > 0 { " " a href=[removal_link(drawn.stream.id)] { "Remove" } }
            }
        }
    }
}

fn usage_hint(context: &PageContext) -> Markup {
    html! {
        span.faint {
            "With six samples or more, a band shows the 95% interval. "
            @if !context.is_static_site() { "Drag to zoom. " }
            "Click a point for its links."
        }
    }
}

/// Says where the points are: at other times, or in other benchmarks.
fn no_points(context: &PageContext, history: &BenchmarkHistory, all_times_link: Option<&str>) -> Markup {
    html! {
        section.empty {
            @if let Some((first, last)) = history.whole_span {
                h2 { "No points in this time" }
                p {
                    "There are some "
                    a href=[all_times_link] { "from " (text::date(first)) " to " (text::date(last)) } "."
                }
            } @else {
                @let link = context.link("benchmarks", Params::of("stream", history.streams[0].stream.id));
                h2 { "This benchmark has no points here" }
                p { a href=[link] { "See those that have" } }
            }
        }
    }
}
