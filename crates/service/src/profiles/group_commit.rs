//! Many requests share one durable write.
//!
//! The first of a batch waits for the commit under way, then commits all that is waiting. Batches
//! thus grow with the load, and a lone request waits for nobody.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use perftrail_store::profiles::{Entry, IndexedSegment};
use perftrail_store::segments::{Lane, SegmentKey};

use super::Profiles;
use crate::{ServiceError, random_hex};

pub struct Prepared {
    pub entry: Entry,
    pub encoded: Vec<u8>,
}

#[derive(Default)]
pub struct GroupCommit {
    queue: Mutex<Queue>,
    committed: Condvar,
}

#[derive(Default)]
struct Queue {
    waiting: Vec<Prepared>,
    /// Where the batch that is now forming will leave its outcome: whether each entry was new.
    outcome: Arc<OnceLock<Result<Vec<bool>, String>>>,
    is_committing: bool,
    /// This process's last segment.
    last: Option<SegmentKey>,
}

impl GroupCommit {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Profiles {
    /// Returns whether each entry was new.
    pub(super) fn commit(&self, prepared: Vec<Prepared>) -> Result<Vec<bool>, ServiceError> {
        if prepared.is_empty() {
            return Ok(Vec::new());
        }
        let mut queue = self.commits.lock();
        let (own, outcome) =
            (queue.waiting.len()..queue.waiting.len() + prepared.len(), queue.outcome.clone());
        queue.waiting.extend(prepared);
        if own.start == 0 {
            queue = self
                .commits
                .committed
                .wait_while(queue, |queue| queue.is_committing)
                .unwrap_or_else(PoisonError::into_inner);
            let Queue { waiting, mut last, .. } =
                std::mem::replace(&mut *queue, Queue { is_committing: true, ..Queue::default() });
            drop(queue);
            // A panic must not leave all later requests waiting.
            let written = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                self.write_batch(&waiting, &mut last).map_err(|error| error.to_string())
            }));
            let written = outcome.get_or_init(|| {
                written.unwrap_or_else(|_| {
                    Err("a bug in perftrail stopped the write; please report it".to_owned())
                })
            });
            queue = self.commits.lock();
            // After a failure the last segment may or may not exist, so a new lane starts.
            (queue.is_committing, queue.last) = (false, last.filter(|_| written.is_ok()));
            self.commits.committed.notify_one();
        }
        drop(queue);
        match outcome.wait() {
            Ok(are_new) => Ok(are_new[own].to_vec()),
            Err(cause) => Err(ServiceError::Unavailable(cause.clone())),
        }
    }

    fn write_batch(
        &self,
        batch: &[Prepared],
        last: &mut Option<SegmentKey>,
    ) -> Result<Vec<bool>, ServiceError> {
        let entries: Vec<_> = batch.iter().map(|item| &item.entry).collect();
        let mut seen = HashSet::new();
        let stored = self.index.contains(&entries)?;
        let are_new: Vec<_> = entries
            .iter()
            .zip(stored)
            .map(|(entry, is_stored)| !is_stored && seen.insert(entry.identity()))
            .collect();

        let mut groups = BTreeMap::<_, Vec<&Prepared>>::new();
        for (item, _) in batch.iter().zip(&are_new).filter(|(_, is_new)| **is_new) {
            groups.entry(item.entry.project_and_expiry()).or_default().push(item);
        }
        let mut segments = Vec::new();
        for group in groups.into_values() {
            let key = self.next_segment(last.as_ref())?;
            let (mut bytes, mut entries) = (Vec::new(), Vec::new());
            for item in group {
                entries.push((&item.entry, bytes.len() as u64..(bytes.len() + item.encoded.len()) as u64));
                bytes.extend_from_slice(&item.encoded);
            }
            self.archive.put_segment(&key, bytes)?;
            segments.push(IndexedSegment {
                previous: key.sequence - 1,
                key: last.insert(key).clone(),
                entries,
            });
        }
        self.index.add_segments(&segments)?;
        Ok(are_new)
    }

    fn next_segment(&self, last: Option<&SegmentKey>) -> Result<SegmentKey, ServiceError> {
        // Even if the clock goes back, a segment must land where readers still look.
        let hour = self.hour().max(self.index.watermark()?);
        Ok(match last {
            Some(last) if last.lane.hour >= hour => {
                SegmentKey { sequence: last.sequence + 1, ..last.clone() }
            }
            _ => SegmentKey { lane: Lane { hour, node: random_hex::<8>()? }, sequence: 1 },
        })
    }
}
