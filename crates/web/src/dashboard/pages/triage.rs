//! Takes a decision or a note about one change, or a decision about several.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::html;
use perftrail_model::{Change, EditOutcome, TriageEdit};
use perftrail_service::{ServiceError, Triaged};
use perftrail_text::excerpt;

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::{self, Page};
use crate::dashboard::parts::change_card::{ChangeHistory, card};
use crate::dashboard::parts::change_list::{ChangeList, Impacts, change_link};
use crate::dashboard::parts::triage_form::{Feedback, PICKED_PREFIX, meanwhile};
use crate::links::Params;
use crate::problem::Problem;

const MAX_NAME_CHARS: usize = 60;

/// What became of one change's edit.
struct Attempt {
    change: Change,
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
    // Anyone can type any name, so the token stays beside it.
    let by = match (fields.get("by").map(|name| excerpt(name.trim(), MAX_NAME_CHARS)), context.caller.name())
    {
        (Some(name), Some(token)) => Some(format!("{name} ({token})")),
        (name, token) => name.or(token),
    };
    Ok(TriageEdit { state: fields.variant("state")?, by, ..TriageEdit::default() })
}

fn single_edit(context: &PageContext, fields: &Params) -> Result<TriageEdit, Problem> {
    let revision = fields.parsed("revision")?;
    // A form with a revision has shown the note and the link, so an empty field removes them.
    let text = |key: &str| fields.get(key).or(revision.and(Some(""))).map(|text| text.trim().to_owned());
    Ok(TriageEdit { note: text("note"), link: text("link"), revision, ..common_edit(context, fields)? })
}

fn bulk_edits(context: &PageContext, fields: &Params) -> Result<Vec<(u64, TriageEdit)>, Problem> {
    let common = common_edit(context, fields)?;
    let mut edits = Vec::new();
    for (key, _) in fields.iter() {
        let Some(id) = key.strip_prefix(PICKED_PREFIX).and_then(|id| id.parse().ok()) else { continue };
        let note = match fields.get("note") {
            Some(added) => Some(with_added_note(context.service.inbox.get(&context.project, id)?, added)),
            None => None,
        };
        edits.push((id, TriageEdit { note, revision: fields.parsed(key)?, ..common.clone() }));
    }
    Ok(edits)
}

fn with_added_note(change: Change, added: &str) -> String {
    match change.triage.note {
        Some(note) if note.ends_with(added) => note,
        Some(note) => format!("{note} {added}"),
        None => added.to_owned(),
    }
}

fn attempt(context: &PageContext, id: u64, edit: &TriageEdit) -> Result<Attempt, Problem> {
    let draft = Some(Params::default().maybe("note", edit.note.as_ref()).maybe("link", edit.link.as_ref()));
    let Triaged { change, outcome, earlier } =
        match context.service.triager.triage(&context.project, id, edit) {
            Ok(triaged) => triaged,
            Err(error @ (ServiceError::Invalid(_) | ServiceError::Conflict(_))) => {
                let Problem { status, detail } = error.into();
                let bad_field = ["link", "note"].into_iter().find(|field| detail.contains(field));
                let feedback =
                    Feedback { message: Some(html! { "Not saved: " (detail) "." }), draft, bad_field };
                return Ok(Attempt {
                    change: context.service.inbox.get(&context.project, id)?,
                    feedback,
                    status,
                });
            }
            Err(error) => return Err(error.into()),
        };
    let is_own = earlier.edited.as_ref().is_some_and(|signature| signature.by == edit.by);
    let message = match outcome {
        EditOutcome::Saved => None,
        EditOutcome::Repeated if is_own => None,
        EditOutcome::Repeated => Some(meanwhile(&earlier)),
        EditOutcome::Merged => Some(html! { "Saved. " (meanwhile(&earlier)) }),
        EditOutcome::Refused => {
            Some(html! { "Not saved. " (meanwhile(&earlier)) " Submit again to overrule that." })
        }
    };
    if outcome == EditOutcome::Refused {
        let feedback = Feedback { message, draft, bad_field: None };
        return Ok(Attempt { change, feedback, status: StatusCode::CONFLICT });
    }
    Ok(Attempt { change, feedback: Feedback { message, ..Feedback::default() }, status: StatusCode::OK })
}

fn page(context: &PageContext, attempts: &[Attempt]) -> Result<Page, Problem> {
    let list = ChangeList::load(context, Impacts::OnlyToSort)?;
    let changes: Vec<_> = attempts.iter().map(|attempt| &attempt.change).collect();
    let histories = ChangeHistory::load_for_cards(context, &changes)?;
    let body = html! {
        div.title { h1 { "Triage" } }
        div.toolbar { (list.state_tabs(context)) }
        @for (Attempt { change, feedback, .. }, history) in attempts.iter().zip(&histories) {
            (card(context, change, history, feedback))
        }
    };
    Ok(Page::new("Triage", body))
}
