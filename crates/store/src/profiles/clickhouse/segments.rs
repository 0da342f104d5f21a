//! How far the archive's segments have been read, and which of them have expired.

use std::sync::atomic::Ordering;

use super::binary::Block;
use super::client::Bindings;
use super::{ClickHouseIndex, expiry};
use crate::error::StoreError;
use crate::segments::{Lane, SegmentKey};

/// Each segment with its day of expiry.
pub fn segment_block<'a>(segments: impl Iterator<Item = (&'a SegmentKey, i64)>) -> Block {
    let mut block = Block::new("perftrail_segments_$ (hour, node, sequence, expires)");
    for (key, expires) in segments {
        block.put((key.lane.hour, &*key.lane.node, key.sequence, expiry(expires)));
    }
    block
}

impl ClickHouseIndex {
    pub fn watermark(&self) -> Result<i64, StoreError> {
        let (hour,) = self.client.select_one(
            "SELECT max(rolled) FROM perftrail_periods_$ WHERE project_id = 0 AND hours = 0",
            &Bindings::default(),
        )?;
        Ok(hour)
    }

    pub fn raise_watermark(&self, hour: i64) -> Result<(), StoreError> {
        let mut block = Block::new("perftrail_periods_$ (project_id, hours, hour, rolled)");
        block.put((0_u64, 0_u8, 0_u32, hour as u64));
        self.client.insert([block])
    }

    /// A writer leaves its lane at the first failure, so nothing is missing before the last one read.
    pub fn position(&self, lane: &Lane) -> Result<Option<u64>, StoreError> {
        let sql = "SELECT max(sequence) FROM perftrail_segments_$ WHERE hour = {hour:Int64} AND node = {node:String}";
        let (last,): (u64,) = self
            .client
            .select_one(sql, &Bindings::default().number("hour", lane.hour).text("node", &lane.node))?;
        Ok(Some(last).filter(|last| *last > 0))
    }

    /// Some of the segments that may now be deleted.
    pub fn expire(&self, today: i64) -> Result<Vec<SegmentKey>, StoreError> {
        self.today.store(today, Ordering::Relaxed);
        let sql = "SELECT hour, node, sequence FROM perftrail_segments_$ FINAL WHERE expires <= toDateTime({today:UInt32}) AND is_deleted = 0 LIMIT 10000";
        let keys = self.client.select(sql, &self.within(0))?;
        Ok(keys
            .into_iter()
            .map(|(hour, node, sequence)| SegmentKey { lane: Lane { hour, node }, sequence })
            .collect())
    }

    pub fn forget_segments(&self, keys: &[SegmentKey]) -> Result<(), StoreError> {
        // The new row must land in its original's partition, to replace it there.
        let sql = "INSERT INTO perftrail_segments_$ (hour, node, sequence, expires, is_deleted) SELECT hour, node, sequence, expires, 1 FROM perftrail_segments_$
            WHERE hour = {hour:Int64} AND node = {node:String} AND sequence IN {sequences:Array(UInt64)}";
        let mut lanes = indexmap::IndexMap::<_, Vec<_>>::new();
        keys.iter().for_each(|key| lanes.entry(&key.lane).or_default().push(key.sequence));
        for (lane, sequences) in lanes {
            let bindings = Bindings::default().number("hour", lane.hour).text("node", &lane.node);
            sequences.chunks(super::MAX_BOUND).try_for_each(|sequences| {
                self.client.execute(sql, &bindings.clone().numbers("sequences", sequences))
            })?;
        }
        Ok(())
    }
}
