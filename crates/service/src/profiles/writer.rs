//! Makes profiles durable: first as segments of the archive, and then as rows of the index.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use perftrail_store::Archive;
use perftrail_store::profiles::{
    ClickHouseIndex, Entry, IndexedSegment, ProfileIndex, SqliteIndex, clickhouse,
};
use perftrail_store::segments::{Lane, SegmentKey};
use tokio::runtime::Handle;

use super::group_commit::GroupCommit;
use crate::clock::Clock;
use crate::error::ServiceError;
use crate::random::random_hex;
use crate::storage::Storage;

/// A lane's name has this many random bytes, so that no two processes choose the same.
const LANE_NAME_BYTES: usize = 8;

/// A profile or span that is ready to be written. Its request has done the costly work, in parallel.
pub struct Prepared {
    pub entry: Entry,
    /// The bytes of its record.
    pub encoded: Vec<u8>,
}

/// Adds to the archive's segments and to their index. `joins`, `differences` and `upkeep` have its other duties.
pub struct ProfileWriter {
    pub archive: Archive,
    pub index: Arc<dyn ProfileIndex>,
    /// Other servers write to the index too, and without transactions.
    pub(super) is_shared: bool,
    pub(super) clock: Clock,
    /// Two readings of one meter must not be settled at once.
    pub(super) settling: Mutex<()>,
    commits: GroupCommit<Prepared>,
    last_segment: Mutex<Option<SegmentKey>>,
}

impl ProfileWriter {
    /// Takes the index as it is. [`Self::upkeep`] lets it catch up.
    pub fn open(
        storage: &Storage,
        archive: Archive,
        runtime: &Handle,
        clock: Clock,
    ) -> Result<Self, ServiceError> {
        let index: Arc<dyn ProfileIndex> = match storage.clickhouse.clone() {
            Some(settings) => {
                Arc::new(ClickHouseIndex::open(clickhouse::Client::new(settings, runtime.clone())?)?)
            }
            None => Arc::new(SqliteIndex::open(&storage.profiles_file())?),
        };
        let is_shared = storage.clickhouse.is_some();
        Ok(Self {
            archive,
            index,
            is_shared,
            clock,
            settling: Mutex::default(),
            commits: GroupCommit::new(),
            last_segment: Mutex::default(),
        })
    }

    /// Returns once all is durable and visible to queries, and tells of each entry whether it was new.
    pub fn commit(&self, prepared: Vec<Prepared>) -> Result<Vec<bool>, ServiceError> {
        let write = |batch: &[Prepared]| self.write_batch(batch).map_err(|error| error.to_string());
        self.commits.commit(prepared, write).map_err(ServiceError::Unavailable)
    }

    fn write_batch(&self, batch: &[Prepared]) -> Result<Vec<bool>, ServiceError> {
        // It is put back only on success. After a failure a segment may or may not exist, so a new lane starts.
        let last_segment = || self.last_segment.lock().unwrap_or_else(PoisonError::into_inner);
        let mut last = last_segment().take();
        let are_new = self.which_are_new(batch)?;

        // A segment is deleted whole, so it holds only what expires together.
        let mut groups = BTreeMap::<_, Vec<&Prepared>>::new();
        for (item, _) in batch.iter().zip(&are_new).filter(|(_, is_new)| **is_new) {
            groups.entry(item.entry.project_and_expiry()).or_default().push(item);
        }
        let mut segments = Vec::new();
        for group in groups.into_values() {
            let key = self.next_segment(last)?;
            last = Some(key.clone());
            segments.push(self.put_segment(key, &group)?);
        }
        self.index.add_segments(&segments)?;
        *last_segment() = last;
        Ok(are_new)
    }

    /// An entry is not new if the index has it, or if it comes earlier in the batch.
    fn which_are_new(&self, batch: &[Prepared]) -> Result<Vec<bool>, ServiceError> {
        let entries: Vec<_> = batch.iter().map(|item| &item.entry).collect();
        let are_stored = self.index.contains(&entries)?;
        let mut seen = HashSet::new();
        Ok(entries
            .iter()
            .zip(are_stored)
            .map(|(entry, is_stored)| !is_stored && seen.insert(entry.identity()))
            .collect())
    }

    fn next_segment(&self, last: Option<SegmentKey>) -> Result<SegmentKey, ServiceError> {
        // Even if the clock goes back, a segment must land where readers still look.
        let hour = self.clock.hour().max(self.index.watermark()?);
        Ok(match last {
            Some(last) if last.lane.hour >= hour => SegmentKey { sequence: last.sequence + 1, ..last },
            _ => SegmentKey { lane: Lane { hour, node: random_hex::<LANE_NAME_BYTES>()? }, sequence: 1 },
        })
    }

    fn put_segment<'a>(
        &self,
        key: SegmentKey,
        items: &[&'a Prepared],
    ) -> Result<IndexedSegment<'a>, ServiceError> {
        let mut bytes = Vec::new();
        let mut entries = Vec::new();
        for item in items {
            let start = bytes.len() as u64;
            bytes.extend_from_slice(&item.encoded);
            entries.push((&item.entry, start..bytes.len() as u64));
        }
        self.archive.put_segment(&key, bytes)?;
        Ok(IndexedSegment { previous: key.sequence - 1, key, entries })
    }
}
