//! From parts to the rows of each table that holds them.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use perftrail_profile::{Function, Row, SampleType, Unit, Usage};
use perftrail_stats::Sketch;

use super::binary::{Block, DateTime, Uuid};
use super::{DAY_SECONDS, NANOSECONDS_PER_HOUR, date_time, expiry, function_id, hash};
use crate::profiles::{Availability, ProfileInfo};

pub struct NewPart<'a> {
    pub info: &'a ProfileInfo,
    /// Empty unless this is a chunk clipped to a span.
    pub span_id: &'a str,
    pub transaction: Option<&'a str>,
    pub start: i64,
    pub sample_type: &'a SampleType,
    pub is_default: bool,
    pub rows: &'a [Row],
}

impl NewPart<'_> {
    pub fn id(&self) -> i64 {
        hash(&[&self.info.project_id.to_string(), &self.info.id, self.span_id, &self.sample_type.name]) as i64
    }

    pub fn second(&self) -> u32 {
        date_time(self.start / 1_000_000_000)
    }

    fn hour(&self) -> u32 {
        (self.start / NANOSECONDS_PER_HOUR) as u32
    }

    /// Whether it belongs in `functions_examples`, which holds each profile's time once.
    pub fn is_in_dataset(&self) -> bool {
        self.is_default && self.sample_type.unit == Unit::Ns && self.span_id.is_empty()
    }

    fn put_dimensions(&self, block: &mut Block) {
        let ProfileInfo { service, environment, release, expires, .. } = self.info;
        let [service, environment, release] =
            [service, environment, release].map(|text| text.as_deref().unwrap_or_default());
        block.put((
            self.transaction.unwrap_or_default(),
            &*self.sample_type.name,
            self.sample_type.unit.as_str(),
            service,
            environment,
            release,
            expiry(*expires),
        ));
    }
}

/// Leaves out the examples of the parts `with_examples`, which an earlier attempt wrote.
pub fn blocks(parts: &[NewPart], with_examples: &HashSet<i64>) -> [Block; 4] {
    let mut whole = Block::new(
        "perftrail_parts_$ (project_id, hour, part_id, profile_id, span_id, start_ns, is_default, keeping, transaction, sample_type, unit, \
         service, environment, release, expires, row_function_id, row_in_app, row_is_summary, row_self, row_total, row_charged, row_waiting, \
         row_min, row_max, row_count, row_bucket, row_thread_id)",
    );
    let mut dataset = Block::new(
        "functions_examples_$ (fingerprint, function_id, name, package, thread_id, is_application, min, max, sum, count, project_id, profile_id, \
         is_continuous, transaction_name, start_timestamp, end_timestamp, retention_days, platform, environment, release, part_id, start_ns, \
         sample_type, service, keeping)",
    );
    let mut others = Block::new(
        "perftrail_other_examples_$ (fingerprint, function_id, charged, project_id, start_timestamp, part_id, start_ns, is_clipped, keeping, \
         transaction, sample_type, unit, service, environment, release, expires)",
    );
    // Each with its id, fingerprint and latest expiry.
    let mut functions = HashMap::<(u64, &Function), (u64, u32, i64)>::default();
    for part in parts {
        let (info, id) = (part.info, part.id());
        let mut identify = |function| {
            let known = functions
                .entry((info.project_id, function))
                .or_insert_with(|| (function_id(function), function.fingerprint(), 0));
            known.2 = known.2.max(info.expires);
            (u64::from(known.1), known.0)
        };
        let ids: Vec<_> = part.rows.iter().map(|row| identify(&row.function)).collect();
        put_whole(&mut whole, part, &ids);
        if with_examples.contains(&id) {
            continue;
        }
        if part.is_in_dataset() {
            put_in_dataset(&mut dataset, part, &ids)
        } else {
            put_in_others(&mut others, part, &ids)
        }
    }
    let mut names =
        Block::new("perftrail_functions_$ (project_id, function_id, fingerprint, package, name, expires)");
    for ((project_id, function), (id, fingerprint, expires)) in functions {
        names.put((project_id, id, fingerprint, &*function.package, &*function.name, expiry(expires)));
    }
    [whole, dataset, others, names]
}

/// Marks the rollups of the parts' hours as out of date.
pub fn touches(parts: &[NewPart]) -> Block {
    let mut block = Block::new("perftrail_periods_$ (project_id, hour, hours, touches)");
    for hour in BTreeSet::from_iter(parts.iter().map(|part| (part.info.project_id, part.hour()))) {
        block.put((hour, 1_u8, 1_u64));
    }
    block
}

fn put_whole(block: &mut Block, part: &NewPart, ids: &[(u64, u64)]) {
    let (info, usages) = (part.info, || part.rows.iter().map(|row| &row.usage));
    block.put((
        info.project_id,
        part.hour(),
        part.id(),
        &*info.id,
        part.span_id,
        part.start,
        part.is_default,
        info.availability.columns().0,
    ));
    part.put_dimensions(block);
    block.put_array(ids.iter().map(|(_, id)| *id));
    block.put_array(usages().map(|usage| usage.in_app)).put_array(usages().map(|usage| usage.is_summary));
    let figures: [fn(&Usage) -> i64; 6] = [
        |usage| usage.own,
        |usage| usage.total,
        |usage| usage.charged,
        |usage| usage.waiting,
        |usage| usage.min,
        |usage| usage.max,
    ];
    for figure in figures {
        block.put_array(usages().map(figure));
    }
    block
        .put_array(usages().map(|usage| usage.count))
        .put_array(usages().map(|usage| Sketch::bucket_of(usage.charged) as i16));
    block.put_array(part.rows.iter().map(|row| row.thread_id.as_deref().unwrap_or_default()));
}

fn put_in_others(block: &mut Block, part: &NewPart, ids: &[(u64, u64)]) {
    let shared = (
        part.info.project_id,
        DateTime(part.second()),
        part.id(),
        part.start,
        !part.span_id.is_empty(),
        part.info.availability.columns().0,
    );
    for (row, ids) in part.rows.iter().zip(ids) {
        part.put_dimensions(block.put((*ids, row.usage.charged, shared)));
    }
}

fn put_in_dataset(block: &mut Block, part: &NewPart, ids: &[(u64, u64)]) {
    let info = part.info;
    let id = info.profiler_id.as_ref().unwrap_or(&info.id);
    let uuid = if info.availability == Availability::Discarded {
        0
    } else {
        u128::from_str_radix(id, 16).unwrap_or_else(|_| hash(&[id]).into())
    };
    // The table's TTL adds these two, and would wrap around beyond 2106.
    let end = date_time(info.end / 1_000_000_000);
    let retention_days =
        i64::from(info.retention_days).min(i64::from(date_time(i64::MAX) - end) / DAY_SECONDS) as u16;
    let shared = (
        (
            info.project_id,
            Uuid(uuid),
            info.profiler_id.is_some(),
            part.transaction,
            DateTime(part.second()),
            DateTime(end),
            retention_days,
        ),
        (info.platform.as_deref().unwrap_or_default(), info.environment.as_deref(), info.release.as_deref()),
        (
            part.id(),
            part.start,
            &*part.sample_type.name,
            info.service.as_deref().unwrap_or_default(),
            info.availability.columns().0,
        ),
    );
    for (Row { function, usage, thread_id }, ids) in part.rows.iter().zip(ids) {
        block.put((
            *ids,
            &*function.name,
            &*function.package,
            thread_id.as_deref().unwrap_or_default(),
            usage.in_app,
        ));
        block.put((usage.min as f64, usage.max as f64, usage.charged as f64, usage.count, shared));
    }
}
