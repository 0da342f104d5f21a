//! Turns new parts into the rows of each table that holds them.
//!
//! Each table's columns are listed just above the function that puts their values, in the same order.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use perftrail_profile::{Function, Row, Unit};
use perftrail_stats::Sketch;

use super::binary::{Block, DateTime, Uuid};
use super::columns::{
    LAST_SECOND, NANOSECONDS_PER_HOUR, SECONDS_PER_DAY, clamped_second, empty_if_none, expiry, function_id,
    stable_hash,
};
use super::rollups::HOURLY;
use crate::profiles::new_part::NewPart;
use crate::profiles::{Availability, ProfileInfo};

impl NewPart<'_> {
    /// Every server computes the same id, which is how a part that was written twice counts once.
    pub fn id(&self) -> i64 {
        let project_id = self.info.project_id.to_string();
        stable_hash(&[&project_id, &self.info.id, &self.piece_id(), &self.content.sample_type.name]) as i64
    }

    pub fn start_second(&self) -> u32 {
        clamped_second(self.start())
    }

    /// Whether its examples belong in `functions_examples`, which holds each profile's time once.
    pub fn is_in_dataset(&self) -> bool {
        let sample_type = &self.content.sample_type;
        let is_time = sample_type.unit == Unit::Ns && sample_type.is_run_time();
        self.content.is_default && is_time && self.piece_id().is_empty()
    }

    /// Whether it has rows in either table of examples.
    pub fn has_examples(&self) -> bool {
        !self.content.rows.is_empty() && self.own_labels().is_empty()
    }

    /// The value of the column `span_id`: the id of its span or its slice, and empty for a whole profile.
    fn piece_id(&self) -> String {
        self.span.map(|span| span.id.clone()).or(self.slice_id()).unwrap_or_default()
    }

    fn hour(&self) -> u32 {
        (self.start() / NANOSECONDS_PER_HOUR) as u32
    }

    /// The value of the column `keeping`.
    fn availability(&self) -> u8 {
        let (code, _link) = self.info.availability.columns();
        code
    }

    /// Puts `transaction, sample_type, unit, service, environment, release, expires`.
    fn put_dimensions(&self, block: &mut Block) {
        let ProfileInfo { service, environment, release, expires, .. } = self.info;
        block.put(self.transaction().unwrap_or_default());
        block.put((&*self.content.sample_type.name, self.content.sample_type.unit.as_str()));
        block.put((empty_if_none(service), empty_if_none(environment), empty_if_none(release)));
        block.put(expiry(*expires));
    }
}

/// The two numbers by which the tables know a function.
#[derive(Clone, Copy)]
struct FunctionKey {
    fingerprint: u32,
    id: u64,
}

/// The functions of one write, so that each is hashed once and gets one row in `perftrail_functions`.
#[derive(Default)]
struct FunctionNames<'a> {
    /// By project and function: its key, and the latest day on which one of its parts expires.
    seen: HashMap<(u64, &'a Function), (FunctionKey, i64)>,
}

impl<'a> FunctionNames<'a> {
    fn add(&mut self, info: &ProfileInfo, function: &'a Function) -> FunctionKey {
        let (key, expires) = self.seen.entry((info.project_id, function)).or_insert_with(|| {
            (FunctionKey { fingerprint: function.fingerprint(), id: function_id(function) }, 0)
        });
        *expires = info.expires.max(*expires);
        *key
    }

    fn into_block(self) -> Block {
        let mut block = Block::new(
            "perftrail_functions_$ (project_id, function_id, fingerprint, package, name, expires)",
        );
        for ((project_id, function), (key, expires)) in self.seen {
            block.put((project_id, key.id, key.fingerprint));
            block.put((&*function.package, &*function.name, expiry(expires)));
        }
        block
    }
}

/// The blocks for the parts, for both tables of examples, and for the functions' names.
///
/// `parts_with_examples` has the ids of the parts whose examples an earlier attempt wrote.
pub fn part_blocks(parts: &[NewPart], parts_with_examples: &HashSet<i64>) -> [Block; 4] {
    let mut part_block = Block::new(PARTS);
    let mut dataset = Block::new(DATASET);
    let mut other_examples = Block::new(OTHER_EXAMPLES);
    let mut names = FunctionNames::default();
    for part in parts {
        let keys: Vec<_> = part.content.rows.iter().map(|row| names.add(part.info, &row.function)).collect();
        put_part(&mut part_block, part, &keys);
        if !part.has_examples() || parts_with_examples.contains(&part.id()) {
            continue;
        }
        if part.is_in_dataset() {
            put_dataset_examples(&mut dataset, part, &keys);
        } else {
            put_other_examples(&mut other_examples, part, &keys);
        }
    }
    [part_block, dataset, other_examples, names.into_block()]
}

/// One touch for each hour that has any of the parts, which marks that hour's rollups as out of date.
pub fn touch_block(parts: &[NewPart]) -> Block {
    let hours: BTreeSet<_> = parts.iter().map(|part| (part.info.project_id, part.hour())).collect();
    let mut block = Block::new("perftrail_periods_$ (project_id, hour, hours, touches)");
    for (project_id, hour) in hours {
        block.put((project_id, hour, HOURLY, 1_u64));
    }
    block
}

