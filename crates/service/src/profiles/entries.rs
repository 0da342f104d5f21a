//! From a record of the archive to its entry in the index. Ingest and replay both come through here, so
//! they agree.

use std::cmp::Reverse;

use perftrail_model::ProfileOverrides;
use perftrail_profile::{
    Labels, MAX_LABEL_CHARS, Meaning, Notice, Profile, Reason, Row, SampleType, Selection, Summary, Totals,
    read_summary,
};
use perftrail_store::profiles::{Availability, Entry, PartRows, ProfileInfo};
use perftrail_store::segments::{Head, Location, Record, Subject};
use perftrail_store::{StoreError, content_hash};
use perftrail_text::{count, excerpt};

use super::records::parse;

/// The index gets this many rows of one profile. The lighter ones are still in its stored bytes.
const MAX_FUNCTIONS: usize = 1000;
/// The most labels of a whole profile. Those of its samples have limits of their own.
const MAX_LABELS: usize = 32;
/// So much of a build's id names its release.
const BUILD_ID_CHARS: usize = 12;

/// Shortens a release, a transaction or the like to what a filter can hold.
pub fn label(text: &str) -> String {
    excerpt(text, MAX_LABEL_CHARS)
}

fn optional_label(text: Option<&String>) -> Option<String> {
    text.filter(|text| !text.is_empty()).map(|text| label(text))
}

/// The entry of a span, or of a profile with samples, which then has to be given. None for a summary.
pub fn entry(head: &Head, profile: Option<&Profile>, notices: &mut Vec<Notice>) -> Option<Entry> {
    let Head { project_id, expires, .. } = *head;
    if let Subject::Span(span) = &head.subject {
        return Some(Entry::Span { project_id, expires, span: span.clone() });
    }
    let Subject::Profile { id, start, retention_days, overrides, .. } = &head.subject else { return None };
    let profile = profile?;
    let origin = &profile.origin;
    // A target goes on being scraped when it is deployed anew, so only its binary tells its releases apart.
    let build =
        origin.build_id.as_ref().filter(|_| overrides.is_scraped).map(|id| format!("{id:.BUILD_ID_CHARS$}"));
    let info = ProfileInfo {
        project_id,
        id: id.clone(),
        profiler_id: origin.profiler_id.clone(),
        start: *start,
        end: end_of(profile, *start, overrides),
        service: optional_label(overrides.service.as_ref()),
        environment: optional_label(overrides.environment.as_ref().or(origin.environment.as_ref())),
        release: optional_label(overrides.release.as_ref().or(origin.release.as_ref()).or(build.as_ref())),
        transaction: optional_label(origin.transaction.as_ref()),
        platform: optional_label(origin.platform.as_ref()),
        labels: labels_of(id, [&overrides.labels, &origin.labels], notices),
        retention_days: *retention_days,
        expires,
        availability: Availability::Stored,
    };
    // A transaction lasts as long as its work does, so its length is no measure of how much was profiled.
    let duration = if info.transaction.is_some() { 0 } else { info.end - info.start };
    let types =
        (0..profile.sample_types.len()).filter(|&it| profile.sample_types[it].meaning != Meaning::Total);
    Some(Entry::Profile {
        parts: parts_of(profile, &info, types, duration, notices),
        meter: meter_of(profile, &info, overrides),
        aliases: profile.aliases().map(|(fingerprint, function)| (fingerprint, function.clone())).collect(),
        info: Box::new(info),
    })
}

fn labels_of(id: &str, sources: [&Labels; 2], notices: &mut Vec<Notice>) -> Labels {
    let mut labels = Labels::new();
    for (key, value) in
        sources.into_iter().flatten().filter(|(key, value)| !key.is_empty() && !value.is_empty())
    {
        if labels.len() < MAX_LABELS {
            labels.entry(label(key)).or_insert_with(|| label(value));
        } else {
            let message =
                || format!("profile {id}: only {MAX_LABELS} of its labels are kept, and not `{key:.60}`");
            Notice::add(notices, Reason::LabelsCut, message);
        }
    }
    labels
}

/// The parts of the sample types with these indexes: for each, all of its samples and then each slice.
fn parts_of(
    profile: &Profile,
    info: &ProfileInfo,
    sample_types: impl Iterator<Item = usize>,
    duration: i64,
    notices: &mut Vec<Notice>,
) -> Vec<PartRows> {
    // A key that the whole profile has would make a filter find it twice.
    let mut slices = vec![Labels::new()];
    slices.extend(
        profile.slices().into_iter().filter(|it| it.keys().all(|key| !info.labels.contains_key(key))),
    );
    let mut parts = Vec::new();
    for index in sample_types {
        let sample_type = &profile.sample_types[index];
        for slice in &slices {
            let all = profile.summarise(&Selection {
                sample_type: index,
                labels: slice.clone(),
                ..Selection::default()
            });
            if all.len() > MAX_FUNCTIONS && slice.is_empty() {
                let cut = count(all.len() - MAX_FUNCTIONS, "lighter one");
                let message = || {
                    format!("profile {}: only its 1,000 heaviest functions are indexed, not {cut}", info.id)
                };
                Notice::add(notices, Reason::FunctionsCut, message);
            }
            // A time or a snapshot with nothing in it is a measurement too, and counts in rates and means.
            if !all.is_empty() || slice.is_empty() && (duration > 0 || sample_type.is_snapshot()) {
                let (sample_type, slice) = (sample_type.clone(), slice.clone());
                parts.push(PartRows {
                    sample_type,
                    is_default: index == 0,
                    slice,
                    duration,
                    rows: heaviest(all),
                });
            }
        }
    }
    parts
}

