//! A project's streams, and which points and series each one has.

use std::sync::Arc;

use indexmap::IndexSet;
use perftrail_bench::{Metadata, SeriesKey};
use perftrail_model::{Project, Stream, Timeline};
use perftrail_store::{Archive, Index};

use crate::derived::timeline;
use crate::error::ServiceError;

/// Reads the points that runs have left in the index. Only `check` may also read raw logs.
pub struct History {
    pub(crate) archive: Archive,
    pub(crate) index: Arc<Index>,
}

impl History {
    /// In the order of their first runs.
    pub fn streams(&self, project: &Project) -> Result<Vec<Stream>, ServiceError> {
        Ok(self.index.streams(project.id)?)
    }

    /// Without an id, the project's first stream.
    pub fn stream(&self, project: &Project, id: Option<u64>) -> Result<Option<Stream>, ServiceError> {
        Ok(self.index.stream(project.id, id)?)
    }

    /// The stream that a run with this metadata belongs to.
    pub fn stream_of(&self, project: &Project, metadata: &Metadata) -> Result<Option<Stream>, ServiceError> {
        Ok(self.index.stream_of(project.id, metadata)?)
    }

    pub fn timeline(&self, stream: &Stream) -> Result<Timeline, ServiceError> {
        timeline::load(&self.index, stream)
    }

    /// Each series once, under its current name, in the order of the logs.
    pub fn series_keys(&self, timeline: &Timeline) -> Result<Vec<SeriesKey>, ServiceError> {
        let stored = timeline::find_series(&self.index, timeline, |_, _| true)?;
        let keys: IndexSet<_> = stored.iter().map(|series| timeline.policy.renamed(&series.key)).collect();
        Ok(keys.into_iter().collect())
    }
}
