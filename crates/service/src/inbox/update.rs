//! Brings the inbox up to date: reads points and profiles, lets `detect` judge them, and stores the outcome.

use std::sync::Arc;

use jiff::Timestamp;
use perftrail_bench::Metadata;
use perftrail_model::{Change, Project, Seen, Stream, Timeline};
use perftrail_store::Event;

use super::candidates::add_candidates;
use super::production;
use crate::causes::benchmarks::add_causes;
use crate::clock::Clock;
use crate::derived::timeline::{self, Extent};
use crate::detect::tuning::{INHERITED_POINTS, SCREENED_POINTS};
use crate::detect::{
    EarlierDecisions, assign_ids, find_changes, group_by_cause, is_trunk, quiet_change, quiet_from,
    recent_changes,
};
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
    /// Only the stream with this key.
    Stream(&'a Metadata),
    /// All streams, but not production.
    Benchmarks,
    /// All streams and production, for someone who is waiting to read the inbox.
    Everything,
    /// The same, but a large store of profiles is left to upkeep, so that no page takes seconds.
    AtOnce,
    /// Production and the streams with new runs, in the background. Others wait, since a backfill may be half done.
    Upkeep,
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
            UpdateScope::Upkeep => {
                let now = self.clock.now();
                let streams = self.journal.index.unexamined_streams(project.id, now.as_second())?;
                let mut with_news = streams.iter().filter(|stream| stream.announces && !stream.is_examined);
                let examined = with_news.try_for_each(|stream| self.examine_stream(stream, now));
                self.examine_production(project, UPKEEP_INTERVAL_SECONDS).and(examined)
            }
            UpdateScope::Everything => {
                production::despite_an_outage(self.examine_production(project, READER_INTERVAL_SECONDS))?;
                self.examine_streams(project, None)
            }
            UpdateScope::AtOnce => {
                production::despite_an_outage(self.examine_small_production(project))?;
                self.examine_streams(project, None)
            }
        }
    }

    /// Is called before a stream gets or loses a point. `is_news` holds for a new run, and not for a backfill or a
    /// retraction.
    ///
    /// The last point decides whether an examination's changes are announced. So points of the other kind that still
    /// wait are examined first.
    pub(crate) fn before_change(
        &self,
        project: &Project,
        key: &Metadata,
        is_news: bool,
    ) -> Result<(), ServiceError> {
        match self.journal.index.stream_of(project.id, key)? {
            Some(stream) if !stream.is_examined && stream.announces != is_news => {
                self.examine_stream(&stream, self.clock.now())
            }
            _ => Ok(()),
        }
    }

    /// Opens the changes that a new run shows.
    ///
    /// A long history is first *screened*: only its latest points are searched. If they show no new change, the
    /// whole waits for upkeep or a reader. What the inbox holds thus always comes from the whole history.
    pub(crate) fn after_save(&self, project: &Project, key: &Metadata) -> Result<(), ServiceError> {
        let index = &self.journal.index;
        let Some(stream) = index.stream_of(project.id, key)?.filter(|stream| !stream.is_examined) else {
            return Ok(());
        };
        let latest = timeline::load(index, &stream, Extent::latest(SCREENED_POINTS))?;
        if !latest.may_lack_older || latest.inherited > 0 {
            return self.examine_stream(&stream, self.clock.now());
        }
        let levels = timeline::levels(index, &latest, &latest.points)?;
        let shown = recent_changes(&latest, &levels, &index.changes(&stream)?);
        let shown_before = index.screened(&stream)?;
        if !shown.is_subset(&shown_before) {
            self.examine_stream(&stream, self.clock.now())?;
        }
        if shown != shown_before {
            index.set_screened(&stream, &shown)?;
        }
        Ok(())
    }

    /// Whether [`UpdateScope::AtOnce`] leaves the inbox without what production has shown for some time.
    pub fn is_production_behind(&self, project: &Project) -> Result<bool, ServiceError> {
        let now = self.clock.now().as_second();
        let earlier = self.journal.index.production_examination(project.id)?;
        Ok(earlier.is_none_or(|last| (now - last.examined_second).abs() > READER_INTERVAL_SECONDS)
            && self.is_large(project)?)
    }

    fn is_large(&self, project: &Project) -> Result<bool, ServiceError> {
        let Some(profiles) = self.profiles.open_if_any()? else { return Ok(false) };
        production::is_large(&self.journal, profiles, project)
    }

    fn examine_small_production(&self, project: &Project) -> Result<(), ServiceError> {
        if self.is_large(project)? {
            return Ok(());
        }
        self.examine_production(project, READER_INTERVAL_SECONDS)
    }

    fn examine_streams(&self, project: &Project, only: Option<&Metadata>) -> Result<(), ServiceError> {
        let now = self.clock.now();
        let streams = match only {
            Some(key) => Vec::from_iter(self.journal.index.stream_of(project.id, key)?),
            None => self.journal.index.unexamined_streams(project.id, now.as_second())?,
        };
        for stream in streams {
            if only.is_none()
                || !stream.is_examined
                || stream.quiet_second.is_some_and(|second| second < now.as_second())
            {
                self.examine_stream(&stream, now)?;
            }
        }
        Ok(())
    }

    fn examine_stream(&self, stream: &Stream, now: Timestamp) -> Result<(), ServiceError> {
        let index = &self.journal.index;
        self.bound_old_decisions(stream)?;
        let timeline = timeline::load(index, stream, Extent::Own { inherited: INHERITED_POINTS })?;
        let mut found = find_changes(&timeline, &timeline::levels(index, &timeline, &timeline.points)?);
        add_causes(&self.journal.archive, index, &timeline, &mut found)?;
        let mut found = group_by_cause(found, &timeline.policy);

        let first_branch = index.first_stream_beside(stream)?.and_then(|first| first.key.branch);
        let quiet_from =
            quiet_from(&timeline, is_trunk(stream.key.branch.as_deref(), first_branch.as_deref()));
        let is_quiet = quiet_from.is_some_and(|time| time <= now);
        if is_quiet {
            found.push(quiet_change(&timeline));
        }

        let mut changes = self.journal.commit(|| self.decide_anchors(stream, &timeline, &found))?;
        index.read_commits(stream.project_id, stream.key.repository.as_deref(), |commits| {
            changes.iter_mut().try_for_each(|change| add_candidates(change, &timeline, commits))
        })?;
        index.set_changes(stream, &changes, quiet_from.map(Timestamp::as_second), is_quiet)?;
        self.bound_old_decisions(stream)
    }

    /// The result is the changes with their ids. Only those that are new or have moved make an event.
    fn decide_anchors(
        &self,
        stream: &Stream,
        timeline: &Timeline,
        found: &[Change],
    ) -> Result<Decision<Vec<Change>>, ServiceError> {
        let known = self.journal.index.anchors(stream)?;
        let earlier = EarlierDecisions {
            anchors: &known,
            seen: &self.journal.index.seen(stream)?,
            last_id: self.journal.index.last_change_id()?,
            announces: stream.announces,
        };
        let (changes, mut anchors): (Vec<_>, Vec<_>) =
            assign_ids(found.to_vec(), timeline, &earlier).into_iter().unzip();
        anchors.retain(|anchor| !known.contains(anchor));
        if anchors.is_empty() {
            return Ok(Decision::Done(changes));
        }
        let stream_key = Box::new(stream.key.clone());
        let event = Event::ChangesAnchored { project_id: stream.project_id, stream: stream_key, anchors };
        Ok(Decision::Append(event, changes))
    }

    /// The first release did not record what a decision covered. Such a one covers what its change last
    /// showed, or in an index that has been rebuilt, what it shows first.
    fn bound_old_decisions(&self, stream: &Stream) -> Result<(), ServiceError> {
        let index = &self.journal.index;
        let bound_next = || {
            let Some(change) = index.decided_without_seen(stream)? else { return Ok(Decision::Done(false)) };
            let seen = Some(Seen::of(&change));
            Ok(Decision::Append(
                Event::ChangeTriaged { change_id: change.id, triage: change.triage, seen },
                true,
            ))
        };
        while index.decided_without_seen(stream)?.is_some() && self.journal.commit(bound_next)? {}
        Ok(())
    }

    fn examine_production(&self, project: &Project, interval_seconds: i64) -> Result<(), ServiceError> {
        let Some(profiles) = self.profiles.open_if_any()? else { return Ok(()) };
        production::examine(&self.journal, profiles, project, self.clock.now(), interval_seconds)
    }
}
