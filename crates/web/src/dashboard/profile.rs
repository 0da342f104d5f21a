//! One profile, or many merged. The page is a frame; its script fetches the tree and draws it.

use maud::{Markup, html};
use perftrail_service::Example;
use perftrail_service::profiles::timestamp;

use super::functions::{self, FILTERS, function_params};
use super::layout::Page;
use super::{Params, Visit, parts};
use crate::problem::Problem;

/// The query of the page that opens an example on its thread, with the function highlighted.
pub fn example_params(example: &Example, sample_type: &str, package: &str, name: &str) -> Params {
    let params = Params::of("id", &example.id)
        .with("sample_type", sample_type)
        .maybe("thread", example.thread_id.as_ref());
    function_params(params, package, name)
}

pub fn page(visit: &Visit) -> Result<Page, Problem> {
    if let Some(sha256) = visit.params.get("file") {
        return of_run(visit, sha256);
    }
    let (profiles, filter) = (visit.service.profiles()?, functions::filter(visit)?);
    let timed = |params: Params| params.maybe("since", filter.since).maybe("until", filter.until);
    let Some(id) = visit.params.get("id") else {
        let known = profiles.filter_values(&visit.project)?;
        let sample_types: Vec<_> =
            profiles.sample_types(&visit.project, &filter)?.into_iter().map(|found| found.name).collect();
        let body = html! {
            div.title { h1 { "Merged flame graph" } a.button href=[visit.link("functions", visit.params.only(&FILTERS))] { "Functions" } }
            div.toolbar { (parts::filters(visit, &["function"], functions::filter_fields(visit, &known, &sample_types))) }
            @if sample_types.is_empty() { (functions::no_match(visit, &known, &[])) } @else { (viewer(visit, &visit.api_link("tree", &timed(visit.params.only(&FILTERS))))) }
        };
        return Ok(Page::new("Merged flame graph", body).with_script("profile.js"));
    };
    let part = profiles.find(&visit.project, id)?;
    let info = &part.profile.info;
    let transaction = part.span.as_ref().map(|span| &span.transaction).or(info.transaction.as_ref());
    let title = transaction.map_or(
        if info.profiler_id.is_some() { "Continuous profile" } else { "Profile" }.to_owned(),
        |name| parts::name(name),
    );
    let path = |last: &str| {
        format!(
            "profiles/{}/{last}",
            percent_encoding::utf8_percent_encode(id, percent_encoding::NON_ALPHANUMERIC)
        )
    };
    let window = timed(visit.params.only(&["thread", "sample_type"]));
    let body = html! {
        div.title { h1 { (title) } }
        p.facts {
            span { (parts::moment(timestamp(part.time().start))) " UTC" }
            @for text in [&info.release, &info.environment, &info.service, &info.platform].into_iter().flatten() { span { (text) } }
            span {
                "Download as "
                a href=(visit.api_link(&path("export"), &Params::default())) download=(id) { "sent" } ", "
                a href=(visit.api_link(&path("export"), &window.clone().with("format", "pprof"))) download={ (id) ".pb.gz" } { "pprof" } " or "
                a href=(visit.api_link(&path("export"), &window.clone().with("format", "speedscope"))) download={ (id) ".speedscope.json" } { "speedscope" }
            }
        }
        (viewer(visit, &visit.api_link(&path("tree"), &window)))
    };
    Ok(Page::new(title, body).with_script("profile.js"))
}

fn of_run(visit: &Visit, sha256: &str) -> Result<Page, Problem> {
    let attachment = visit.service.attachment(&visit.project, visit.params.required("run")?, sha256)?;
    let (path, title) = (
        format!("runs/{}/profiles/{sha256}", attachment.run_id),
        format!("Profile of run {}", attachment.run_id),
    );
    let body = html! {
        div.title { h1 { (title) } p.faint { (attachment.side.as_str()) " " (attachment.pkg) " " (attachment.benchmark) } }
        p.facts {
            span { a href=[visit.link("compare", Params::of("run", attachment.run_id))] { "Its results" } }
            span { a href=(visit.api_link(&path, &Params::default())) download=(attachment.name.rsplit('/').next().unwrap_or_default()) { "Download" } }
        }
        (viewer(visit, &visit.api_link(&format!("{path}/tree"), &visit.params.only(&["sample_type"]))))
    };
    Ok(Page::new(title, body).with_script("profile.js"))
}

/// Draws the call tree that `source` answers with.
pub fn viewer(visit: &Visit, source: &str) -> Markup {
    html! {
        section #viewer data-source=(source) data-function-page=[visit.link("function", visit.params.only(&FILTERS))] {
            div.toolbar {
                nav.tabs aria-label="View" {
                    @for (view, title) in [("chart", "Flame chart"), ("graph", "Flame graph"), ("table", "Table")] { a href="#" data-view=(view) hidden { (title) } }
                }
                div.filters {
                    label #threads hidden { "Thread" select {} }
                    label.grow { "Search" input #search type="search"; }
                    button #reset type="button" { "Reset zoom" }
                }
            }
            p #status.faint role="status" { "Loading…" }
            noscript { p.notice { "Flame graphs need JavaScript." } }
            div #flame.card hidden {
                div.frames tabindex="0" role="application" aria-label="Frames. The arrow keys move, Enter zooms in and Escape zooms out." { div { canvas {} } }
                p #frame aria-live="polite" {}
            }
            div #table.scroll hidden {
                table { thead { tr { th { "Function" } @for (key, title) in [("self", "Self"), ("total", "Total")] { th.figure colspan="2" { a href="#" data-sort=(key) { (title) } } } } } tbody {} }
            }
        }
    }
}
