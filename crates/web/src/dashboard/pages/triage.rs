//! Takes a decision or a note about one change, or a decision about several.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::html;
use perftrail_model::{Change, EditOutcome, TriageEdit};
use perftrail_service::{ServiceError, Triaged};
use perftrail_text::excerpt;

use crate::access::Caller;
use crate::dashboard::context::PageContext;
use crate::dashboard::layout::{self, Page};
use crate::dashboard::parts::change_card::{ChangeHistory, card};
use crate::dashboard::parts::change_list::{ChangeList, Impacts, change_link};
use crate::dashboard::parts::triage_form::{Feedback, PICKED_PREFIX, SHOWN_PREFIX, meanwhile};
use crate::links::Params;
use crate::problem::Problem;

const MAX_NAME_CHARS: usize = 60;

/// What became of one change's edit.
struct Attempt {
    id: u64,
    feedback: Feedback,
    status: StatusCode,
}

/// Redirects if there is nothing to say. Otherwise, and for `triage.js`, it answers with the changes' cards.
pub fn submit(context: &PageContext, fields: &Params) -> Result<Response, Problem> {
    let id = fields.parsed("id")?;
    let edits = match id {
        Some(id) => vec![(id, single_edit(context, fields)?)],
        None => bulk_edits(context, fields)?,
    };
    let attempts = edits.iter().map(|(id, edit)| attempt(context, *id, edit));
    let attempts = attempts.collect::<Result<Vec<_>, _>>()?;
    if fields.get("in_place").is_none() && attempts.iter().all(|it| it.feedback.message.is_none()) {
        let next = id.map_or_else(|| context.link("inbox", Params::default()), |id| change_link(context, id));
        return Ok(Redirect::to(&next.unwrap_or_default()).into_response());
    }
    let status = attempts.iter().map(|attempt| attempt.status).max().unwrap_or_default();
    Ok((status, Html(layout::frame(context, &page(context, &attempts)?)?)).into_response())
}

fn common_edit(context: &PageContext, fields: &Params) -> Result<TriageEdit, Problem> {
    // Anyone can type any name, so the token stays beside it. A person's own name needs none.
    let typed = fields.get("by").filter(|_| !matches!(context.caller, Caller::Person(_)));
    let by = match (typed.map(|name| excerpt(name.trim(), MAX_NAME_CHARS)), context.caller.name()) {
        (Some(name), Some(token)) => Some(format!("{name} ({token})")),
        (name, token) => name.or(token),
    };
    Ok(TriageEdit { state: fields.variant("state")?, by, ..TriageEdit::default() })
}

fn single_edit(context: &PageContext, fields: &Params) -> Result<TriageEdit, Problem> {
    // A field that is as the form showed it says nothing, since someone else may have changed it meanwhile.
    let edited = |key: &str| {
        let typed = fields.get(key).unwrap_or_default().trim();
        let shown = fields.get(&format!("{SHOWN_PREFIX}{key}")).unwrap_or_default().trim();
        (typed != shown).then(|| typed.to_owned())
    };
    let revision = fields.parsed("revision")?;
    Ok(TriageEdit { note: edited("note"), link: edited("link"), revision, ..common_edit(context, fields)? })
}

/// Fails if one of the changes is gone, so that no selection is half decided.
fn bulk_edits(context: &PageContext, fields: &Params) -> Result<Vec<(u64, TriageEdit)>, Problem> {
    let common = common_edit(context, fields)?;
    let mut edits = Vec::new();
    for (key, _) in fields.iter() {
        let Some(id) = key.strip_prefix(PICKED_PREFIX).and_then(|id| id.parse().ok()) else { continue };
        let change = context.service.inbox.get_without_impact(&context.project, id)?;
        let note = fields.get("note").map(|added| with_added_note(change, added));
        edits.push((id, TriageEdit { note, revision: fields.parsed(key)?, ..common.clone() }));
    }
    Ok(edits)
}

fn with_added_note(change: Change, added: &str) -> String {
    match change.triage.note {
        Some(note) => format!("{note} {added}"),
        None => added.to_owned(),
    }
}

fn attempt(context: &PageContext, id: u64, edit: &TriageEdit) -> Result<Attempt, Problem> {
    let unsaved = |message, status, bad_field| Attempt {
        id,
        feedback: Feedback { message: Some(message), draft: edit.clone(), bad_field },
        status,
    };
    let Triaged { outcome, earlier } = match context.service.triager.triage(&context.project, id, edit) {
        Ok(triaged) => triaged,
        Err(error @ (ServiceError::Invalid(_) | ServiceError::Conflict(_))) => {
            let Problem { status, detail } = error.into();
            let bad_field = ["link", "note"].into_iter().find(|field| detail.contains(field));
            return Ok(unsaved(html! { "Not saved: " (detail) "." }, status, bad_field));
        }
        Err(error) => return Err(error.into()),
    };
    let message = match outcome {
        EditOutcome::Saved => None,
        EditOutcome::Repeated => Some(meanwhile(&earlier)),
        EditOutcome::Merged => Some(html! { "Saved. " (meanwhile(&earlier)) }),
        EditOutcome::Refused => {
            let message = html! { "Not saved. " (meanwhile(&earlier)) " Submit again to overrule that." };
            return Ok(unsaved(message, StatusCode::CONFLICT, None));
        }
    };
    Ok(Attempt { id, feedback: Feedback { message, ..Feedback::default() }, status: StatusCode::OK })
}

fn page<'a>(context: &PageContext, attempts: &'a [Attempt]) -> Result<Page, Problem> {
    let list = ChangeList::load(context, Impacts::Shown)?;
    let with_change = |attempt: &'a Attempt| Some((&list.all[list.position(attempt.id)?], &attempt.feedback));
    let (changes, feedbacks): (Vec<_>, Vec<_>) = attempts.iter().filter_map(with_change).unzip();
    let histories = ChangeHistory::load_for_cards(context, &changes)?;
    let body = html! {
        div.title { h1 { "Triage" } }
        div.toolbar { (list.state_tabs(context)) }
        @for ((change, feedback), history) in changes.iter().zip(feedbacks).zip(&histories) {
            (card(context, change, history, feedback))
        }
    };
    Ok(Page::new("Triage", body))
}
