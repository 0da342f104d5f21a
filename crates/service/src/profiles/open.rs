//! Opens an example as a tree with a timeline, merges many, or exports one.

use std::collections::BTreeSet;
use std::ops::Range;

use bytes::Bytes;
use jiff::Timestamp;
use perftrail_model::{
    ExportFormat, MergeQuery, MergedTree, OpenedProfile, ProfileFilter, ProfileWindow, Project,
};
use perftrail_profile::{Format, Profile, SampleType, Selection, TreeBuilder, export};
use perftrail_store::profiles::{Availability, Part, StoredProfile, timestamp};
use perftrail_text::excerpt;

use super::reader::Profiles;
use super::records::selection_of;
use crate::error::ServiceError;

/// Each profile or chunk of a tree is read and parsed anew, so their number has a limit.
const MAX_MERGED: u32 = 1000;
pub const DEFAULT_MERGED: u32 = 100;
/// Profiles that take this much in the archive are merged in about a tenth of a second.
const QUICK_BYTES: u64 = 1 << 20;
const MAX_QUOTED_ID_CHARS: usize = 140;
const MAX_QUOTED_THREAD_CHARS: usize = 60;
const MAX_LISTED_THREADS: usize = 20;

impl Profiles {
    /// Finds an example by its id. It fails for one whose samples are not stored here.
    pub fn find(&self, project: &Project, id: &str) -> Result<Part, ServiceError> {
        let Some(part) = self.index.find_part(project.id, id)? else {
            return Err(ServiceError::NotFound(format!(
                "project {} has no profile `{}`, or it has expired; give an `id` from `perftrail examples`",
                project.name,
                excerpt(id, MAX_QUOTED_ID_CHARS)
            )));
        };
        if part.profile.info.availability != Availability::Stored {
            let message = "only this profile's summary came here, through `perftrail consume`; \
                           open its example's `url`";
            return Err(ServiceError::Conflict(message.to_owned()));
        }
        Ok(part)
    }

    pub fn open_example(
        &self,
        project: &Project,
        id: &str,
        window: &ProfileWindow,
    ) -> Result<OpenedProfile, ServiceError> {
        let part = self.find(project, id)?;
        let info = &part.profile.info;
        let profile = self.load(&part.profile, window.keeps_lines)?;
        let selection = select(&part, &profile, window)?;
        let time = selection.time.clone().unwrap_or(info.start..info.end);

        let mut tree =
            TreeBuilder::new(profile.sample_types[selection.sample_type].clone(), Some(time.start));
        if let Some(profiler_id) = &info.profiler_id
            && selection.time.is_some()
        {
            // A span, or a time that was asked for, may reach into the profiler's other chunks.
            for chunk in self.chunks(project, profiler_id, &time)? {
                if chunk.info.id == info.id {
                    tree.add(&profile, &selection);
                } else {
                    tree.add(&self.load(&chunk, window.keeps_lines)?, &selection);
                }
            }
        } else {
            tree.add(&profile, &selection);
        }
        let threads =
            profile.threads().into_iter().map(|(id, name)| (id.to_owned(), name.map(str::to_owned)));
        Ok(OpenedProfile {
            id: part.id(),
            thread_id: selection.thread_id,
            threads: threads.collect(),
            start: timestamp(time.start),
            end: timestamp(time.end),
            tree: tree.finish(),
        })
    }

    /// Merges the latest profiles that match.
    pub fn merge(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        query: &MergeQuery,
    ) -> Result<MergedTree, ServiceError> {
        let limit = query.limit.unwrap_or(if self.archive.is_remote() { DEFAULT_MERGED } else { MAX_MERGED });
        if limit > MAX_MERGED {
            return Err(ServiceError::Invalid(
                "at most 1,000 profiles can be merged; lower the limit".to_owned(),
            ));
        }
        let Some(sample_type) = self.sample_types(project, filter)?.into_iter().next() else {
            return Err(ServiceError::NotFound(format!(
                "no profile of project {} matches; \
                 `perftrail functions` with the same filters says what there is",
                project.name
            )));
        };
        let with_function = match &query.function {
            Some(function) => self.latest_with(project, filter, &sample_type, function, limit as usize)?,
            None => None,
        };
        let latest = || self.index.latest_parts(project.id, filter, &sample_type, limit as usize);
        let (mut parts, matching) = match with_function {
            // Snapshots are averaged, and the function's figure is its mean over all of them.
            Some(found) if sample_type.is_snapshot() => {
                let all = latest()?;
                let is_newest = |part: &Part| part.id() == found.0[0].id();
                if all.0.iter().take(DEFAULT_MERGED as usize).any(is_newest) { all } else { found }
            }
            Some(found) => found,
            None => latest()?,
        };
        if parts.is_empty() && limit > 0 {
            let message = "the matching profiles came as summaries, which have no stacks to merge";
            return Err(ServiceError::Conflict(message.to_owned()));
        }
        if query.limit.is_none() {
            parts.truncate(quick_to_read(&parts).max(DEFAULT_MERGED as usize));
        }
        let mut releases: BTreeSet<_> = parts.iter().map(|part| part.profile.info.release.clone()).collect();
        let release = if releases.len() == 1 { releases.pop_first().flatten() } else { None };
        Ok(MergedTree { matching, release, tree: self.merge_parts(&parts, &sample_type, query.keeps_lines)? })
    }

