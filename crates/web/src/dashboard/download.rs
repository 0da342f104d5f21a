//! The answers below a project that are files, and no pages.

use std::io::{self, Write};

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::problem::Problem;

/// A file for the browser to save. `name` goes into a header, so it is never a user's text.
pub fn file(name: &'static str, content_type: &'static str, content: Vec<u8>) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(header::CONTENT_TYPE, content_type), (header::CONTENT_DISPOSITION, &disposition)], content)
        .into_response()
}

pub fn csv(
    name: &'static str,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<Response, Problem> {
    let mut content = Vec::new();
    write(&mut content).map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(file(name, "text/csv; charset=utf-8", content))
}
