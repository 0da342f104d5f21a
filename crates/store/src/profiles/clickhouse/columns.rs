//! How times, ids and missing texts are held in the tables' columns.

use perftrail_profile::Function;
use sha2::{Digest, Sha256};

use super::binary::DateTime;

pub const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;
pub const SECONDS_PER_HOUR: i64 = 3600;
pub const SECONDS_PER_DAY: i64 = 86_400;
pub const NANOSECONDS_PER_HOUR: i64 = SECONDS_PER_HOUR * NANOSECONDS_PER_SECOND;
pub const HOURS_PER_DAY: u32 = 24;
/// The last second that is stored. It is the start of a day in 2106, shortly before a `DateTime` ends.
pub const LAST_SECOND: i64 = 49_700 * SECONDS_PER_DAY;

/// The value of an `expires` column for a day that is counted from 1970.
pub fn expiry(day: i64) -> DateTime {
    DateTime(day.saturating_mul(SECONDS_PER_DAY).clamp(0, LAST_SECOND) as u32)
}

/// The second in which a time falls, or the nearest one that a `DateTime` can hold.
pub fn clamped_second(nanoseconds: i64) -> u32 {
    (nanoseconds / NANOSECONDS_PER_SECOND).clamp(0, LAST_SECOND) as u32
}

/// An id on which all servers agree without asking each other. It is stored, so it must stay as it is.
pub fn stable_hash(texts: &[&str]) -> u64 {
    let mut hasher = Sha256::new();
    for text in texts {
        // The length keeps ["ab", "c"] apart from ["a", "bc"].
        hasher.update((text.len() as u64).to_le_bytes());
        hasher.update(text);
    }
    let digest = hasher.finalize();
    u64::from_le_bytes(std::array::from_fn(|index| digest[index]))
}

/// A function's identity in the tables. Its fingerprint has only 32 bits, so two functions may share that.
pub fn function_id(function: &Function) -> u64 {
    stable_hash(&[&function.package, &function.name])
}

/// Most text columns are not nullable, and hold an empty text for none.
pub fn empty_if_none(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}

pub fn none_if_empty(text: String) -> Option<String> {
    if text.is_empty() { None } else { Some(text) }
}
