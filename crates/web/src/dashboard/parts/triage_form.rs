//! The forms in which people decide about changes. `pages/triage.rs` takes them.

use maud::{Markup, html};
use perftrail_model::{Change, ChangeState, Scope, Signature, Triage, TriageEdit};

use super::text;
use crate::dashboard::context::PageContext;
use crate::links::Params;

/// The start of the name of each checkbox that picks a change. The rest is its id, and the value its revision.
pub const PICKED_PREFIX: &str = "change-";
/// The start of the name of each hidden field that has the text which its visible twin started with.
pub const SHOWN_PREFIX: &str = "shown_";

/// What a card says after its form was submitted.
#[derive(Default)]
pub struct Feedback {
    pub message: Option<Markup>,
    /// What was submitted but not saved.
    pub draft: TriageEdit,
    /// The name of the field that was refused.
    pub bad_field: Option<&'static str>,
}

pub fn can_triage(context: &PageContext, change: &Change) -> bool {
    context.allows(Scope::Write) && change.state() != ChangeState::Recovered
}

/// The form of one change, with its note and link ready to be edited.
pub fn form(context: &PageContext, change: &Change, feedback: &Feedback) -> Markup {
    let Triage { note, link, revision, .. } = &change.triage;
    // A field of one line would drop the line breaks of a note that came through the API.
    let [note, link] =
        [note, link].map(|text| text.as_deref().unwrap_or_default().replace(['\r', '\n'], " "));
    let draft = &feedback.draft;
    let is_bad = |field: &str| (feedback.bad_field == Some(field)).then_some("true");
    html! {
        form.triage method="post" action=[context.link("triage", Params::default())] {
            input type="hidden" name="id" value=(change.id);
            input type="hidden" name="revision" value=(revision);
            input type="hidden" name={ (SHOWN_PREFIX) "note" } value=(note);
            input type="hidden" name={ (SHOWN_PREFIX) "link" } value=(link);
            // Enter presses a form's first button, and typing a note must decide nothing.
            button hidden {}
            @if change.state() == ChangeState::Open { (decision_buttons()) }
            input.grow name="note" value=(draft.note.as_ref().unwrap_or(&note)) aria-label="Note" placeholder="Note" maxlength="4000"
                autocomplete="off" aria-invalid=[is_bad("note")];
            input type="url" name="link" value=(draft.link.as_ref().unwrap_or(&link)) aria-label="Link to a ticket" placeholder="Link"
                pattern="https?://.*" autocomplete="off" aria-invalid=[is_bad("link")];
            button { "Save" }
            // It is far from where Accept was, so that no second click can land on it.
            @if change.state() != ChangeState::Open { button name="state" value="open" { "Reopen" } }
            @match (change.state(), draft.state) {
                (ChangeState::Dismissed, Some(ChangeState::Accepted)) => {
                    button name="state" value="accepted" { "Accept anyway" }
                },
                (ChangeState::Accepted, Some(ChangeState::Dismissed)) => {
                    button name="state" value="dismissed" { "Dismiss anyway" }
                },
                _ => {},
            }
            p.problem role="alert" { @if let Some(message) = &feedback.message { (message) } }
        }
    }
}

fn decision_buttons() -> Markup {
    html! {
        button name="state" value="accepted" title="It is real, and the new normal" { "Accept" }
        button name="state" value="dismissed" title="It is a false alarm" { "Dismiss" }
    }
}

/// The checkbox that picks a change for [`bulk_form`]. It shows only on a page that has that form.
pub fn checkbox(change: &Change) -> Markup {
    html! {
        input.pick type="checkbox" form="bulk" name={ (PICKED_PREFIX) (change.id) } value=(change.triage.revision)
            aria-label={ "Select change " (change.id) };
    }
}

/// Decides about all changes that are picked. The stylesheet shows its buttons once there are some.
pub fn bulk_form(context: &PageContext) -> Markup {
    html! {
        form #bulk.triage method="post" action=[context.link("triage", Params::default())] {
            label #pick-all hidden { input type="checkbox"; "Select all" }
            div.when-picked {
                button hidden disabled {}
                output.faint {}
                (decision_buttons())
                button name="state" value="open" { "Reopen" }
                input.grow name="note" aria-label="Note for the selected changes" placeholder="Note to add"
                    maxlength="1000" autocomplete="off";
            }
            p.problem role="alert" {}
        }
    }
}

/// Who decided what, with the note and the link.
pub fn record(change: &Change) -> Markup {
    let Triage { state, note, link, decided, .. } = &change.triage;
    html! {
        @if note.is_some() || link.is_some() {
            p.note {
                (note.as_deref().unwrap_or_default()) " "
                @if let Some(link) = link { a href=(link) { (text::name(link)) } }
            }
        }
        @if let Some(decided) = decided { p.decided.faint { (act(*state, Some(decided))) } }
    }
}

/// What happened to a triage after a page had been loaded.
pub fn meanwhile(triage: &Triage) -> Markup {
    html! {
        "Meanwhile: "
        @if triage.decided.is_some() || triage.edited.is_none() { (act(triage.state, triage.decided.as_ref())) " " }
        @if triage.edited != triage.decided { "Note edited" (signed(triage.edited.as_ref())) "." }
    }
}

fn act(state: ChangeState, signature: Option<&Signature>) -> Markup {
    let verb = match state {
        ChangeState::Accepted => "Accepted",
        ChangeState::Dismissed => "Dismissed",
        ChangeState::Open | ChangeState::Recovered => "Reopened",
    };
    html! { (verb) (signed(signature)) "." }
}

fn signed(signature: Option<&Signature>) -> Markup {
    html! {
        @if let Some(Signature { by, time }) = signature {
            @if let Some(by) = by { " by " (text::name(by)) }
            " on " (text::date_time(*time)) " UTC"
        }
    }
}
