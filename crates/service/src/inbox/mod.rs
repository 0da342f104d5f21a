//! The inbox of changes.
//!
//! Changes follow from points and profiles, so they can always be found again. Only a change's id, its place
//! and the decisions about it are events. [`InboxUpdater::update`] is the one step that looks for changes,
//! [`Inbox`] reads what it has found, and [`Triager`] records what people decide.

mod bisections;
mod candidates;
mod leaks;
mod production;
mod query;
mod scope;
mod triage;
mod update;

pub use self::bisections::Bisections;
pub use self::query::Inbox;
pub use self::triage::{Triaged, Triager};
pub use self::update::{InboxUpdater, UpdateScope};
