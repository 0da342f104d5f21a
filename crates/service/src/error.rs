//! Why a use case failed, sorted by whose move it is.

use perftrail_bench::{MetadataError, PairError};
use perftrail_profile::ProfileError;
use perftrail_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    /// Nothing is wrong with the request; it may work later.
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    Profile(#[from] ProfileError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<PairError> for ServiceError {
    fn from(error: PairError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<MetadataError> for ServiceError {
    fn from(error: MetadataError) -> Self {
        Self::Invalid(error.to_string())
    }
}