const PARTS: &str = "perftrail_parts_$ (project_id, hour, part_id, profile_id, span_id, \
    start_ns, is_default, keeping, \
    transaction, sample_type, unit, service, environment, release, expires, \
    row_function_id, row_in_app, row_is_summary, row_self, row_total, row_charged, row_waiting, \
    row_min, row_max, row_count, row_bucket, row_thread_id, \
    labels, own_labels, duration_ns, is_snapshot)";

/// Here and below, `keys` has the function of each of the part's rows.
fn put_part(block: &mut Block, part: &NewPart, keys: &[FunctionKey]) {
    block.put((part.info.project_id, part.hour(), part.id(), &*part.info.id, &*part.piece_id()));
    block.put((part.start(), part.content.is_default, part.availability()));
    part.put_dimensions(block);
    let usages = || part.content.rows.iter().map(|row| &row.usage);
    block.put_array(keys.iter().map(|key| key.id));
    block.put_array(usages().map(|usage| usage.in_app));
    block.put_array(usages().map(|usage| usage.is_summary));
    block.put_array(usages().map(|usage| usage.own));
    block.put_array(usages().map(|usage| usage.total));
    block.put_array(usages().map(|usage| usage.charged));
    block.put_array(usages().map(|usage| usage.waiting));
    block.put_array(usages().map(|usage| usage.min));
    block.put_array(usages().map(|usage| usage.max));
    block.put_array(usages().map(|usage| usage.count));
    block.put_array(usages().map(|usage| Sketch::bucket_of(usage.charged) as i16));
    block.put_array(part.content.rows.iter().map(|row| row.thread_id.as_deref().unwrap_or_default()));
    block.put_array(part.labels().iter().map(String::as_str));
    block.put_array(part.own_labels().iter().map(String::as_str));
    block.put((part.content.duration, part.content.sample_type.is_snapshot()));
}

const OTHER_EXAMPLES: &str = "perftrail_other_examples_$ (fingerprint, function_id, charged, \
    project_id, start_timestamp, part_id, start_ns, is_clipped, keeping, \
    transaction, sample_type, unit, service, environment, release, expires)";

fn put_other_examples(block: &mut Block, part: &NewPart, keys: &[FunctionKey]) {
    let start = DateTime(part.start_second());
    let part_id = part.id();
    let is_clipped = !part.piece_id().is_empty();
    let availability = part.availability();
    for (row, key) in part.content.rows.iter().zip(keys) {
        block.put((u64::from(key.fingerprint), key.id, row.usage.charged));
        block.put((part.info.project_id, start, part_id, part.start(), is_clipped, availability));
        part.put_dimensions(block);
    }
}

const DATASET: &str = "functions_examples_$ (fingerprint, function_id, name, package, \
    thread_id, is_application, \
    min, max, sum, count, \
    project_id, profile_id, is_continuous, transaction_name, \
    start_timestamp, end_timestamp, retention_days, \
    platform, environment, release, \
    part_id, start_ns, sample_type, service, keeping)";

fn put_dataset_examples(block: &mut Block, part: &NewPart, keys: &[FunctionKey]) {
    let info = part.info;
    let profile_id = dataset_profile_id(info);
    let start = DateTime(part.start_second());
    let end = DateTime(clamped_second(info.end));
    // The table's TTL adds the retention to the end, and would wrap around beyond 2106.
    let days_left = (LAST_SECOND - i64::from(end.0)) / SECONDS_PER_DAY;
    let retention_days = i64::from(info.retention_days).min(days_left) as u16;
    let part_id = part.id();
    let availability = part.availability();
    for (Row { function, usage, thread_id }, key) in part.content.rows.iter().zip(keys) {
        block.put((u64::from(key.fingerprint), key.id, &*function.name, &*function.package));
        block.put((thread_id.as_deref().unwrap_or_default(), usage.in_app));
        block.put((usage.min as f64, usage.max as f64, usage.charged as f64, usage.count));
        block.put((info.project_id, profile_id, info.profiler_id.is_some(), part.transaction()));
        block.put((start, end, retention_days));
        block.put((empty_if_none(&info.platform), info.environment.as_deref(), info.release.as_deref()));
        block.put((
            part_id,
            part.start(),
            &*part.content.sample_type.name,
            empty_if_none(&info.service),
            availability,
        ));
    }
}

/// The dataset knows a chunk by its profiler's id, and a discarded profile by none. An id that is not
/// hexadecimal is hashed to fit the column.
fn dataset_profile_id(info: &ProfileInfo) -> Uuid {
    if info.availability == Availability::Discarded {
        return Uuid(0);
    }
    let id = info.profiler_id.as_ref().unwrap_or(&info.id);
    Uuid(u128::from_str_radix(id, 16).unwrap_or_else(|_| stable_hash(&[id]).into()))
}
