//! Projects, and the tokens that give access to them.

use jiff::Timestamp;
use strum::{Display, EnumString};

/// Commands work on this project unless they name another, and its admins administer all projects.
pub const DEFAULT_PROJECT_ID: u64 = 1;

/// The owner of a set of runs, changes and profiles. Nothing is shared between projects.
#[derive(Debug, Clone, PartialEq)]
pub struct Project {
    pub id: u64,
    pub name: String,
    /// How long new profiles are kept. None leaves that to the server.
    pub retention_days: Option<u16>,
}

/// A request to create a project.
#[derive(Debug, Default)]
pub struct NewProject {
    pub name: String,
    /// None takes the lowest free id.
    pub id: Option<u64>,
    pub retention_days: Option<u16>,
}

/// Everything about a token but its secret, of which only a hash is kept.
#[derive(Debug, Clone)]
pub struct Token {
    pub id: u64,
    pub project_id: u64,
    pub scope: Scope,
    /// It stands beside the token's id in whatever the token signs.
    pub name: Option<String>,
    pub note: Option<String>,
    pub created: Timestamp,
    pub created_by: Option<String>,
    pub expires: Option<Timestamp>,
}

impl Token {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }
}

/// A request to create a token.
#[derive(Debug, Clone)]
pub struct NewToken {
    pub scope: Scope,
    pub name: Option<String>,
    pub note: Option<String>,
    pub expires: Option<Timestamp>,
}

/// A token as it stands today.
#[derive(Debug, Clone)]
pub struct TokenState {
    pub token: Token,
    /// The name of its project.
    pub project: String,
    pub revoked: bool,
}

/// What a token may do.
#[derive(Debug, Clone, Copy, PartialEq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    /// Send profiles, and read nothing. This is the key in a DSN, which ships inside applications.
    Ingest,
    Read,
    /// Read, send profiles, save runs and triage.
    Write,
    /// All of that, and manage projects and tokens.
    Admin,
}

impl Scope {
    pub fn allows(self, needed: Self) -> bool {
        match self {
            Self::Admin => true,
            Self::Write => needed != Self::Admin,
            Self::Ingest | Self::Read => needed == self,
        }
    }
}
