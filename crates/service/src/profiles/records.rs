//! Reads a profile back from its record in the archive.

use perftrail_model::ProfileOverrides;
use perftrail_profile::{
    Contents, Profile, ProfileError, ReadOptions, Selection, read, read_payload, slice_id, without_samples,
};
use perftrail_store::profiles::{Part, StoredProfile};
use perftrail_store::segments::{Record, Subject};
use perftrail_store::{Archive, StoreError};

use crate::error::unreadable;
use crate::memory::{self, read_within, unpack_file};

/// How many times its size in the archive a record takes once it is decompressed, as a rule.
const RECORD_EXPANSION: usize = 16;

/// A profile as it was sent, with what came with it.
pub struct Loaded {
    pub profile: Profile,
    pub overrides: ProfileOverrides,
}

pub fn read_options(overrides: &ProfileOverrides) -> ReadOptions {
    ReadOptions {
        in_app: overrides.in_app.clone(),
        counts: overrides.counts.clone(),
        declared: overrides.declared.clone(),
        jfr_labels: overrides.jfr_labels.clone(),
        keeps_labels: true,
        ..ReadOptions::default()
    }
}

/// See [`ReadOptions::keeps_lines`].
pub fn load(archive: &Archive, stored: &StoredProfile, keeps_lines: bool) -> Result<Loaded, StoreError> {
    let segment = &stored.location.segment;
    let record_bytes = stored.location.size() as usize * RECORD_EXPANSION;
    memory::reserve(record_bytes)?;
    let loaded =
        parse(&archive.record(&stored.location)?, keeps_lines).map_err(|error| unreadable(segment, error))?;
    memory::release(record_bytes);
    loaded.ok_or_else(|| StoreError::damaged(segment, "it lacks a profile that the index expects"))
}

/// None unless the record has samples.
pub fn parse(record: &Record, keeps_lines: bool) -> Result<Option<Loaded>, ProfileError> {
    let Subject::Profile { start, overrides, from_envelope, id, .. } = &record.head.subject else {
        return Ok(None);
    };
    let options = ReadOptions { keeps_lines, ..read_options(overrides) };
    let profile = if *from_envelope {
        let read = || Ok(Contents::of_profile(read_payload(&record.body, &options)?));
        read_within(&record.body, read)?.items.pop().map(|item| item.profile)
    } else {
        let unpacked = unpack_file(&record.body)?;
        match read_within(&unpacked, || read(&unpacked, &options)) {
            Ok(mut contents) => contents.items.pop().map(|item| item.profile),
            // The first release took some files for profiles that are none. They can still be exported.
            Err(refusal @ (ProfileError::Unrecognised | ProfileError::Unsupported(_))) => {
                tracing::warn!("profile {id} is kept, but counts for nothing: {refusal}");
                Some(without_samples()?)
            }
            Err(error) => return Err(error),
        }
    };
    Ok(profile.map(|mut profile| {
        profile.start = Some(*start);
        Loaded { profile, overrides: ProfileOverrides::clone(overrides) }
    }))
}

/// The samples of a part: all of a profile, those of a slice, or those on a span's thread within its time.
/// None if the profile has no such slice.
pub fn selection_of(part: &Part, profile: &Profile, sample_type: usize) -> Option<Selection> {
    let span = part.span.as_ref();
    Some(Selection {
        sample_type,
        thread_id: span.and_then(|span| span.thread_id.clone()),
        time: span.map(|span| span.start..span.end),
        labels: match &part.slice_id {
            Some(id) => profile.slices().into_iter().find(|slice| slice_id(slice) == *id)?,
            None => Default::default(),
        },
    })
}
