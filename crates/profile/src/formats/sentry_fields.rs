//! The times, numbers and ids of Sentry's formats, which each SDK writes in its own way.

use perftrail_text::parse_instant;

/// The latest time that is believed, in seconds since 1970: the year 2096. A larger one is in milliseconds.
pub const LATEST_SECOND: f64 = 4e9;
const MAX_ID_BYTES: usize = 64;

/// Parses a time, given in RFC 3339 or as seconds with a fraction, to nanoseconds since 1970.
pub fn parse_time(text: &str) -> Option<i64> {
    let time = match text.parse::<f64>() {
        Ok(seconds) => (seconds * 1e9) as i128,
        // A time without an offset is in UTC.
        Err(_) => parse_instant(text).or_else(|_| parse_instant(&format!("{text}Z"))).ok()?.as_nanosecond(),
    };
    (1..(LATEST_SECOND * 1e9) as i128).contains(&time).then_some(time as i64)
}

/// Parses an integer, or else a float, whose fraction is dropped.
pub fn parse_whole_number(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| Some(text.parse::<f64>().ok()? as i64))
}

/// Normalises an id, so that a UUID is the same with and without its dashes. An empty one gives `None`.
/// Ids go into URLs, so only letters and digits are allowed.
pub fn parse_id(text: &str) -> Result<Option<String>, &'static str> {
    let id = text.replace('-', "").to_ascii_lowercase();
    if id.len() > MAX_ID_BYTES || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err("is not an id of up to 64 letters and digits");
    }
    Ok(if id.is_empty() { None } else { Some(id) })
}
