//! What CI systems know about a run, and how a report gets back to them.
//!
//! GitHub Actions, GitLab CI and TeamCity describe the commit that they build in environment variables.
//! [`SourcedMetadata`] combines that with flags, logs and git into a run's metadata, [`lineage()`] adds the
//! commit's ancestry, and [`merge_base()`] finds the commit that a pull request should be compared with. In the
//! other direction, [`upsert_comment`] and [`append_step_summary`] show a report on GitHub.
//!
//! Outside CI the same calls work, and fall back on git. Nothing here knows of storage or terminals, or
//! what a report says. Errors are messages for people. Internal to perftrail: no stable Rust API.

mod environment;
mod github_comment;
mod lineage;
mod merge_base;
mod metadata;
mod push;
mod repository;
mod step_summary;
mod trigger;

pub use github_comment::{CommentOutcome, upsert_comment};
pub use lineage::{is_in_merge_queue, lineage};
pub use merge_base::merge_base;
pub use metadata::{MetadataFlags, SourcedMetadata};
pub use repository::{repository_name, repository_url};
pub use step_summary::{append_step_summary, has_step_summary};
