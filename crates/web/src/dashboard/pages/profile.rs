//! The page `profile`: the viewer, on one profile or on many merged.
//!
//! The server renders only what surrounds the viewer. Its script fetches the call tree from the API.

use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use perftrail_model::{Attachment, FilterValues, ProfileFilter};
use perftrail_service::{Part, timestamp};

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::profiles::{self, FILTER_KEYS};
use crate::dashboard::parts::{forms, text, viewer};
use crate::links::Params;
use crate::problem::Problem;

/// `run` and `file` name a run's profile, and `id` one from production. Otherwise all that match are merged.
pub fn page(context: &PageContext) -> Result<Page, Problem> {
    if let Some(sha256) = context.params.get("file") {
        let run_id = context.params.required("run")?;
        let attachment = context.service.runs.attachment(&context.project, run_id, sha256)?;
        return Ok(attached_profile(context, &attachment, sha256));
    }
    let stored_profiles = context.service.profiles.open()?;
    let filter = profiles::filter(&context.params)?;
    if let Some(id) = context.params.get("id") {
        let part = stored_profiles.find(&context.project, id)?;
        return Ok(production_profile(context, id, &part, &filter));
    }
    let filter_values = stored_profiles.filter_values(&context.project)?;
    let sample_types = stored_profiles.sample_types(&context.project, &filter)?;
    let sample_type_names: Vec<_> = sample_types.into_iter().map(|sample_type| sample_type.name).collect();
    Ok(merged_profiles(context, &filter, &filter_values, &sample_type_names))
}

fn merged_profiles(
    context: &PageContext,
    filter: &ProfileFilter,
    filter_values: &FilterValues,
    sample_types: &[String],
) -> Page {
    let filter_params = context.params.only(&FILTER_KEYS);
    let functions_link = context.link("functions", filter_params.clone());
    let tree_url = context.api_link("tree", &profiles::with_absolute_times(filter_params, filter));
    let fields = profiles::filter_fields(context, filter_values, sample_types);
    let body = html! {
        div.title { h1 { "Merged flame graph" } a.button href=[functions_link] { "Functions" } }
        div.toolbar { (forms::filters(context, &["function"], fields)) }
        @if sample_types.is_empty() { (profiles::no_match(context, filter_values, &[])) }
        @else { (viewer::section(context, &tree_url)) }
    };
    Page::new("Merged flame graph", body).with_script(viewer::SCRIPT)
}

fn production_profile(context: &PageContext, id: &str, part: &Part, filter: &ProfileFilter) -> Page {
    let info = &part.profile.info;
    let title = production_title(part);
    let labels = [&info.release, &info.environment, &info.service, &info.platform];
    let api_path = format!("profiles/{}", utf8_percent_encode(id, NON_ALPHANUMERIC));
    // These parameters select the samples that the viewer draws and that a converted download holds.
    let selection = profiles::with_absolute_times(context.params.only(&["thread", "sample_type"]), filter);
    let body = html! {
        div.title { h1 { (title) } }
        p.facts {
            span { (text::date_time(timestamp(part.time().start))) " UTC" }
            @for label in labels.into_iter().flatten() { span { (label) } }
            span { (download_links(context, id, &api_path, &selection)) }
        }
        (viewer::section(context, &context.api_link(&format!("{api_path}/tree"), &selection)))
    };
    Page::new(title, body).with_script(viewer::SCRIPT)
}

fn production_title(part: &Part) -> String {
    let info = &part.profile.info;
    let transaction = part.span.as_ref().map(|span| &span.transaction).or(info.transaction.as_ref());
    match transaction {
        Some(transaction) => text::name(transaction),
        None if info.profiler_id.is_some() => "Continuous profile".to_owned(),
        None => "Profile".to_owned(),
    }
}

fn download_links(context: &PageContext, id: &str, api_path: &str, selection: &Params) -> Markup {
    let export_path = format!("{api_path}/export");
    let converted = |format: &str| context.api_link(&export_path, &selection.clone().with("format", format));
    html! {
        "Download as "
        a href=(context.api_link(&export_path, &Params::default())) download=(id) { "sent" } ", "
        a href=(converted("pprof")) download={ (id) ".pb.gz" } { "pprof" } " or "
        a href=(converted("speedscope")) download={ (id) ".speedscope.json" } { "speedscope" }
    }
}

fn attached_profile(context: &PageContext, attachment: &Attachment, sha256: &str) -> Page {
    let run_id = attachment.run_id;
    let title = format!("Profile of run {run_id}");
    let api_path = format!("runs/{run_id}/profiles/{sha256}");
    let download_url = context.api_link(&api_path, &Params::default());
    let tree_url = context.api_link(&format!("{api_path}/tree"), &context.params.only(&["sample_type"]));
    let body = html! {
        div.title {
            h1 { (title) }
            p.faint { (attachment.side) " " (attachment.pkg) " " (attachment.benchmark) }
        }
        p.facts {
            span { a href=[context.link("compare", Params::of("run", run_id))] { "Its results" } }
            span { a href=(download_url) download=(text::file_name(&attachment.name)) { "Download" } }
        }
        (viewer::section(context, &tree_url))
    };
    Page::new(title, body).with_script(viewer::SCRIPT)
}
