//! What happens to every response on its way to a browser.

use axum::Extension;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};

use super::{assets, layout, session};
use crate::problem::Problem;

/// Turns a problem into a page if a browser asked, and gives every page its security headers.
///
/// It wraps the access guard, so it also sees the requests that never reach a handler.
pub async fn present(request: Request, next: Next) -> Response {
    let wants_page = wants_page(&request);
    let uri = request.uri().clone();
    let is_safe_method = request.method().is_safe();

    let mut response = next.run(request).await;
    if wants_page
        && !is_html(response.headers())
        && let Some(problem) = response.extensions().get::<Problem>()
    {
        response = problem_as_page(problem.clone(), &uri, is_safe_method);
    }
    if is_html(response.headers()) {
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_SECURITY_POLICY, assets::CONTENT_SECURITY_POLICY.clone());
        headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    }
    response
}

/// The API answers in JSON even to a browser.
fn wants_page(request: &Request) -> bool {
    let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok());
    accepted.is_some_and(|types| types.contains("text/html")) && !request.uri().path().starts_with("/api/")
}

fn is_html(headers: &HeaderMap) -> bool {
    headers.get(header::CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"text/html"))
}

fn problem_as_page(problem: Problem, uri: &Uri, is_safe_method: bool) -> Response {
    let folder_depth = uri.path().matches('/').count().saturating_sub(1);
    let root = "../".repeat(folder_depth);
    let status = problem.status;
    // A submitted form could not be repeated after signing in, so it gets the error.
    if status == StatusCode::UNAUTHORIZED && is_safe_method {
        return session::redirect_to_form(&root, uri).into_response();
    }
    let html = layout::self_contained_error(&root, &problem);
    // The request log reads the problem from the extension.
    (status, Extension(problem), Html(html)).into_response()
}
