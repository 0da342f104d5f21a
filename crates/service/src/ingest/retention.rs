//! How long profiles are kept.

use jiff::{SignedDuration, Timestamp};
use perftrail_model::Project;
use perftrail_store::profiles::NANOSECONDS_PER_DAY;

/// A sender that mistakes its time zone is up to 14 hours ahead.
const MAX_LEAD: SignedDuration = SignedDuration::from_hours(24);

/// The days that an upload's profiles are to be kept, as far as its request and its server say.
#[derive(Clone, Copy)]
pub struct Retention {
    /// It takes precedence over the project's own.
    pub requested: Option<u16>,
    /// It counts where the project has none.
    pub default: u16,
}

/// When something came in.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    /// The last event that was known.
    pub after_event: u64,
    pub now: Timestamp,
    /// It is earlier than `now` if the clock has jumped, so that nothing is refused as too old for that.
    pub believed_now: Timestamp,
}

impl Retention {
    pub(super) fn days_in(self, project: &Project) -> u16 {
        self.requested.or(project.retention_days).unwrap_or(self.default)
    }
}

/// What starts in the future would count in every query until then, and outlive its retention.
pub fn check_not_in_future(start: i64, now: Timestamp) -> Result<(), String> {
    let start = Timestamp::from_nanosecond(start.into()).unwrap_or_default();
    if start.duration_since(now) <= MAX_LEAD {
        return Ok(());
    }
    Err(format!(
        "it is from {start:.0}, but it is only {now:.0} here; correct the wrong clock, or give its time with --at"
    ))
}

/// The time from which a profile's retention counts. A claimed duration must not stretch that beyond now.
pub fn counted_from(start: i64, end: i64, now: Timestamp) -> i64 {
    end.min(start.max(now.as_nanosecond() as i64))
}

/// The first day, counted from 1970, on which something that ended at `end` is gone. None if it is too old
/// already.
pub fn expiry_day(now: Timestamp, end: i64, retention_days: u16) -> Option<i64> {
    let age = now.as_nanosecond() - i128::from(end);
    if age >= i128::from(retention_days) * i128::from(NANOSECONDS_PER_DAY) {
        return None;
    }
    Some(end / NANOSECONDS_PER_DAY + i64::from(retention_days) + 1)
}
