//! Brings the inbox up to date: reads points and profiles, lets `detect` judge them, and stores the outcome.

use std::sync::Arc;

use jiff::Timestamp;
use perftrail_bench::Metadata;
use perftrail_model::{Anchor, Change, Project, Stream, Timeline};
use perftrail_store::Event;

use super::production;
use crate::causes::benchmarks::add_causes;
use crate::clock::Clock;
use crate::derived::timeline;
use crate::detect::{EarlierDecisions, Findings, assign_ids, find_changes, group_by_cause};
use crate::error::ServiceError;
use crate::journal::{Decision, Journal};
use crate::profiles::ProfileStore;

/// How often upkeep searches a large store of profiles.
const UPKEEP_INTERVAL_SECONDS: i64 = 900;
/// A reader waits for that search only if upkeep has clearly not been running.
const READER_INTERVAL_SECONDS: i64 = 4 * UPKEEP_INTERVAL_SECONDS;

/// How much of the inbox to bring up to date.
#[derive(Clone, Copy)]
pub enum UpdateScope<'a> {
    /// Only the stream with this key, as a save needs.
    Stream(&'a Metadata),
    /// All streams, but not production.
    Benchmarks,
    /// All streams and production, for someone who is waiting to read the inbox.
    Everything,
    /// Only production, as upkeep does in the background. Streams wait, since a backfill may be half done.
    Production,
}

/// Looks for changes. No other part does, so whoever wants the inbox to be current calls it before asking.
#[derive(Clone)]
pub struct InboxUpdater {
    pub(crate) journal: Arc<Journal>,
    pub(crate) profiles: Arc<ProfileStore>,
    pub(crate) clock: Clock,
}

impl InboxUpdater {
    /// It is cheap when nothing has happened: only streams and profiles that have changed are examined.
    pub fn update(&self, project: &Project, scope: UpdateScope) -> Result<(), ServiceError> {
        match scope {
            UpdateScope::Stream(key) => self.examine_streams(project, Some(key)),
            UpdateScope::Benchmarks => self.examine_streams(project, None),
            UpdateScope::Production => self.examine_production(project, UPKEEP_INTERVAL_SECONDS),
            UpdateScope::Everything => {
                production::despite_an_outage(self.examine_production(project, READER_INTERVAL_SECONDS))?;
                self.examine_streams(project, None)
            }
        }
    }

    fn examine_streams(&self, project: &Project, only: Option<&Metadata>) -> Result<(), ServiceError> {
        let now = self.clock.now();
        for stream in self.journal.index.streams(project.id)? {
            let is_in_scope = only.is_none_or(|key| *key == stream.key);
            let has_gone_quiet = stream.quiet_second.is_some_and(|second| second < now.as_second());
            if is_in_scope && (!stream.is_examined || has_gone_quiet) {
                self.examine_stream(&stream, now)?;
            }
        }
        Ok(())
    }

    fn examine_stream(&self, stream: &Stream, now: Timestamp) -> Result<(), ServiceError> {
        let index = &self.journal.index;
        let timeline = timeline::load(index, stream)?;
        let Findings { mut changes, quiet_from } =
            find_changes(&timeline, &timeline::levels(index, &timeline, &timeline.points)?, now);
        add_causes(&self.journal.archive, index, &timeline, &mut changes)?;
        let mut changes = group_by_cause(changes, &timeline.policy);

        let anchors = self.journal.commit(|| self.decide_anchors(stream, &timeline, &changes))?;
        for (change, anchor) in changes.iter_mut().zip(anchors) {
            change.id = anchor.id;
        }
        Ok(index.set_changes(stream, &changes, quiet_from.map(Timestamp::as_second))?)
    }

    /// The result is the anchor of each change. Only those that are new or have moved make an event.
    fn decide_anchors(
        &self,
        stream: &Stream,
        timeline: &Timeline,
        changes: &[Change],
    ) -> Result<Decision<Vec<Anchor>>, ServiceError> {
        let known = self.journal.index.anchors(stream)?;
        let earlier = EarlierDecisions {
            anchors: &known,
            last_id: self.journal.index.last_change_id()?,
            announces: stream.announces,
        };
        let anchors = assign_ids(changes, timeline, &earlier);
        let changed: Vec<_> = anchors.iter().filter(|anchor| !known.contains(anchor)).cloned().collect();
        if changed.is_empty() {
            return Ok(Decision::Done(anchors));
        }
        let event = Event::ChangesAnchored {
            project_id: stream.project_id,
            stream: Box::new(stream.key.clone()),
            anchors: changed,
        };
        Ok(Decision::Append(event, anchors))
    }

    fn examine_production(&self, project: &Project, interval_seconds: i64) -> Result<(), ServiceError> {
        let Some(profiles) = self.profiles.open_if_any()? else { return Ok(()) };
        production::examine(&self.journal, profiles, project, self.clock.now(), interval_seconds)
    }
}
