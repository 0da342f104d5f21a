//! Errors as RFC 9457 problems.

use axum::extract::multipart::{MultipartError, MultipartRejection};
use axum::extract::rejection::{BytesRejection, JsonRejection, PathRejection, QueryRejection};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use perftrail_api::documents;
use perftrail_profile::ProfileError;
use perftrail_service::ServiceError;

pub const MEDIA_TYPE: &str = "application/problem+json";

/// Why a request failed. It becomes the API's document of that name, or an error page for a browser.
#[derive(Debug, Clone)]
pub struct Problem {
    pub status: StatusCode,
    /// The cause and the remedy.
    pub detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self { status, detail: detail.to_string() }
    }

    pub fn title(&self) -> &'static str {
        self.status.canonical_reason().unwrap_or_default()
    }

    pub fn bad_request(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn busy() -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "this project's requests hold all the memory that they may; try again shortly",
        )
    }

    pub fn keys_disagree() -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "the request has two different keys; send one")
    }

    pub fn no_such_route() -> Self {
        Self::new(StatusCode::NOT_FOUND, "there is no such route; /api/v1/openapi.json lists them")
    }

    pub fn profiles_only() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "this server has only profiles; benchmarks are on the one that runs without --profiles-only",
        )
    }

    pub fn wrong_method() -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method; see /api/v1/openapi.json")
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "2")]),
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            _ => None,
        };
        let document = documents::Problem {
            title: self.title().to_owned(),
            status: self.status.as_u16(),
            detail: self.detail.clone(),
        };
        // The request log and the dashboard's error page read the problem from the extension.
        (self.status, advice, [(header::CONTENT_TYPE, MEDIA_TYPE)], Extension(self), Json(document))
            .into_response()
    }
}

impl From<ServiceError> for Problem {
    fn from(error: ServiceError) -> Self {
        let status = match error {
            ServiceError::Invalid(_) => StatusCode::BAD_REQUEST,
            ServiceError::NotFound(_) => StatusCode::NOT_FOUND,
            ServiceError::Conflict(_) | ServiceError::ClockJumped(_) => StatusCode::CONFLICT,
            ServiceError::Profile(error) => return error.into(),
            ServiceError::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            ServiceError::Store(_) if error.is_outage() || error.needs_upgrade() => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            ServiceError::Store(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

impl From<ProfileError> for Problem {
    fn from(error: ProfileError) -> Self {
        let status = match error {
            ProfileError::TooLarge | ProfileError::TooMany(_) => StatusCode::PAYLOAD_TOO_LARGE,
            ProfileError::Busy => StatusCode::SERVICE_UNAVAILABLE,
            ProfileError::Unsupported(_) => StatusCode::UNPROCESSABLE_ENTITY,
            ProfileError::TooDeep | ProfileError::Malformed(_) | ProfileError::Unrecognised => {
                StatusCode::BAD_REQUEST
            }
        };
        Self::new(status, error)
    }
}

impl From<tokio::task::JoinError> for Problem {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            format!("{error}; this is a bug in perftrail, please report it"),
        )
    }
}

macro_rules! from_rejections {
    ($($rejection:ty),*) => {$(
        impl From<$rejection> for Problem {
            fn from(rejection: $rejection) -> Self {
                Self::new(rejection.status(), rejection.body_text())
            }
        }
    )*};
}

from_rejections!(
    BytesRejection,
    JsonRejection,
    MultipartError,
    MultipartRejection,
    PathRejection,
    QueryRejection
);
