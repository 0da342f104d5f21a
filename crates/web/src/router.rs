//! Puts the routes, their OpenAPI document and the middleware together.

use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::routing::get;
use axum::{Json, Router};
use perftrail_service::Service;
use utoipa_axum::router::OpenApiRouter;

use crate::app::{App, Settings};
use crate::problem::Problem;
use crate::{access, budget, cors, dashboard, gaps, observe, openapi, routes};

/// All routes and pages of a server.
pub fn router(service: Arc<Service>, settings: Settings) -> Router {
    let app = App::new(service, settings);
    let mut about_benchmarks = routes::about_benchmarks().merge(dashboard::site::routes());
    if app.service.is_profiles_only {
        about_benchmarks =
            about_benchmarks.route_layer(from_fn(async |_: Request, _: Next| Problem::profiles_only()));
    }
    let (router, document) = OpenApiRouter::with_openapi(openapi::preamble())
        .merge(about_benchmarks)
        .merge(routes::of_every_server())
        .merge(observe::routes())
        .split_for_parts();
    // axum clones a handler for each request.
    let document = Arc::new(openapi::completed(document));
    router
        .route("/api/v1/openapi.json", get(async || Json(document)))
        .merge(dashboard::routes())
        .fallback(async || Problem::no_such_route())
        .method_not_allowed_fallback(async || Problem::wrong_method())
        // A request passes the layers from the last to the first.
        .layer(from_fn_with_state(app.clone(), gaps::announce))
        .layer(from_fn_with_state(app.clone(), budget::reserve))
        .layer(from_fn_with_state(app.clone(), access::guard))
        .layer(from_fn(cors::allow_envelopes))
        .layer(from_fn(dashboard::present))
        .layer(from_fn_with_state(app.clone(), observe::record))
        .with_state(app)
}
