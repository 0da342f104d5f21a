//! Why a call failed.

use axum::http::StatusCode;

/// The failure of a call. Each message names the remedy.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The routes refused the request, and this is the `detail` of their problem.
    #[error("{0}")]
    Refused(String),
    #[error("no answer from {server}: {cause}; check --server")]
    NoAnswer { server: String, cause: String },
    /// Something else than perftrail answered, such as a proxy.
    #[error("{server} answered {status}: {text}; check --server")]
    ForeignError { server: String, status: StatusCode, text: String },
    #[error("the answer is not what perftrail's API sends; check --server")]
    ForeignAnswer(#[source] serde_json::Error),
    /// The request could not be made, as when a log cannot be read.
    #[error(transparent)]
    Unsent(Box<dyn std::error::Error + Send + Sync>),
}

impl ClientError {
    pub(super) fn unsent(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Unsent(Box::new(cause))
    }
}
