//! People's decisions about changes, and what happens when two decide at once.

use jiff::Timestamp;
use strum::Display;

/// Where a change stands. Lists are sorted in this order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Display)]
#[strum(serialize_all = "snake_case")]
pub enum ChangeState {
    #[default]
    Open,
    /// It is real, and worth its cost.
    Accepted,
    /// It is noise, or of no interest.
    Dismissed,
    /// It was open, and its level has returned. No one can set this state.
    Recovered,
}

/// What people have decided and noted about a change.
#[derive(Debug, Clone, Default)]
pub struct Triage {
    pub state: ChangeState,
    pub note: Option<String>,
    pub link: Option<String>,
    /// Who set the state. The first release did not record it.
    pub decided: Option<Signature>,
    /// Who made the latest edit of any kind.
    pub edited: Option<Signature>,
    /// Rises with each edit.
    pub revision: u64,
}

/// Who did something, and when.
#[derive(Debug, Clone, PartialEq)]
pub struct Signature {
    /// None on a server without tokens, unless the person gave a name.
    pub by: Option<String>,
    pub time: Timestamp,
}

/// A wish to change a [`Triage`]. What is None stays as it was, and an empty note or link is removed.
#[derive(Debug, Clone, Default)]
pub struct TriageEdit {
    pub state: Option<ChangeState>,
    pub note: Option<String>,
    pub link: Option<String>,
    pub by: Option<String>,
    /// The revision that the person was looking at. Without it, the edit overrides any other.
    pub revision: Option<u64>,
}

/// What becomes of a [`TriageEdit`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum EditOutcome {
    Saved,
    /// There has been another edit since the person looked, and both stand.
    Merged,
    /// Another edit has done the same already.
    Repeated,
    /// It would undo an edit that the person has not seen.
    Refused,
}

impl TriageEdit {
    /// The triage with this edit, which is to be stored if the outcome is `Saved` or `Merged`.
    pub fn apply(&self, earlier: &Triage, now: Timestamp) -> (Triage, EditOutcome) {
        let is_stale = self.revision.is_some_and(|revision| revision != earlier.revision);
        let text = |wanted: &Option<String>, earlier: &Option<String>| match wanted.as_deref() {
            None => earlier.clone(),
            Some("") => None,
            Some(text) => Some(text.to_owned()),
        };
        let signature = Some(Signature { by: self.by.clone(), time: now });
        let triage = Triage {
            state: self.state.unwrap_or(earlier.state),
            note: text(&self.note, &earlier.note),
            link: text(&self.link, &earlier.link),
            decided: if self.state.is_some() { signature.clone() } else { earlier.decided.clone() },
            edited: signature,
            revision: earlier.revision + 1,
        };
        let outcome = if is_stale { triage.outcome_after(earlier) } else { EditOutcome::Saved };
        (triage, outcome)
    }
}

impl Triage {
    /// Someone who has not seen `unseen` may only fill in what it leaves empty.
    fn outcome_after(&self, unseen: &Self) -> EditOutcome {
        let texts = [(&self.note, &unseen.note), (&self.link, &unseen.link)];
        if self.state != unseen.state || texts.iter().any(|(own, other)| other.is_some() && own != other) {
            EditOutcome::Refused
        } else if texts.iter().all(|(own, other)| own == other) {
            EditOutcome::Repeated
        } else {
            EditOutcome::Merged
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stale_edit_undoes_nothing() {
        let edit = |state, note: Option<&str>, revision| TriageEdit {
            state,
            note: note.map(str::to_owned),
            revision: Some(revision),
            ..TriageEdit::default()
        };
        let apply = |edit: TriageEdit, earlier: &Triage| edit.apply(earlier, Timestamp::UNIX_EPOCH);
        let [open, accept, dismiss] =
            [ChangeState::Open, ChangeState::Accepted, ChangeState::Dismissed].map(Some);
        let (accepted, _) = apply(edit(accept, None, 0), &Triage::default());
        assert_eq!(apply(edit(accept, None, 0), &accepted).1, EditOutcome::Repeated);
        assert_eq!(apply(edit(dismiss, None, 0), &accepted).1, EditOutcome::Refused);

        let (noted, outcome) = apply(edit(None, Some("why"), 0), &accepted);
        assert_eq!((noted.state, outcome), (ChangeState::Accepted, EditOutcome::Merged));
        assert_eq!(apply(edit(None, None, 0), &noted).1, EditOutcome::Repeated);
        for note in ["other", ""] {
            assert_eq!(apply(edit(None, Some(note), 0), &noted).1, EditOutcome::Refused);
        }

        let (reopened, _) = apply(edit(open, Some(""), 2), &noted);
        assert_eq!(reopened.note, None);
        assert_eq!(apply(edit(accept, None, 0), &reopened).1, EditOutcome::Refused);
    }
}
