//! What the archive notes about its lanes of segments. The JSON of these objects is a stored format.

use std::collections::BTreeMap;

use bytes::Bytes;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use super::Archive;
use crate::error::StoreError;
use crate::segment_key::{Lane, SegmentKey};

pub(super) const MANIFESTS: &str = "manifests";
pub(super) const BACKLOG: &str = "backlog";
const COPIES: &str = "copies";

/// The segments that a lane is known to have. Retention leaves gaps in their numbers, so only this tells a
/// lost segment from an expired one once the index is gone too.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// By sequence number, the day on which the segment expires.
    pub segments: BTreeMap<u64, i64>,
}

/// Says that a lane has acknowledged segments which the index may lack.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct BacklogEntry {
    /// The segments up to this sequence number are indexed.
    pub after: u64,
    /// When the first of the others arrived. This and `held_until` are seconds since 1970.
    pub since: i64,
    /// Until then its writer is known to be alive, and other processes leave the lane to it.
    pub held_until: i64,
}

impl Archive {
    /// It is empty for a lane that has none.
    pub fn manifest(&self, lane: &Lane) -> Result<Manifest, StoreError> {
        Ok(self.get_sealed(&note_path(MANIFESTS, lane))?.unwrap_or_default())
    }

    pub fn put_manifest(&self, lane: &Lane, manifest: &Manifest) -> Result<(), StoreError> {
        self.put_sealed(&note_path(MANIFESTS, lane), manifest)
    }

    pub fn delete_manifest(&self, lane: &Lane) -> Result<(), StoreError> {
        self.delete(&note_path(MANIFESTS, lane))
    }

    /// The lanes from `first_hour` on that have a manifest, even if all their segments are lost.
    pub fn lanes_with_manifests(&self, first_hour: i64) -> Result<Vec<Lane>, StoreError> {
        self.lanes_below(MANIFESTS, first_hour)
    }

    pub fn backlog(&self) -> Result<Vec<(Lane, BacklogEntry)>, StoreError> {
        let mut backlog = Vec::new();
        for lane in self.lanes_below(BACKLOG, 0)? {
            let entry = match self.get_sealed(&note_path(BACKLOG, &lane)) {
                // Reading a whole lane again does no harm.
                Err(StoreError::Damaged { .. }) => {
                    Some(BacklogEntry { since: lane.hour * 3600, ..Default::default() })
                }
                other => other?,
            };
            backlog.extend(entry.map(|entry| (lane, entry)));
        }
        Ok(backlog)
    }

    pub fn put_in_backlog(&self, lane: &Lane, entry: &BacklogEntry) -> Result<(), StoreError> {
        self.put_sealed(&note_path(BACKLOG, lane), entry)
    }

    pub fn remove_from_backlog(&self, lane: &Lane) -> Result<(), StoreError> {
        self.delete(&note_path(BACKLOG, lane))
    }

    /// Notes that a segment repeats a profile which the index has from another, so that deleting finds it.
    pub fn note_copies_in(&self, key: &SegmentKey) -> Result<(), StoreError> {
        self.create(&copies_path(key), Bytes::new())?;
        Ok(())
    }

    pub fn segments_with_copies(&self) -> Result<Vec<SegmentKey>, StoreError> {
        let mut keys = Vec::new();
        for lane in self.lanes_below(COPIES, 0)? {
            for name in self.children(&note_path(COPIES, &lane))? {
                keys.extend(name.parse().ok().map(|sequence| SegmentKey { lane: lane.clone(), sequence }));
            }
        }
        Ok(keys)
    }

    pub fn forget_copies_in(&self, key: &SegmentKey) -> Result<(), StoreError> {
        self.delete(&copies_path(key))
    }
}

fn note_path(folder: &str, lane: &Lane) -> Path {
    Path::from(format!("{folder}/{lane}"))
}

fn copies_path(key: &SegmentKey) -> Path {
    Path::from(format!("{COPIES}/{}/{}", key.lane, key.sequence))
}
