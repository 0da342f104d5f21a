//! The HTTP API: everything that the command line does with stored data.
//!
//! The command line calls this same router in-process. Handlers translate, and leave the work to
//! the service; there is no SQL here. Internal to perftrail: no stable Rust API.

mod extract;
mod problem;
mod runs;

use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router};
use perftrail_service::{Service, ServiceError};
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

pub use self::problem::Problem;
pub use self::runs::Retract;

#[derive(OpenApi)]
#[openapi(
    info(title = "perftrail", description = "Benchmark runs and profiles. Errors are RFC 9457 problems."),
    components(schemas(Problem))
)]
struct Document;

#[derive(Clone)]
struct App {
    service: Arc<Service>,
}

impl App {
    /// Runs a use case off the async threads, since the service blocks.
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Service) -> Result<T, ServiceError> + Send + 'static,
    ) -> Result<T, Problem> {
        let service = self.service.clone();
        Ok(tokio::task::spawn_blocking(move || work(&service)).await??)
    }
}

pub fn router(service: Arc<Service>) -> Router {
    let (router, document) =
        OpenApiRouter::with_openapi(Document::openapi()).merge(runs::routes()).split_for_parts();
    router
        .route("/api/v1/openapi.json", get(async || Json(document)))
        .fallback(async || Problem::no_such_route())
        .method_not_allowed_fallback(async || Problem::wrong_method())
        .with_state(App { service })
}
