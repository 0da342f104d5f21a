//! What operators see: `/healthz`, `/readyz`, `/metrics` and the log of requests.

use std::time::Instant;

use axum::Extension;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::Caller;
use crate::app::App;
use crate::health::{DutyState, Undelivered};
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(health)).routes(routes!(readiness)).routes(routes!(metrics))
}

/// Counts and logs each request. It logs paths but never queries, where Sentry's SDKs put their key.
pub async fn record(State(app): State<App>, request: Request, next: Next) -> Response {
    if app.settings.in_process {
        return next.run(request).await;
    }
    let route = request.extensions().get::<MatchedPath>().map_or("unknown", MatchedPath::as_str).to_owned();
    let method = request.method().clone();
    let uri = request.uri().clone();
    let started = Instant::now();
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));

    let elapsed = started.elapsed();
    let method = method.as_str();
    let status = response.status().as_u16();
    let milliseconds = elapsed.as_millis() as u64;
    if let Some(problem) = response.extensions().get::<Problem>() {
        tracing::warn!(method, path = uri.path(), status, milliseconds, "{}", problem.detail);
    } else if route.starts_with("/api/v1/") {
        // Other routes are left out, since profiles and probes arrive all day.
        tracing::info!(method, path = uri.path(), status, milliseconds, "answered");
    }
    app.metrics.count_request(route, status, elapsed);
    response
}

/// Liveness. It needs no token.
#[utoipa::path(get, path = "/healthz", responses((status = 200, body = String)))]
async fn health() -> &'static str {
    "ok\n"
}

/// Readiness: `ok`, `degraded` or `not ready`, and then a line for each part. It needs no token, so it names no
/// cause; the log does. A degraded server still takes profiles, and so answers 200.
#[utoipa::path(get, path = "/readyz", responses((status = 200, body = String), (status = 503, body = String)))]
async fn readiness(State(app): State<App>) -> (StatusCode, String) {
    let duties = app.settings.health.duties(Instant::now());
    let lag = app.service.profiles.lag_seconds();
    let mut is_degraded = lag.is_some();
    let mut lines = format!("index lag: {} s\n", lag.unwrap_or(0));
    for (duty, state, undelivered) in &duties {
        lines += &format!("{duty}: {state}");
        if let Some(Undelivered { pending, refused }) = undelivered {
            lines += &format!(", {pending} pending, {refused} refused");
            is_degraded |= *refused > 0;
        }
        lines.push('\n');
        is_degraded |= *state != DutyState::Ok;
    }
    if !duties.iter().all(|(_, state, _)| state.is_ready()) {
        return (StatusCode::SERVICE_UNAVAILABLE, format!("not ready\n{lines}"));
    }
    (StatusCode::OK, format!("{}\n{lines}", if is_degraded { "degraded" } else { "ok" }))
}

/// For Prometheus.
#[utoipa::path(get, path = "/metrics",
    responses((status = 200, body = String, content_type = "application/openmetrics-text")))]
async fn metrics(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<impl IntoResponse, Problem> {
    app.metrics.note_state(&app.service, &app.settings.health, matches!(caller, Caller::Trusted));
    let text = app
        .metrics
        .to_openmetrics(&app.settings.targets.all())
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
