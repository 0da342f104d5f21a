//! What can go wrong with stored data.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {}: {cause}; check --data, its permissions and its free space", .path.display())]
    Folder { path: PathBuf, cause: std::io::Error },
    #[error("the archive cannot be read or written: {0}; check its permissions and free space")]
    Archive(#[from] object_store::Error),
    #[error(
        "archive object {object} is damaged ({problem}); restore it from a backup, then run `perftrail rebuild`"
    )]
    Damaged { object: String, problem: String },
    #[error("{what} has format {found}, but this perftrail knows formats up to {known}; upgrade perftrail")]
    TooNew { what: String, found: u32, known: u32 },
    #[error(
        "the index is ahead of the archive, which lacks event {0}; restore the archive, or run `perftrail rebuild` to follow it"
    )]
    IndexAhead(u64),
    #[error(
        "the index failed: {0}; if the disk is writable and not full, `perftrail rebuild` remakes it from the archive"
    )]
    Index(#[from] rusqlite::Error),
    #[error(
        "stored data cannot be encoded or decoded: {0}; `perftrail rebuild` remakes the index from the archive"
    )]
    Encoding(#[from] std::io::Error),
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Encoding(error.into())
    }
}

impl StoreError {
    pub(crate) fn folder(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::Folder { path: path.into(), cause }
    }

    pub(crate) fn damaged(object: impl ToString, problem: impl ToString) -> Self {
        Self::Damaged { object: object.to_string(), problem: problem.to_string() }
    }
}
