//! Single facts that must be known even if every index is lost.

use bytes::Bytes;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use super::{Archive, content_hash};
use crate::error::StoreError;

const AUTHENTICATION: &str = "authentication";
pub(super) const RETENTION: &str = "retention";

/// How far retention has got. Its JSON is a stored format.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct RetentionState {
    /// The hour, counted from 1970, that the last clock showed which was believed.
    pub believed_hour: i64,
    /// Segments that expire by this day may be gone. It is written before they are deleted.
    pub expired_day: i64,
    /// By how much the clock has jumped ahead while nothing was due to expire, and no one has confirmed it.
    #[serde(default)]
    pub unconfirmed_hours: i64,
}

impl Archive {
    pub fn requires_authentication(&self) -> Result<bool, StoreError> {
        self.has(&Path::from(AUTHENTICATION))
    }

    pub fn require_authentication(&self) -> Result<(), StoreError> {
        if !self.requires_authentication()? {
            self.create(&Path::from(AUTHENTICATION), Bytes::new())?;
        }
        Ok(())
    }

    pub fn retention_state(&self) -> Result<Option<RetentionState>, StoreError> {
        self.get_sealed(&Path::from(RETENTION))
    }

    pub fn set_retention_state(&self, state: RetentionState) -> Result<(), StoreError> {
        self.put_sealed(&Path::from(RETENTION), &state)
    }

    /// Deletes a damaged checkpoint, manifest or state of retention, which will be written anew.
    pub fn discard_bookkeeping(&self, object: &str) -> Result<(), StoreError> {
        self.delete(&Path::from(object))
    }

    /// Notes that an operator has chosen to carry on despite this damage. Other damage to the same object
    /// still counts.
    pub fn skip(&self, object: &str, problem: &str) -> Result<(), StoreError> {
        self.create(&skipped_path(object, problem), format!("{object}: {problem}\n").into())?;
        Ok(())
    }

    pub fn is_skipped(&self, object: &str, problem: &str) -> Result<bool, StoreError> {
        self.has(&skipped_path(object, problem))
    }
}

fn skipped_path(object: &str, problem: &str) -> Path {
    Path::from(format!("skipped/{:.32}", content_hash(format!("{object}: {problem}").as_bytes())))
}
