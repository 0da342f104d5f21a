//! Where data lives: the [`Archive`], which is the truth, and the [`Index`], which is remade from it.
//!
//! Everything here blocks; callers in async code use a blocking thread. Nothing here parses a
//! benchmark format or knows an HTTP route. Internal to perftrail: no stable Rust API.

mod archive;
mod error;
mod event;
mod index;
mod sqlite;

pub use archive::{Archive, content_hash};
pub use error::StoreError;
pub use event::{Event, Project, Retraction, SavedRun, Side, StoredLog};
pub use index::{Index, IndexWriter, Run, RunFilter};
