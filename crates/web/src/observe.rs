//! What operators see: `/healthz`, `/metrics` and the log.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use perftrail_service::profiles::Receipt;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(health)).routes(routes!(metrics))
}

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    profiles: Family<Labels<1>, Counter>,
    spans: Counter,
    skipped: Family<Labels<1>, Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        let durations: Family<_, _> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8)));
        let (requests, profiles, spans, skipped) =
            (Family::default(), Family::default(), Counter::default(), Family::default());
        let mut registry = Registry::with_prefix("perftrail");
        registry.register("requests", "HTTP requests, by route and status", requests.clone());
        registry.register("request_duration_seconds", "Time to answer, by route", durations.clone());
        registry.register("profiles", "Profiles acknowledged, as stored or duplicate", profiles.clone());
        registry.register("spans", "Transactions kept for continuous profiles", spans.clone());
        registry.register("skipped", "Items and samples left out, by reason", skipped.clone());
        Self { registry, requests, durations, profiles, spans, skipped }
    }
}

impl Metrics {
    pub fn count_receipt(&self, receipt: &Receipt, log: bool) {
        for item in &receipt.profiles {
            self.profiles
                .get_or_create(&[("outcome", if item.duplicate { "duplicate" } else { "stored" }.to_owned())])
                .inc();
        }
        self.spans.inc_by(receipt.spans as u64);
        for notice in &receipt.skipped {
            let reason = notice.reason.as_str();
            let earlier =
                self.skipped.get_or_create(&[("reason", reason.to_owned())]).inc_by(notice.more + 1);
            if log && !notice.reason.is_routine() {
                tracing::warn!(reason, "{notice}");
            } else if log && earlier == 0 {
                tracing::info!(reason, "{notice}; /metrics counts further ones");
            }
        }
    }
}

/// Logs paths but never queries, where Sentry's SDKs put their key.
pub async fn record(State(app): State<App>, request: Request, next: Next) -> Response {
    if app.settings.in_process {
        return next.run(request).await;
    }
    let route = request.extensions().get::<MatchedPath>().map_or("unknown", MatchedPath::as_str).to_owned();
    let (method, uri, started) = (request.method().clone(), request.uri().clone(), Instant::now());
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));

    let (status, elapsed) = (response.status().as_u16(), started.elapsed());
    let (method, path, milliseconds) = (method.as_str(), uri.path(), elapsed.as_millis() as u64);
    match response.extensions().get::<Problem>() {
        Some(problem) => tracing::warn!(method, path, status, milliseconds, "{}", problem.detail),
        // Profiles and probes arrive all day.
        None if route.starts_with("/api/v1/") => {
            tracing::info!(method, path, status, milliseconds, "answered")
        }
        None => {}
    }
    app.metrics.durations.get_or_create(&[("route", route.clone())]).observe(elapsed.as_secs_f64());
    app.metrics.requests.get_or_create(&[("route", route), ("status", status.to_string())]).inc();
    response
}

/// Liveness. It needs no token.
#[utoipa::path(get, path = "/healthz", responses((status = 200, body = String)))]
async fn health() -> &'static str {
    "ok\n"
}

/// For Prometheus.
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String, content_type = "application/openmetrics-text"), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn metrics(State(app): State<App>) -> Result<impl IntoResponse, Problem> {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &app.metrics.registry)
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
