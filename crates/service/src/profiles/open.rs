//! Opens examples as trees and timelines, merges many, and exports one.

use std::collections::BTreeMap;

use bytes::Bytes;
use jiff::Timestamp;
use perftrail_profile::{CallTree, Format, Profile, SampleType, Selection, TreeBuilder, export};
use perftrail_store::Project;
use perftrail_store::profiles::{Availability, Filter, Part, timestamp};
use perftrail_text::excerpt;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Profiles;
use super::process::selection_of;
use crate::ServiceError;

const MAX_MERGED: u32 = 1000;
const DEFAULT_MERGED: u32 = 100;

/// Which part of an example to open.
#[derive(Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Window {
    /// Default: the transaction's thread, else all.
    pub thread: Option<String>,
    /// With `until`: a continuous profile opens on this time, across its chunks. Default: the example's own.
    #[param(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    #[param(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
    pub sample_type: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct OpenedProfile {
    pub id: String,
    pub thread_id: Option<String>,
    /// All that can be opened: each thread's id and name.
    pub threads: BTreeMap<String, Option<String>>,
    /// Times on the timeline count from here.
    #[schema(value_type = String, format = DateTime)]
    pub start: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub end: Timestamp,
    #[serde(flatten)]
    pub tree: CallTree,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct MergedTree {
    /// How many profiles match; `profiles` of them, the latest, are merged.
    pub matching: u64,
    #[serde(flatten)]
    pub tree: CallTree,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExportFormat {
    #[default]
    Original,
    Pprof,
    Speedscope,
}

impl Profiles {
    pub fn open_example(
        &self,
        project: &Project,
        id: &str,
        window: &Window,
    ) -> Result<OpenedProfile, ServiceError> {
        let part = self.find(project, id)?;
        let (own, info) = (self.load(&part.profile)?, &part.profile.info);
        let selection = narrowed(&part, &own, window)?;
        let time = selection.time.clone().unwrap_or(info.start..info.end);

        let mut tree = TreeBuilder::new(own.sample_types[selection.sample_type].clone(), Some(time.start));
        match info.profiler_id.as_ref().filter(|_| selection.time.is_some()) {
            None => tree.add(&own, &selection),
            Some(profiler_id) => {
                let chunks = self.index.chunks(project.id, profiler_id, &time, MAX_MERGED as usize + 1)?;
                if chunks.len() > MAX_MERGED as usize {
                    return Err(ServiceError::Invalid(
                        "that time covers more than the limit of 1,000 chunks; open a shorter one".to_owned(),
                    ));
                }
                for chunk in chunks {
                    if chunk.info.id == info.id {
                        tree.add(&own, &selection)
                    } else {
                        tree.add(&self.load(&chunk)?, &selection)
                    }
                }
            }
        }
        Ok(OpenedProfile {
            id: part.id(),
            thread_id: selection.thread_id,
            threads: own
                .threads()
                .into_iter()
                .map(|(id, name)| (id.to_owned(), name.map(str::to_owned)))
                .collect(),
            start: timestamp(time.start),
            end: timestamp(time.end),
            tree: tree.finish(),
        })
    }

    /// Merges the latest `limit` profiles that match.
    pub fn merge(
        &self,
        project: &Project,
        filter: &Filter,
        limit: Option<u32>,
    ) -> Result<MergedTree, ServiceError> {
        if limit > Some(MAX_MERGED) {
            return Err(ServiceError::Invalid(
                "at most 1,000 profiles can be merged; lower the limit".to_owned(),
            ));
        }
        let nothing = || {
            ServiceError::NotFound(format!(
                "no profile of project {} matches; `perftrail functions` with the same filters says what there is",
                project.name
            ))
        };
        let sample_type = self.sample_types(project, filter)?.into_iter().next().ok_or_else(nothing)?;
        let (parts, matching) = self.index.latest_parts(
            project.id,
            filter,
            &sample_type,
            limit.unwrap_or(DEFAULT_MERGED) as usize,
        )?;
        if parts.is_empty() && limit != Some(0) {
            return Err(ServiceError::Conflict(
                "the matching profiles came as summaries, which have no stacks to merge".to_owned(),
            ));
        }
        Ok(MergedTree { matching, tree: self.merge_parts(&parts, &sample_type)? })
    }

    pub(crate) fn merge_parts(
        &self,
        parts: &[Part],
        sample_type: &SampleType,
    ) -> Result<CallTree, ServiceError> {
        let mut tree = TreeBuilder::new(sample_type.clone(), None);
        for of_profile in parts.chunk_by(|a, b| a.profile.location == b.profile.location) {
            let profile = self.load(&of_profile[0].profile)?;
            let index = profile.sample_type_named(Some(&sample_type.name)).map_err(ServiceError::Invalid)?;
            of_profile.iter().for_each(|part| tree.add(&profile, &selection_of(part, index)));
        }
        Ok(tree.finish())
    }

    /// A conversion holds what the example's figures are made of, narrowed by `window`.
    pub fn export(
        &self,
        project: &Project,
        id: &str,
        format: ExportFormat,
        window: &Window,
    ) -> Result<Bytes, ServiceError> {
        let part = self.find(project, id)?;
        let is_whole = window.thread.is_none()
            && window.since.or(window.until).is_none()
            && window.sample_type.is_none();
        let original = || Ok(self.archive.record(&part.profile.location)?.body);
        let convert = match format {
            ExportFormat::Original if is_whole => return original(),
            ExportFormat::Original => {
                return Err(ServiceError::Invalid(
                    "the original cannot be narrowed; choose the format pprof or speedscope".to_owned(),
                ));
            }
            ExportFormat::Pprof => export::pprof,
            ExportFormat::Speedscope => export::speedscope,
        };
        let profile = self.load(&part.profile)?;
        // Converting pprof to itself would only lose its labels and other sample types.
        if is_whole && format == ExportFormat::Pprof && profile.format == Format::Pprof {
            return original();
        }
        Ok(convert(&profile, &narrowed(&part, &profile, window)?)
            .map_err(|error| ServiceError::Invalid(error.to_string()))?
            .into())
    }

    pub fn find(&self, project: &Project, id: &str) -> Result<Part, ServiceError> {
        let missing = || {
            format!(
                "project {} has no profile `{}`, or it has expired; give an `id` from `perftrail examples`",
                project.name,
                excerpt(id, 140)
            )
        };
        let part = self.index.find_part(project.id, id)?.ok_or_else(|| ServiceError::NotFound(missing()))?;
        if part.profile.info.availability != Availability::Stored {
            return Err(ServiceError::Conflict("only this profile's summary came here, through `perftrail consume`; open its example's `url`".to_owned()));
        }
        Ok(part)
    }
}

fn narrowed(part: &Part, profile: &Profile, window: &Window) -> Result<Selection, ServiceError> {
    let mut selection = selection_of(
        part,
        profile.sample_type_named(window.sample_type.as_deref()).map_err(ServiceError::Invalid)?,
    );
    if let Some(thread) = &window.thread {
        let threads = Vec::from_iter(profile.threads().into_keys());
        if !threads.contains(&thread.as_str()) {
            let known = if threads.is_empty() {
                "its format has none".to_owned()
            } else {
                format!("give one of: {}", threads[..threads.len().min(20)].join(", "))
            };
            return Err(ServiceError::Invalid(format!(
                "the profile has no thread `{}`; {known}",
                excerpt(thread, 60)
            )));
        }
        selection.thread_id = Some(thread.clone());
    }
    if window.since.or(window.until).is_some() {
        if !profile.has_timeline() {
            return Err(ServiceError::Invalid(
                "this profile's format has no timeline; leave out the times".to_owned(),
            ));
        }
        let own = selection.time.unwrap_or(part.time());
        let nanoseconds = |time: Timestamp| time.as_nanosecond().clamp(0, 1 << 62) as i64;
        let time = window.since.map_or(own.start, nanoseconds)..window.until.map_or(own.end, nanoseconds);
        if time.is_empty() {
            let [start, end] = [own.start, own.end].map(timestamp);
            return Err(ServiceError::Invalid(format!(
                "that time is empty; the profile runs from {start} to {end}, so give both ends for any other"
            )));
        }
        selection.time = Some(time);
    }
    Ok(selection)
}
