//! The entries of the archive's event log.

use perftrail_bench::Metadata;
use perftrail_model::{
    Anchor, Attachment, Bisection, DeliveryTarget, ProductionStep, Project, Retraction, SavedRun, Seen,
    Token, Triage,
};
use serde::{Deserialize, Serialize};

use crate::forms::{self, as_stored};

/// One thing that was decided. The [`Index`](crate::Index) is the result of applying all events in order.
///
/// Events carry their own ids and times, so that replaying them decides nothing anew. The names of the
/// variants and their fields are a stored format: only ever add to them.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    ProjectCreated(#[serde(with = "as_stored")] Project),
    ProjectChanged(#[serde(with = "as_stored")] Project),
    TokenCreated {
        #[serde(with = "as_stored")]
        token: Token,
        /// The hash of its secret.
        sha256: String,
    },
    TokenRevoked {
        token_id: u64,
    },
    RunSaved(#[serde(with = "as_stored")] Box<SavedRun>),
    RunRetracted {
        run_id: u64,
        #[serde(with = "as_stored")]
        retraction: Retraction,
    },
    ProfileAttached(#[serde(with = "as_stored")] Attachment),
    /// Changes were opened in a stream, or were found again at another commit.
    ChangesAnchored {
        project_id: u64,
        #[serde(with = "as_stored")]
        stream: Box<Metadata>,
        #[serde(with = "as_stored")]
        anchors: Vec<Anchor>,
    },
    /// A function got slower in production, or has recovered. The whole step is kept, since it outlives
    /// the profiles that showed it.
    ProductionChanged {
        project_id: u64,
        change_id: u64,
        #[serde(rename = "finding", serialize_with = "forms::with_sorted_keys")]
        #[serde(deserialize_with = "as_stored::deserialize")]
        step: Box<ProductionStep>,
    },
    ChangeTriaged {
        change_id: u64,
        #[serde(with = "as_stored")]
        triage: Triage,
        /// None if the change is open again. The first release did not record it.
        #[serde(default, with = "as_stored")]
        seen: Option<Seen>,
    },
    ChangeBisected {
        change_id: u64,
        #[serde(with = "as_stored")]
        bisection: Bisection,
    },
    /// The id is that of a change for the webhook, and that of a run for InfluxDB.
    Delivered {
        #[serde(with = "as_stored")]
        target: DeliveryTarget,
        id: u64,
    },
}

impl Event {
    /// Whether a server that takes only profiles has to follow this event.
    pub fn is_about_access(&self) -> bool {
        matches!(
            self,
            Self::ProjectCreated(_)
                | Self::ProjectChanged(_)
                | Self::TokenCreated { .. }
                | Self::TokenRevoked { .. }
        )
    }
}
