//! Where data lives: the [`Archive`], which is the truth, and the indexes that are remade from it.
//!
//! Everything here blocks; callers in async code use a blocking thread. Nothing here parses a
//! format or knows an HTTP route. Internal to perftrail: no stable Rust API.

mod archive;
mod error;
mod event;
mod index;
mod place;
pub mod profiles;
pub mod segments;
mod sqlite;

pub use archive::{Archive, content_hash};
pub use error::StoreError;
pub use event::{
    Anchor, Attachment, Event, Kind, Project, Retraction, RunContext, SavedRun, Scope, Side, State,
    StoredLog, Target, Token, Triage,
};
pub use index::{
    Exercise, Figures, Index, IndexWriter, Level, Point, Run, RunFilter, StoredChange, Stream, TokenState,
};
pub use place::Place;
