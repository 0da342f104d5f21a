//! Finds the damaged logs and segments of an archive. Damage that an operator has skipped is left out.

use std::collections::{BTreeMap, BTreeSet};

use perftrail_store::profiles::{ProfileIndex, StoredProfile};
use perftrail_store::segments::{Lane, SegmentKey};
use perftrail_store::{Archive, StoreError};
use perftrail_text::count;

use super::damage::{Damage, REMADE};
use super::events::EventLog;
use crate::profiles::{Calendar, readable_manifest};

pub fn damaged_logs(archive: &Archive, events: &EventLog) -> Result<Vec<Damage>, StoreError> {
    let mut damage = Vec::new();
    for (sha256, needs) in &events.logs {
        if let Err(error) = archive.log(sha256) {
            let mut costs = Vec::from_iter(needs.iter().map(|need| need.cost.as_str()));
            costs.dedup();
            let cost = costs.join("; ");
            damage.extend(
                unskipped(archive, error)?.map(|(object, problem)| Damage::new(object, problem, cost)),
            );
        }
    }
    Ok(damage)
}

/// These objects only prove that others exist, so the store works without them.
pub fn damaged_bookkeeping(archive: &Archive) -> Result<Vec<Damage>, StoreError> {
    let mut outcomes = vec![archive.checkpoint().map(drop), archive.retention_state().map(drop)];
    for lane in archive.lanes_with_manifests(0)? {
        outcomes.push(archive.manifest(&lane).map(drop));
    }
    let as_damage = |error| match error {
        StoreError::Damaged { object, problem } => Ok(Damage::new(object, problem, REMADE)),
        other => Err(other),
    };
    outcomes.into_iter().filter_map(Result::err).map(as_damage).collect()
}

/// What a walk through all segments has found.
#[derive(Default)]
pub struct Segments {
    pub count: u64,
    pub records: u64,
    /// Those that the archive itself shows to be damaged or missing.
    pub damage: Vec<Damage>,
    /// The segments that only the index knows of.
    pub unknown: Vec<SegmentKey>,
    /// The index's profiles whose records are damaged or gone, whether or not that has been skipped.
    pub lost_profiles: Vec<StoredProfile>,
    /// The index's segments that the archive lacks.
    pub gone: Vec<SegmentKey>,
}

impl Segments {
    /// The `index` tells which profiles a damaged segment had.
    pub fn read(
        archive: &Archive,
        calendar: &Calendar,
        index: Option<&dyn ProfileIndex>,
    ) -> Result<Self, StoreError> {
        let mut lanes = BTreeSet::new();
        if let Some(index) = index {
            lanes.extend(index.last_segments(0)?.into_iter().map(|(key, _)| key.lane));
        }
        lanes.extend(archive.lanes_with_manifests(0)?.into_iter().chain(archive.lanes(0)?));
        let mut found = Self::default();
        for lane in &lanes {
            found.read_lane(archive, calendar, index, lane)?;
        }
        Ok(found)
    }

    fn read_lane(
        &mut self,
        archive: &Archive,
        calendar: &Calendar,
        index: Option<&dyn ProfileIndex>,
        lane: &Lane,
    ) -> Result<(), StoreError> {
        // What these two promise was in the archive before it is listed.
        let indexed = index.map_or(Ok(BTreeMap::new()), |index| index.segments_of(lane))?;
        let listed = readable_manifest(archive, lane)?.segments;
        let mut sequences = BTreeSet::from_iter(archive.sequences(lane, 0)?);
        sequences.extend(indexed.keys().chain(listed.keys()));

        let mut profiles = None;
        for sequence in sequences {
            let key = lane.segment(sequence);
            let mut whole = Vec::new();
            let mut errors = Vec::new();
            match (archive.segment(&key)?, listed.get(&sequence).or(indexed.get(&sequence))) {
                (Some(segment), _) => {
                    self.count += 1;
                    for record in segment.records() {
                        match record {
                            Ok((location, _)) => whole.push(location),
                            Err(error) => errors.push(error),
                        }
                    }
                    self.records += whole.len() as u64;
                    if errors.is_empty() {
                        continue;
                    }
                }
                (None, Some(expires)) if !calendar.may_be_gone(*expires)? => {
                    self.gone.extend(indexed.contains_key(&sequence).then(|| key.clone()));
                    if listed.contains_key(&sequence) {
                        errors.push(StoreError::missing(&key));
                    } else {
                        self.unknown.push(key.clone());
                    }
                }
                (None, _) => continue,
            }

            if let (None, Some(index)) = (&profiles, index) {
                profiles = Some(index.profiles_in(lane)?);
            }
            let is_lost = |it: &&StoredProfile| it.location.segment == key && !whole.contains(&it.location);
            let lost: Vec<_> = profiles.iter().flatten().filter(is_lost).cloned().collect();
            let cost = if indexed.contains_key(&sequence) {
                cost_of(&lost)
            } else {
                "its profiles are lost".to_owned()
            };
            for error in errors {
                self.damage.extend(
                    unskipped(archive, error)?.map(|(object, problem)| Damage::new(object, problem, &cost)),
                );
            }
            self.lost_profiles.extend(lost);
        }
        Ok(())
    }
}

/// Like `it costs 2 profiles of project 1, such as 1a2b`.
pub fn cost_of(lost: &[StoredProfile]) -> String {
    let Some(StoredProfile { info, .. }) = lost.first() else {
        return "it costs no profile, though it may cost some transactions".to_owned();
    };
    format!("it costs {}, such as {} of project {}", count(lost.len(), "profile"), info.id, info.project_id)
}

/// The object and the problem of damage that still counts. Any other error is passed on.
fn unskipped(archive: &Archive, error: StoreError) -> Result<Option<(String, String)>, StoreError> {
    let StoreError::Damaged { object, problem } = error else { return Err(error) };
    Ok((!archive.is_skipped(&object, &problem)?).then_some((object, problem)))
}