    /// None if no summary has the function, as for a root.
    fn latest_with(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        function: &str,
        limit: usize,
    ) -> Result<Option<(Vec<Part>, u64)>, ServiceError> {
        let function = match self.resolve(project, filter, function) {
            Ok(resolved) => resolved.function,
            Err(ServiceError::NotFound(_) | ServiceError::Invalid(_)) => return Ok(None),
            Err(error) => return Err(error),
        };
        let (parts, matching) =
            self.index.latest_parts_with(project.id, filter, sample_type, &function, limit)?;
        Ok(if parts.is_empty() { None } else { Some((parts, matching)) })
    }

    /// The default first.
    pub fn sample_types_of(&self, part: &Part) -> Result<Vec<SampleType>, ServiceError> {
        Ok(self.load(&part.profile, false)?.sample_types)
    }

    /// A conversion holds the samples that the example's figures are made of, narrowed by `window`.
    pub fn export(
        &self,
        project: &Project,
        id: &str,
        format: ExportFormat,
        window: &ProfileWindow,
    ) -> Result<Bytes, ServiceError> {
        let part = self.find(project, id)?;
        let is_whole = window.thread.is_none()
            && window.since.or(window.until).is_none()
            && window.sample_type.is_none();
        let original = || Ok(self.archive.record(&part.profile.location)?.body);
        let convert = match format {
            ExportFormat::Original if is_whole => return original(),
            ExportFormat::Original => {
                let message = "the original cannot be narrowed; choose the format pprof or speedscope";
                return Err(ServiceError::Invalid(message.to_owned()));
            }
            ExportFormat::Pprof => export::pprof,
            ExportFormat::Speedscope => export::speedscope,
        };
        let profile = self.load(&part.profile, false)?;
        // Converting pprof to itself would only lose its labels and its other sample types.
        if is_whole
            && part.slice_id.is_none()
            && format == ExportFormat::Pprof
            && profile.format == Format::Pprof
        {
            return original();
        }
        let converted = if part.crosses_chunks() {
            // The other chunks of the span belong to the example too.
            convert(&self.open_example(project, id, window)?.tree.to_profile()?, &Selection::default())
        } else {
            convert(&profile, &select(&part, &profile, window)?)
        };
        converted.map(Bytes::from).map_err(|error| ServiceError::Invalid(error.to_string()))
    }

    /// The part, or if its span crosses chunks, the span's piece of each.
    pub(super) fn pieces_of(&self, project: &Project, part: Part) -> Result<Vec<Part>, ServiceError> {
        let Some(span) = part.span.as_ref().filter(|_| part.crosses_chunks()) else { return Ok(vec![part]) };
        let chunks = self.chunks(project, &span.profiler_id, &(span.start..span.end))?;
        Ok(chunks.into_iter().map(|profile| Part { profile, ..part.clone() }).collect())
    }

    fn chunks(
        &self,
        project: &Project,
        profiler_id: &str,
        time: &Range<i64>,
    ) -> Result<Vec<StoredProfile>, ServiceError> {
        let chunks = self.index.chunks(project.id, profiler_id, time, MAX_MERGED as usize + 1)?;
        if chunks.len() > MAX_MERGED as usize {
            let message = "that time covers more than the limit of 1,000 chunks; open a shorter one";
            return Err(ServiceError::Invalid(message.to_owned()));
        }
        Ok(chunks)
    }
}

/// How many of the first parts fit in [`QUICK_BYTES`].
fn quick_to_read(parts: &[Part]) -> usize {
    let mut bytes = 0;
    let fits = |part: &&Part| {
        bytes += part.profile.location.size();
        bytes <= QUICK_BYTES
    };
    parts.iter().take_while(fits).count()
}

/// The part's own samples, with whatever `window` sets in their place.
fn select(part: &Part, profile: &Profile, window: &ProfileWindow) -> Result<Selection, ServiceError> {
    let sample_type =
        profile.sample_type_named(window.sample_type.as_deref()).map_err(ServiceError::Invalid)?;
    let mut selection = selection_of(part, profile, sample_type).ok_or_else(|| {
        ServiceError::NotFound(
            "the profile has no such part; give an `id` from `perftrail examples`".to_owned(),
        )
    })?;
    if let Some(thread) = &window.thread {
        check_thread(profile, thread)?;
        selection.thread_id = Some(thread.clone());
    }
    if window.since.or(window.until).is_some() {
        if !profile.has_timeline() {
            return Err(ServiceError::Invalid(
                "this profile's format has no timeline; leave out the times".to_owned(),
            ));
        }
        selection.time = Some(time_of(window, selection.time.unwrap_or(part.time()))?);
    }
    Ok(selection)
}

fn check_thread(profile: &Profile, thread: &str) -> Result<(), ServiceError> {
    let threads = profile.threads();
    if threads.contains_key(thread) {
        return Ok(());
    }
    let listed: Vec<_> = threads.into_keys().take(MAX_LISTED_THREADS).collect();
    let remedy = if listed.is_empty() {
        "its format has none".to_owned()
    } else {
        format!("give one of: {}", listed.join(", "))
    };
    let thread = excerpt(thread, MAX_QUOTED_THREAD_CHARS);
    Err(ServiceError::Invalid(format!("the profile has no thread `{thread}`; {remedy}")))
}

/// An end that the window leaves open is the example's own.
fn time_of(window: &ProfileWindow, own: Range<i64>) -> Result<Range<i64>, ServiceError> {
    let nanoseconds = |time: Timestamp| time.as_nanosecond().clamp(0, 1 << 62) as i64;
    let time = window.since.map_or(own.start, nanoseconds)..window.until.map_or(own.end, nanoseconds);
    if time.is_empty() {
        return Err(ServiceError::Invalid(format!(
            "that time is empty; the profile runs from {} to {}, so give both ends for any other",
            timestamp(own.start),
            timestamp(own.end)
        )));
    }
    Ok(time)
}
