//! From a record of the archive to its entry in the index. Ingest and replay both come through here, so
//! they agree.

use std::cmp::Reverse;

use perftrail_model::ProfileOverrides;
use perftrail_profile::{
    Notice, Profile, ProfileError, ReadOptions, Reason, Row, SampleType, Selection, Summary, read,
    read_payload, read_summary, unpack,
};
use perftrail_store::profiles::{Availability, Entry, Part, ProfileInfo, StoredProfile};
use perftrail_store::segments::{Head, Location, Record, Subject};
use perftrail_store::{Archive, StoreError};
use perftrail_text::{count, excerpt};

/// The index gets this many rows of one profile. The lighter ones are still in its stored bytes.
const MAX_FUNCTIONS: usize = 1000;
const MAX_LABEL_CHARS: usize = 200;

pub fn read_options(overrides: &ProfileOverrides) -> ReadOptions {
    ReadOptions {
        in_app: overrides.in_app.clone(),
        counts: overrides.counts.clone(),
        ..ReadOptions::default()
    }
}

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
    let info = ProfileInfo {
        project_id,
        id: id.clone(),
        profiler_id: origin.profiler_id.clone(),
        start: *start,
        end: end_of(profile, *start, overrides),
        service: optional_label(overrides.service.as_ref()),
        environment: optional_label(overrides.environment.as_ref().or(origin.environment.as_ref())),
        release: optional_label(overrides.release.as_ref().or(origin.release.as_ref())),
        transaction: optional_label(origin.transaction.as_ref()),
        platform: optional_label(origin.platform.as_ref()),
        retention_days: *retention_days,
        expires,
        availability: Availability::Stored,
    };
    let mut rows = Vec::new();
    for (index, sample_type) in profile.sample_types.iter().enumerate() {
        let all = profile.summarise(&Selection { sample_type: index, ..Selection::default() });
        if all.len() > MAX_FUNCTIONS {
            let cut = count(all.len() - MAX_FUNCTIONS, "lighter one");
            let message =
                || format!("profile {id}: only its 1,000 heaviest functions are indexed, not {cut}");
            Notice::add(notices, Reason::FunctionsCut, message);
        }
        rows.push((sample_type.clone(), heaviest(all)));
    }
    Some(Entry::Profile { info: Box::new(info), rows })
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
        retention_days: *retention_days,
        expires: head.expires,
        availability: if was_kept_by_sender {
            Availability::Linked(link.clone())
        } else {
            Availability::Discarded
        },
    };
    Some(Entry::Profile { info: Box::new(info), rows: vec![(SampleType::wall(), heaviest(rows))] })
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
pub fn heaviest(mut rows: Vec<Row>) -> Vec<Row> {
    if rows.len() > MAX_FUNCTIONS {
        rows.sort_by_key(|Row { usage, .. }| {
            Reverse((usage.charged.abs().max(usage.own.abs()), usage.total.abs()))
        });
        rows.truncate(MAX_FUNCTIONS);
    }
    rows
}

/// The samples of a part: all of a profile, or those on a span's thread within its time.
pub fn selection_of(part: &Part, sample_type: usize) -> Selection {
    let span = part.span.as_ref();
    Selection {
        sample_type,
        thread_id: span.and_then(|span| span.thread_id.clone()),
        time: span.map(|span| span.start..span.end),
    }
}

/// What a record that is read back from the archive adds to the index.
pub fn replay(record: &Record, location: &Location) -> Result<Option<Entry>, StoreError> {
    let damaged = |error| StoreError::damaged(&location.segment, error);
    if let Subject::Summary { .. } = record.head.subject {
        return Ok(summary_entry(&record.head, read_summary(&record.body).map_err(damaged)?));
    }
    Ok(entry(&record.head, parse(record, false).map_err(damaged)?.as_ref(), &mut Vec::new()))
}

pub fn load(archive: &Archive, stored: &StoredProfile) -> Result<Profile, StoreError> {
    load_keeping_lines(archive, stored, false)
}

/// See [`ReadOptions::keeps_lines`].
pub fn load_keeping_lines(
    archive: &Archive,
    stored: &StoredProfile,
    keeps_lines: bool,
) -> Result<Profile, StoreError> {
    let segment = &stored.location.segment;
    let profile = parse(&archive.record(&stored.location)?, keeps_lines)
        .map_err(|error| StoreError::damaged(segment, error))?;
    profile.ok_or_else(|| StoreError::damaged(segment, "it lacks a profile that the index expects"))
}

/// None unless the record has samples.
fn parse(record: &Record, keeps_lines: bool) -> Result<Option<Profile>, ProfileError> {
    let Subject::Profile { start, overrides, from_envelope, .. } = &record.head.subject else {
        return Ok(None);
    };
    let options = ReadOptions { keeps_lines, ..read_options(overrides) };
    let mut profile = if *from_envelope {
        Some(read_payload(&record.body, &options)?)
    } else {
        read(&unpack(&record.body, &mut |_| true)?, &options)?.items.pop().map(|item| item.profile)
    };
    if let Some(profile) = &mut profile {
        profile.start = Some(*start);
    }
    Ok(profile)
}
