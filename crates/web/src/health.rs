//! How the work beside the routes is going. The server's threads report here, and `/readyz` and `/metrics` tell.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use strum::Display;

/// A duty that has not finished a round for this long counts as dead.
const LONGEST_ROUND: Duration = Duration::from_secs(30 * 60);

/// One kind of work that a server repeats. Its name is a label in the metrics.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Duty {
    /// Checks that the event log is whole.
    Events,
    /// Keeps the index of profiles in step with the archive.
    Index,
    /// Indexes what was acknowledged while the index failed.
    Backlog,
    Retention,
    /// Searches production for changes.
    Inbox,
    Webhook,
    Influx,
}

/// How a duty's last round went.
#[derive(Debug, Clone, Copy, PartialEq, Display)]
#[strum(serialize_all = "snake_case")]
pub enum DutyState {
    Ok,
    /// It waits for another service or for a person. The server still takes profiles, and loses none.
    Waiting,
    Failed,
    Panicked,
    /// Its round does not end.
    Dead,
}

/// The messages that a target of deliveries has not taken.
#[derive(Clone, Copy, Default)]
pub struct Undelivered {
    pub pending: usize,
    /// They have been set aside, and their changes are still open.
    pub refused: usize,
}

/// The state of each duty that has begun. Its clones share that.
#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<BTreeMap<Duty, Report>>>);

#[derive(Clone, Copy)]
struct Report {
    state: DutyState,
    /// When the next round should begin.
    due: Instant,
    undelivered: Option<Undelivered>,
}

impl DutyState {
    pub const ALL: [Self; 5] = [Self::Ok, Self::Waiting, Self::Failed, Self::Panicked, Self::Dead];

    pub fn is_ready(self) -> bool {
        matches!(self, Self::Ok | Self::Waiting)
    }
}

impl Health {
    /// Notes how a round has ended, and how long the pause before the next is.
    pub fn report(&self, duty: Duty, state: DutyState, pause: Duration) {
        let mut reports = self.reports();
        let undelivered = reports.get(&duty).and_then(|report| report.undelivered);
        reports.insert(duty, Report { state, due: Instant::now() + pause, undelivered });
    }

    pub fn report_undelivered(&self, duty: Duty, undelivered: Undelivered) {
        self.reports().entry(duty).and_modify(|report| report.undelivered = Some(undelivered));
    }

    pub fn duties(&self, now: Instant) -> Vec<(Duty, DutyState, Option<Undelivered>)> {
        let state_of =
            |report: &Report| if now > report.due + LONGEST_ROUND { DutyState::Dead } else { report.state };
        self.reports().iter().map(|(duty, report)| (*duty, state_of(report), report.undelivered)).collect()
    }

    fn reports(&self) -> MutexGuard<'_, BTreeMap<Duty, Report>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
