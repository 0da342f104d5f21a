//! The page `profile`: the explorer, on one profile or on many merged.
//!
//! The server renders only what surrounds the explorer. Its script fetches the call tree.

mod files;
mod subject;

use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use perftrail_model::{Attachment, ProfileWindow, labels_text};
use perftrail_profile::SampleType;
use perftrail_service::{Part, timestamp};

pub use self::files::{lines, pprof, speedscope, tree};
use self::subject::{SUBJECT_KEYS, Subject, opening_thread};
use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::explorer::{self, Download, Source, Tree};
use crate::dashboard::parts::profiles::{self, ProfileScope};
use crate::dashboard::parts::{activity, text};
use crate::links::Params;
use crate::problem::Problem;

const AS_PPROF: &str = "The profile, as pprof";
const FOR_SPEEDSCOPE: &str = "The profile, for speedscope";
const AS_SENT: &str = "The file that was sent";

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    match Subject::of(context)? {
        Subject::Attached(attachment) => attached_profile(context, &attachment),
        Subject::Stored { id, window } => {
            let thread = opening_thread(context, &id, &window)?;
            production_profile(context, &id, &ProfileWindow { thread, ..window })
        }
        Subject::Merged => merged_profiles(context),
    }
}

/// The explorer of the request's subject, with the exports that are made of its tree.
fn source(context: &PageContext, thread: Option<&str>) -> Source {
    let subject = context.params.only(&SUBJECT_KEYS).maybe("thread", thread);
    let file = |name: &str| context.link(name, subject.clone()).unwrap_or_default();
    let download = |title, name: &str| Download { title, url: file(name), file_name: name.to_owned() };
    Source {
        tree: Tree::Url(file("tree.json")),
        function_page: context.link("function", Params::default()),
        lines_url: Some(file("lines.json")),
        downloads: vec![
            download(AS_PPROF, "profile.pb.gz"),
            download(FOR_SPEEDSCOPE, "profile.speedscope.json"),
        ],
    }
}

fn merged_profiles(context: &PageContext) -> Result<Page, Problem> {
    const TITLE: &str = "Merged flame graph";
    let scope = ProfileScope::load(context)?;
    let subtitle = html! {
        @if context.params.get("function").is_some() {
            "chosen to hold the marked function. "
            a href=[context.link("profile", Params::default())] { "Merge any" }
        }
    };
    let header = html! {
        (profiles::title_with_tabs(context, "profile", TITLE, subtitle))
        (scope.form(context, &["function"], html! {}))
    };
    let Some(sample_type) = &scope.sample_type else {
        return Ok(Page::new(TITLE, html! { (header) (scope.no_match(context, &["function"])) }));
    };
    let activity =
        context.service.profiles.open()?.activity(&context.project, &context.view.profiles, sample_type)?;
    let body = html! { (header) (activity::card(&activity)) (explorer::section(&source(context, None))) };
    Ok(Page::new(TITLE, body).with_script(explorer::SCRIPT))
}

fn production_profile(context: &PageContext, id: &str, window: &ProfileWindow) -> Result<Page, Problem> {
    let stored_profiles = context.service.profiles.open()?;
    let part = stored_profiles.find(&context.project, id)?;
    let sample_types = stored_profiles.sample_types_of(&part)?;
    let info = &part.profile.info;
    let title = production_title(&part);
    let start = part.span.as_ref().map_or(info.start, |span| span.start);
    let origin = [&info.release, &info.environment, &info.service, &info.platform];
    let downloads = production_downloads(context, id, window);
    let source = Source { downloads, ..source(context, window.thread.as_deref()) };
    let body = html! {
        div.title { h1 { (title) } (sample_type_tabs(context, &sample_types)) }
        p.facts {
            span { (text::date_time(timestamp(start))) " UTC" }
            @for fact in origin.into_iter().flatten() { span { (text::name(fact)) } }
            @for (key, value) in &info.labels {
                @let label = labels_text(&[(key.clone(), value.clone())].into());
                span { a href=[context.link("functions", Params::of("labels", &label))] { (text::name(&label)) } }
            }
        }
        (explorer::section(&source))
    };
    Ok(Page::new(title, body).with_script(explorer::SCRIPT))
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

/// The API's export keeps the threads and the order in time, except of a span that crosses chunks.
fn production_downloads(context: &PageContext, id: &str, window: &ProfileWindow) -> Vec<Download> {
    let path = format!("profiles/{}/export", utf8_percent_encode(id, NON_ALPHANUMERIC));
    let selection = Params::default()
        .maybe("thread", window.thread.as_ref())
        .maybe("sample_type", window.sample_type.as_ref())
        .maybe("since", window.since)
        .maybe("until", window.until);
    let download = |title, params: &Params, ending: &str| Download {
        title,
        url: context.api_link(&path, params),
        file_name: format!("{id}{ending}"),
    };
    vec![
        download(AS_PPROF, &selection.clone().with("format", "pprof"), ".pb.gz"),
        download(FOR_SPEEDSCOPE, &selection.with("format", "speedscope"), ".speedscope.json"),
        download(AS_SENT, &Params::default(), ""),
    ]
}

fn attached_profile(context: &PageContext, attachment: &Attachment) -> Result<Page, Problem> {
    let Attachment { run_id, side, pkg, benchmark, name, sha256, .. } = attachment;
    let sample_types = context.service.runs.attachment_sample_types(attachment)?;
    let title = format!("Profile of run {run_id}");
    // Production need not have the sample type of a benchmark's profile.
    let mut source =
        Source { function_page: context.exact_link("function", Params::default()), ..source(context, None) };
    source.downloads.push(Download {
        title: AS_SENT,
        url: context.api_link(&format!("runs/{run_id}/profiles/{sha256}"), &Params::default()),
        file_name: text::file_name(name).to_owned(),
    });
    let body = html! {
        div.title {
            h1 { (title) }
            p.faint { (side) " " (pkg) " " (benchmark) }
            (sample_type_tabs(context, &sample_types))
        }
        p.facts { span { a href=[context.link("compare", Params::of("run", run_id))] { "Its results" } } }
        (explorer::section(&source))
    };
    Ok(Page::new(title, body).with_script(explorer::SCRIPT))
}

/// `sample_types` are those of one profile, the default first.
fn sample_type_tabs(context: &PageContext, sample_types: &[SampleType]) -> Markup {
    let wanted = context.view.profiles.sample_type.as_ref();
    let current = wanted.map_or(Some(0), |name| SampleType::find_named(sample_types, name).first().copied());
    html! {
        @if sample_types.len() > 1 || current.is_none() {
            nav.tabs.actions aria-label="Sample type" {
                @for (position, SampleType { name, .. }) in sample_types.iter().enumerate() {
                    @let link = context.link("profile", context.params.only(&SUBJECT_KEYS).with("sample_type", name));
                    a href=[link] aria-current=[(current == Some(position)).then_some("true")] { (text::name(name)) }
                }
            }
        }
    }
}
