//! From a profile to its rows. Ingest and replay both come through here, so they agree.

use std::cmp::Reverse;

use perftrail_profile::{
    Notice, Profile, ReadOptions, Reason, Row, Selection, read, read_payload, read_summary, unpack,
};
use perftrail_store::StoreError;
use perftrail_store::profiles::{Availability, Entry, Part, ProfileInfo, StoredProfile};
use perftrail_store::segments::{Head, Location, ProfileOverrides, Record, Subject};
use perftrail_text::{count, excerpt};

use super::Profiles;
use super::summaries::summary_entry;

const MAX_FUNCTIONS: usize = 1000;
const MAX_LABEL_CHARS: usize = 200;

pub fn read_options(given: &ProfileOverrides) -> ReadOptions {
    ReadOptions { labels: Vec::new(), in_app: given.in_app.clone(), counts: given.counts.clone() }
}

/// Shortens a release, transaction or the like to what a filter can hold.
pub fn label(text: &str) -> String {
    excerpt(text, MAX_LABEL_CHARS)
}

/// `profile` is that of the record, unless the record is a span.
pub fn entry(head: &Head, profile: Option<&Profile>, notices: &mut Vec<Notice>) -> Option<Entry> {
    let Head { project_id, expires, .. } = *head;
    let (id, start, retention_days, given) = match &head.subject {
        Subject::Span(span) => return Some(Entry::Span { project_id, expires, span: span.clone() }),
        Subject::Profile { id, start, retention_days, given, .. } => (id, *start, *retention_days, given),
        Subject::Summary { .. } => return None,
    };
    let profile = profile?;
    let either = |given: &Option<String>, own: &Option<String>| {
        given.as_deref().or(own.as_deref()).filter(|text| !text.is_empty()).map(label)
    };
    let info = ProfileInfo {
        project_id,
        id: id.clone(),
        profiler_id: profile.origin.profiler_id.clone(),
        start,
        end: end_of(profile, start, given),
        service: either(&given.service, &None),
        environment: either(&given.environment, &profile.origin.environment),
        release: either(&given.release, &profile.origin.release),
        transaction: either(&None, &profile.origin.transaction),
        platform: either(&None, &profile.origin.platform),
        retention_days,
        expires,
        availability: Availability::Stored,
    };
    let mut summarise = |sample_type| {
        let (rows, cut) = heaviest_rows(profile, &Selection { sample_type, ..Selection::default() });
        if cut > 0 {
            Notice::add(notices, Reason::FunctionsCut, || {
                format!(
                    "profile {id}: only its 1,000 heaviest functions are indexed, not {}",
                    count(cut, "lighter one")
                )
            });
        }
        rows
    };
    let rows = profile
        .sample_types
        .iter()
        .enumerate()
        .map(|(index, sample_type)| (sample_type.clone(), summarise(index)))
        .collect();
    Some(Entry::Profile { info: Box::new(info), rows })
}

pub fn end_of(profile: &Profile, start: i64, given: &ProfileOverrides) -> i64 {
    let stated = given
        .until
        .filter(|_| profile.duration == 0)
        .and_then(|until| i64::try_from(until.as_nanosecond()).ok());
    stated.unwrap_or(start.saturating_add(profile.duration)).max(start)
}

/// Also returns how many rows were cut.
pub fn heaviest_rows(profile: &Profile, selection: &Selection) -> (Vec<Row>, usize) {
    heaviest(profile.summarise(selection))
}

pub fn heaviest(mut rows: Vec<Row>) -> (Vec<Row>, usize) {
    let cut = rows.len().saturating_sub(MAX_FUNCTIONS);
    if cut > 0 {
        rows.sort_by_key(|row| {
            Reverse((row.usage.charged.abs().max(row.usage.own.abs()), row.usage.total.abs()))
        });
        rows.truncate(MAX_FUNCTIONS);
    }
    (rows, cut)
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

/// What a record of the archive adds to the index.
pub fn replay(record: &Record, location: &Location) -> Result<Option<Entry>, StoreError> {
    if let Subject::Summary { .. } = record.head.subject {
        let summary =
            read_summary(&record.body).map_err(|error| StoreError::damaged(&location.segment, error))?;
        return Ok(summary_entry(&record.head, summary));
    }
    Ok(entry(&record.head, parse(record, location)?.as_ref(), &mut Vec::new()))
}

/// None unless the record has samples.
fn parse(record: &Record, location: &Location) -> Result<Option<Profile>, StoreError> {
    let Subject::Profile { start, given, from_envelope, .. } = &record.head.subject else { return Ok(None) };
    let options = read_options(given);
    let profile = match from_envelope {
        true => read_payload(&record.body, &options).map(Some),
        false => unpack(&record.body, &mut |_| true)
            .and_then(|content| Ok(read(&content, &options)?.items.pop().map(|item| item.profile))),
    };
    let mut profile = profile.map_err(|error| StoreError::damaged(&location.segment, error))?;
    profile.iter_mut().for_each(|profile| profile.start = Some(*start));
    Ok(profile)
}

impl Profiles {
    pub(crate) fn load(&self, stored: &StoredProfile) -> Result<Profile, StoreError> {
        let profile = parse(&self.archive.record(&stored.location)?, &stored.location)?;
        profile.ok_or_else(|| {
            StoreError::damaged(&stored.location.segment, "it lacks a profile that the index expects")
        })
    }
}
