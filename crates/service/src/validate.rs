//! Checks on what people send, before it is stored for good.

use perftrail_bench::{Commit, Lineage, Policy};
use perftrail_profile::diff::MAX_PATCH_BYTES;

use crate::error::ServiceError;

const MAX_COMMITS: usize = 10_000;
const MAX_NOTE_BYTES: usize = 4096;

pub fn check_note(note: Option<&str>) -> Result<(), ServiceError> {
    if note.is_some_and(|note| note.len() > MAX_NOTE_BYTES) {
        let message = "the note is longer than the limit of 4,096 bytes; shorten it";
        return Err(ServiceError::Invalid(message.to_owned()));
    }
    Ok(())
}

pub fn check_name(name: Option<&str>) -> Result<(), ServiceError> {
    if name
        .is_some_and(|name| name.is_empty() || name.chars().count() > 60 || name.contains(char::is_control))
    {
        return Err(ServiceError::Invalid("a token's name is one line of up to 60 characters".to_owned()));
    }
    Ok(())
}

/// Pages show links as they are, so no other scheme than the web's may get in.
pub fn check_link(link: Option<&str>) -> Result<(), ServiceError> {
    let Some(link) = link else { return Ok(()) };
    let is_web = link.starts_with("https://") || link.starts_with("http://");
    if !is_web || link.contains(char::is_whitespace) {
        let message = "a link starts with https:// or http://, and has no spaces";
        return Err(ServiceError::Invalid(message.to_owned()));
    }
    check_note(Some(link))
}

pub fn check_lineage(Lineage { hash, branch_tip, commits, .. }: &Lineage) -> Result<(), ServiceError> {
    let texts_of = |Commit { id, parents, after, subject, author, tags }: &Commit| {
        [id].into_iter()
            .chain(parents)
            .chain(after)
            .chain(subject)
            .chain(author)
            .chain(tags)
            .map(String::len)
            .max()
    };
    let longest =
        commits.iter().filter_map(texts_of).chain([hash, branch_tip].into_iter().flatten().map(String::len));
    if commits.len() > MAX_COMMITS || longest.max() > Some(MAX_NOTE_BYTES) {
        let message =
            "a run's lineage is limited to 10,000 commits, with texts of 4,096 bytes; send less of it";
        return Err(ServiceError::Invalid(message.to_owned()));
    }
    Ok(())
}

pub fn check_patch(patch: Option<&str>) -> Result<(), ServiceError> {
    if patch.is_some_and(|patch| patch.len() > MAX_PATCH_BYTES) {
        return Err(ServiceError::Invalid("the diff is larger than the limit of 64 MiB".to_owned()));
    }
    Ok(())
}

pub fn check_retention(days: Option<u16>) -> Result<(), ServiceError> {
    if days == Some(0) {
        let message = "a retention of 0 days would keep nothing; give at least 1";
        return Err(ServiceError::Invalid(message.to_owned()));
    }
    Ok(())
}

/// Reads the text of a `perftrail.toml`. Without one, the policy has no rules.
pub fn parse_policy(text: Option<&str>) -> Result<Policy, ServiceError> {
    Policy::parse(text.unwrap_or_default()).map_err(ServiceError::Invalid)
}
