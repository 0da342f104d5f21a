//! The answer to a write that is safe to repeat.

use axum::Json;
use axum::http::StatusCode;
use perftrail_api::Documented;
use perftrail_model::Saved;

/// A document with the status 201 the first time, and 200 on a repeat.
pub type SavedAnswer<Document> = (StatusCode, Json<Document>);

pub fn saved_answer<T: Documented>(saved: &Saved<T>) -> SavedAnswer<T::Document> {
    let status = if saved.is_new { StatusCode::CREATED } else { StatusCode::OK };
    (status, Json(saved.value.to_document()))
}
