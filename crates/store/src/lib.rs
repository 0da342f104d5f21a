//! Where data lives: the [`Archive`], which is the truth, and the indexes that are remade from it.
//!
//! Everything here blocks; callers in async code use a blocking thread. Nothing here parses a
//! format or knows an HTTP route. Internal to perftrail: no stable Rust API.

mod archive;
mod error;
mod event;
mod index;
pub mod profiles;
pub mod segments;
mod sqlite;

pub use archive::{Archive, content_hash};
pub use error::StoreError;
pub use event::{Event, Project, Retraction, SavedRun, Scope, Side, StoredLog, Token};
pub use index::{Index, IndexWriter, Run, RunFilter, TokenState};
