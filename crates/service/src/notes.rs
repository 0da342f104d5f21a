//! Notes and links that people attach to things.

use crate::ServiceError;

pub fn check_note(note: Option<&str>) -> Result<(), ServiceError> {
    match note.map_or(0, str::len) {
        ..=4096 => Ok(()),
        _ => Err(ServiceError::Invalid(
            "the note is longer than the limit of 4,096 bytes; shorten it".to_owned(),
        )),
    }
}

/// Pages show links as they are, so no other scheme may get in.
pub fn check_link(link: Option<&str>) -> Result<(), ServiceError> {
    let is_web = |link: &str| link.starts_with("https://") || link.starts_with("http://");
    match link.is_none_or(|link| is_web(link) && !link.contains(char::is_whitespace)) {
        true => check_note(link),
        false => {
            Err(ServiceError::Invalid("a link starts with https:// or http://, and has no spaces".to_owned()))
        }
    }
}
