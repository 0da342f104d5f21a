//! The entries of the archive's event log. Their JSON is a stored format: only ever add to it.

use jiff::Timestamp;
use perftrail_bench::{Metadata, SeriesKey};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Events carry their own ids and times, so that replaying them decides nothing anew.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    ProjectCreated(Project),
    ProjectChanged(Project),
    TokenCreated {
        token: Token,
        sha256: String,
    },
    TokenRevoked {
        token_id: u64,
    },
    RunSaved(Box<SavedRun>),
    /// Changes were opened, or found again at another commit.
    ChangesAnchored {
        project_id: u64,
        stream: Box<Metadata>,
        anchors: Vec<Anchor>,
    },
    ProfileAttached(Attachment),
    /// A function got slower in production, or has recovered. The finding outlives its profiles.
    ProductionChanged {
        project_id: u64,
        change_id: u64,
        finding: serde_json::Value,
    },
    ChangeTriaged {
        change_id: u64,
        triage: Triage,
    },
    Delivered {
        target: Target,
        id: u64,
    },
    RunRetracted {
        run_id: u64,
        retraction: Retraction,
    },
}

impl Event {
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Project {
    pub id: u64,
    pub name: String,
    /// For new profiles; null leaves it to the server.
    pub retention_days: Option<u16>,
}

/// All about a token but its secret, of which only a hash is kept.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub id: u64,
    pub project_id: u64,
    pub scope: Scope,
    pub note: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Ingest,
    Read,
    Write,
    Admin,
}

impl Scope {
    pub fn allows(self, needed: Self) -> bool {
        self == needed || self == Self::Admin || self == Self::Write && needed != Self::Admin
    }

    pub fn as_str(self) -> &'static str {
        ["ingest", "read", "write", "admin"][self as usize]
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SavedRun {
    pub id: u64,
    pub project_id: u64,
    /// A hash of the logs' content and the metadata that was given.
    pub identity: String,
    /// Added to the commit time in InfluxDB, where another comparison has taken that.
    pub nanosecond: u32,
    pub metadata: Metadata,
    pub logs: Vec<StoredLog>,
    #[serde(default)]
    pub context: RunContext,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct RunContext {
    /// The text of `perftrail.toml`.
    pub policy: Option<String>,
    /// The branch whose history this one starts from.
    pub history_branch: Option<String>,
    /// The repository's web page, for links to commits.
    pub repository_url: Option<String>,
    /// An old result, of which no one is notified.
    pub is_backfill: bool,
    pub is_imported: bool,
}

/// What lets a change be known again when its history is examined anew.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    pub id: u64,
    pub kind: Kind,
    pub commit: String,
    pub commit_time: Timestamp,
    /// Some of its series.
    pub witnesses: Vec<SeriesKey>,
    pub is_news: bool,
}

/// In order of importance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Regression,
    Failure,
    Missing,
    Quiet,
    Drift,
    Improvement,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Open,
    Accepted,
    Dismissed,
    Recovered,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Triage {
    pub state: State,
    pub note: Option<String>,
    pub link: Option<String>,
}

/// A webhook gets changes, and InfluxDB runs.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Webhook,
    Influx,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        ["regression", "failure", "missing", "quiet", "drift", "improvement"][self as usize]
    }
}

impl State {
    pub fn as_str(self) -> &'static str {
        ["open", "accepted", "dismissed", "recovered"][self as usize]
    }
}

/// A profile of one side of a run. Its bytes are kept like a log's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Attachment {
    pub run_id: u64,
    pub side: Side,
    /// The package, or the end of its path; empty for all.
    pub pkg: String,
    /// Without `Benchmark`; empty for all of the package.
    pub benchmark: String,
    pub name: String,
    pub sha256: String,
    /// Prefixes of application code.
    #[serde(default)]
    pub in_app: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StoredLog {
    pub side: Side,
    /// A relative path with `/` between its parts.
    pub name: String,
    pub sha256: String,
    pub bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Baseline,
    Experiment,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Retraction {
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    pub note: Option<String>,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Baseline, Self::Experiment];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Experiment => "experiment",
        }
    }
}

impl StoredLog {
    /// Like `baseline/old.txt`: unique within a run.
    pub fn path(&self) -> String {
        format!("{}/{}", self.side.as_str(), self.name)
    }
}
