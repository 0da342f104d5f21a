//! What stands above a comparison's results: the commits, the forms that choose them, and the profiles.

use maud::{Markup, html};
use perftrail_model::{Attachment, Run, RunFilter, Timeline};
use perftrail_text::count;

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::compared::{COMMIT_FIELDS, COMPARISON_KEYS, ComparedRuns, commit_form};
use crate::dashboard::parts::history::stream_field;
use crate::dashboard::parts::{forms, text};
use crate::links::Params;
use crate::problem::Problem;

const MAX_LISTED_PROFILES: usize = 100;

/// The form with the two commits, and with the machines on which the experiment was measured.
pub fn load_form(context: &PageContext, compared: Option<&ComparedRuns>) -> Result<Markup, Problem> {
    let PageContext { service, project, .. } = context;
    let mut runs = Vec::new();
    if COMMIT_FIELDS.iter().any(|(key, _)| forms::is_asked_for(context, key)) {
        runs = service.runs.list(project, &RunFilter::default())?.runs;
    }
    let mut machines = html! {};
    if let Some(pairing) = compared.map(|compared| &compared.pairing)
        && let Some(current) = service.history.stream_of(project, &pairing.metadata)?
    {
        let mut streams = service.history.streams(project)?;
        streams.retain(|stream| pairing.stream_ids.contains(&stream.id));
        machines = stream_field(context, current.id, &streams);
    }
    Ok(html! { div.toolbar { (commit_form(context, &runs.iter().collect::<Vec<&Run>>(), machines)) } })
}

/// The form again, with the commits marked that cannot be compared. If neither is at fault, it is `problem`.
pub fn page_for_bad_commits(context: &PageContext, problem: Problem) -> Result<Page, Problem> {
    for (key, _) in COMMIT_FIELDS {
        let checked = match context.params.get(key) {
            Some(typed) => context
                .service
                .comparisons
                .check_commit(&context.project, typed.trim())
                .map_err(Problem::from),
            None => Err(Problem::bad_request("give a commit that has a run")),
        };
        if let Err(problem) = checked {
            context.bad_fields.refuse(key, problem);
        }
    }
    if context.bad_fields.first().is_none() {
        return Err(problem);
    }
    let title = "Compare two commits";
    Ok(Page::new(title, html! { div.title { h1 { (title) } } (load_form(context, None)?) }))
}

/// What was compared, and links to the other views of it.
pub fn facts(context: &PageContext, compared: &ComparedRuns, timeline: Option<&Timeline>) -> Markup {
    let metadata = &compared.pairing.metadata;
    let commit = metadata.commit.as_deref().unwrap_or_default();
    let repository_url = timeline.and_then(Timeline::repository_url);
    let previous_link = timeline.and_then(|timeline| previous_commit_link(context, compared, timeline));
    let links = [
        ("Compare with the commit before", previous_link),
        ("Raw logs", context.link("log", context.params.only(&COMPARISON_KEYS))),
        ("Download CSV", context.link("compare.csv", context.params.without(&["page"]))),
    ];
    html! {
        p.facts {
            span { (text::commits(repository_url, metadata.baseline_commit.as_deref(), commit)) }
            @if let Some(commit) = compared.run.as_ref().and_then(|run| run.commit.as_ref()) {
                span { (text::commit_story(commit.subject.as_deref(), commit.author.as_deref(), &commit.tags)) }
            }
            @if let Some(time) = metadata.commit_time { span { (text::date(time)) } }
            span { (text::stream_name(metadata)) }
            @for (title, link) in links {
                @if let Some(link) = link { span { a href=(link) { (title) } } }
            }
        }
    }
}

/// Compares a saved run's commit with the last one that was measured before it, unless the run does so.
fn previous_commit_link(
    context: &PageContext,
    compared: &ComparedRuns,
    timeline: &Timeline,
) -> Option<String> {
    let metadata = &compared.pairing.metadata;
    let previous = timeline
        .points
        .iter()
        .rfind(|point| Some(point.commit_time) < metadata.commit_time && !point.context.is_imported)?;
    if compared.run.is_none() || metadata.baseline_commit.as_ref() == Some(&previous.commit) {
        return None;
    }
    let params = Params::of("baseline", &previous.commit)
        .maybe("experiment", metadata.commit.as_ref())
        .with("stream", timeline.stream_ids[0]);
    context.link("compare", params)
}

pub fn attachment_list(context: &PageContext, attachments: &[Attachment]) -> Markup {
    if attachments.is_empty() || !context.offers("profile") {
        return html! {};
    }
    html! {
        details.geomeans {
            summary { (count(attachments.len(), "profile")) }
            ul.chips {
                @for attachment in attachments.iter().take(MAX_LISTED_PROFILES) {
                    @let params = Params::of("run", attachment.run_id).with("file", &attachment.sha256);
                    li {
                        a href=[context.link("profile", params)] { (attachment.name) }
                        " " span.faint { (attachment.side) }
                    }
                }
            }
        }
    }
}
