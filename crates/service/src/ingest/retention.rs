//! How long profiles are kept.

use jiff::Timestamp;
use perftrail_model::Project;
use perftrail_store::profiles::NANOSECONDS_PER_DAY;

/// The days that an upload's profiles are to be kept, as far as its request and its server say.
#[derive(Clone, Copy)]
pub struct Retention {
    /// It takes precedence over the project's own.
    pub requested: Option<u16>,
    /// It counts where the project has none.
    pub default: u16,
}

impl Retention {
    pub(super) fn days_in(self, project: &Project) -> u16 {
        self.requested.or(project.retention_days).unwrap_or(self.default)
    }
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
