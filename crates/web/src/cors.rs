//! Lets Sentry's browser SDK send envelopes from any site. No other route is open to other sites.
//!
//! This allows no cookies, so a page still needs a key. A server without tokens refuses other sites anyway.

use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::access::ENVELOPE_ROUTE;

const PREFLIGHT: [(header::HeaderName, &str); 3] = [
    (header::ACCESS_CONTROL_ALLOW_METHODS, "POST"),
    (
        header::ACCESS_CONTROL_ALLOW_HEADERS,
        "authorization, baggage, content-encoding, content-type, sentry-trace, x-sentry-auth",
    ),
    (header::ACCESS_CONTROL_MAX_AGE, "3600"),
];

pub async fn allow_envelopes(request: Request, next: Next) -> Response {
    if request.extensions().get::<MatchedPath>().is_none_or(|route| route.as_str() != ENVELOPE_ROUTE) {
        return next.run(request).await;
    }
    let is_preflight = request.method() == Method::OPTIONS;
    let mut response = if is_preflight {
        (StatusCode::NO_CONTENT, PREFLIGHT).into_response()
    } else {
        next.run(request).await
    };
    // Refusals need these too, or the SDK could not read when to try again.
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    headers.insert(
        header::ACCESS_CONTROL_EXPOSE_HEADERS,
        HeaderValue::from_static("retry-after, x-sentry-rate-limits"),
    );
    response
}
