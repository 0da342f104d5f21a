//! The entries of the archive's event log.

use std::collections::BTreeSet;

use perftrail_bench::Metadata;
use perftrail_model::{
    Anchor, Attachment, Bisection, Deletion, DeliveryTarget, ProductionStep, Project, Retraction, SavedRun,
    Seen, Token, Triage,
};
use serde::{Deserialize, Serialize};

use crate::forms::{self, as_stored};
use crate::segment_key::SegmentKey;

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
        #[serde(default)]
        by: Option<String>,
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
        /// Is set if the target refused it for good, and says how.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        refusal: Option<String>,
    },
    Deleted {
        #[serde(with = "as_stored")]
        deletion: Deletion,
        extent: Extent,
    },
    /// Stands in the place of an event of a project that was deleted.
    Erased {},
    /// Stands in the place of a damaged event that an operator chose to go on without.
    Lost {
        /// The tokens that it may have revoked. None if nothing is known of it, which stands for all.
        revoked_tokens: Option<Vec<u64>>,
    },
    /// A kind that a later release has added. It is never written.
    #[serde(other, skip_serializing)]
    Unknown,
}

/// What a deletion covers. Its JSON is a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    Profiles {
        ids: BTreeSet<String>,
        /// Those that held them or their copies.
        segments: BTreeSet<SegmentKey>,
    },
    Project {
        /// The hour of the latest lane, after which no segment has anything of the project.
        last_hour: i64,
        /// Its events are erased, and these keep their ids from being given out again.
        last_run_id: u64,
        last_change_id: u64,
    },
}

impl Event {
    /// Whether a server that takes only profiles has to follow this event.
    pub fn concerns_every_server(&self) -> bool {
        matches!(
            self,
            Self::ProjectCreated(_)
                | Self::ProjectChanged(_)
                | Self::TokenCreated { .. }
                | Self::TokenRevoked { .. }
                | Self::Deleted { .. }
                | Self::Lost { .. }
        )
    }

    /// The project that it adds to, if it names that itself. Others name a run or a change.
    pub fn project_id(&self) -> Option<u64> {
        match self {
            Self::ProjectCreated(project) | Self::ProjectChanged(project) => Some(project.id),
            Self::TokenCreated { token, .. } => Some(token.project_id),
            Self::RunSaved(run) => Some(run.project_id),
            Self::ChangesAnchored { project_id, .. } | Self::ProductionChanged { project_id, .. } => {
                Some(*project_id)
            }
            _ => None,
        }
    }

    /// The hashes of the objects in `logs/` that it needs.
    pub fn logs(&self) -> Vec<&String> {
        match self {
            Self::RunSaved(run) => {
                run.logs.iter().map(|log| &log.sha256).chain(&run.context.patch_sha256).collect()
            }
            Self::ProfileAttached(attachment) => vec![&attachment.sha256],
            Self::ChangeBisected { bisection, .. } => {
                bisection.culprits.iter().flat_map(|culprit| &culprit.patch_sha256).collect()
            }
            _ => Vec::new(),
        }
    }
}