/// Takes `base` away from the profile's totals, and gives the parts of what is left.
pub fn differenced_parts(
    profile: &mut Profile,
    info: &ProfileInfo,
    base: Totals,
    duration: i64,
) -> Vec<PartRows> {
    let totals: Vec<_> = (0..profile.sample_types.len())
        .filter(|&it| profile.sample_types[it].meaning == Meaning::Total)
        .collect();
    profile.subtract(base, duration);
    parts_of(profile, info, totals.into_iter(), duration, &mut Vec::new())
}

/// Hashes all that is equal in two profiles of one process. None for a profile without totals. Indexes store
/// it, so what is hashed must not change.
pub fn meter_of(profile: &Profile, info: &ProfileInfo, overrides: &ProfileOverrides) -> Option<String> {
    let totals = profile.sample_types.iter().filter(|sample_type| sample_type.meaning == Meaning::Total);
    let first_total = totals.map(|sample_type| &sample_type.name).min()?;
    let ProfileInfo { project_id, service, environment, release, labels, .. } = info;
    let process =
        serde_json::json!([project_id, service, environment, release, labels, overrides.sender, first_total]);
    Some(content_hash(process.to_string().as_bytes())[..32].to_owned())
}

/// The entry of a profile of which only the summary came. None unless `head` is that of a summary.
pub fn summary_entry(head: &Head, Summary { origin, start, end, rows, .. }: Summary) -> Option<Entry> {
    let Subject::Summary { id, retention_days, link } = &head.subject else { return None };
    let was_kept_by_sender = origin.id.is_some() || origin.profiler_id.is_some();
    let info = ProfileInfo {
        project_id: head.project_id,
        id: id.clone(),
        profiler_id: origin.profiler_id,
        start,
        end,
        service: None,
        environment: optional_label(origin.environment.as_ref()),
        release: optional_label(origin.release.as_ref()),
        transaction: optional_label(origin.transaction.as_ref()),
        platform: optional_label(origin.platform.as_ref()),
        labels: Labels::new(),
        retention_days: *retention_days,
        expires: head.expires,
        availability: if was_kept_by_sender {
            Availability::Linked(link.clone())
        } else {
            Availability::Discarded
        },
    };
    let parts = if rows.is_empty() { Vec::new() } else { vec![wall_time(rows)] };
    Some(Entry::Profile { info: Box::new(info), parts, meter: None, aliases: Vec::new() })
}

/// The part of a summary, or of a chunk within a span.
pub fn wall_time(rows: Vec<Row>) -> PartRows {
    PartRows {
        sample_type: SampleType::wall(),
        is_default: true,
        slice: Labels::new(),
        duration: 0,
        rows: heaviest(rows),
    }
}

/// In nanoseconds since 1970. The sender's word counts only where the format has no duration.
pub fn end_of(profile: &Profile, start: i64, overrides: &ProfileOverrides) -> i64 {
    if profile.duration == 0
        && let Some(until) = overrides.until
        && let Ok(end) = i64::try_from(until.as_nanosecond())
    {
        return end.max(start);
    }
    start.saturating_add(profile.duration).max(start)
}

/// Keeps the rows that the index has room for.
fn heaviest(mut rows: Vec<Row>) -> Vec<Row> {
    if rows.len() > MAX_FUNCTIONS {
        rows.sort_by_key(|Row { usage, .. }| {
            Reverse((usage.charged.abs().max(usage.own.abs()), usage.total.abs()))
        });
        rows.truncate(MAX_FUNCTIONS);
    }
    rows
}

/// What a record that is read back from the archive adds to the index.
pub fn replay(record: &Record, location: &Location) -> Result<Option<Entry>, StoreError> {
    let damaged = |error| StoreError::damaged(&location.segment, error);
    if let Subject::Summary { .. } = record.head.subject {
        return Ok(summary_entry(&record.head, read_summary(&record.body).map_err(damaged)?));
    }
    let loaded = parse(record, false).map_err(damaged)?;
    Ok(entry(&record.head, loaded.as_ref().map(|loaded| &loaded.profile), &mut Vec::new()))
}
