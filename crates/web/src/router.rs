//! Puts the routes, their OpenAPI document and the middleware together.

use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::routing::get;
use axum::{Json, Router};
use perftrail_api::documents;
use perftrail_service::Service;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

use crate::app::{App, Settings};
use crate::problem::{self, Problem};
use crate::{access, dashboard, observe, routes};

#[derive(OpenApi)]
#[openapi(
    info(title = "perftrail", description = "Benchmark runs and profiles. Errors are RFC 9457 problems."),
    components(schemas(documents::Problem)),
    security(("token" = []), ())
)]
struct Preamble;

/// All routes and pages of a server.
pub fn router(service: Arc<Service>, settings: Settings) -> Router {
    let app = App::new(service, settings);
    let mut about_benchmarks = routes::about_benchmarks().merge(dashboard::site::routes());
    if app.service.is_profiles_only {
        about_benchmarks =
            about_benchmarks.route_layer(from_fn(async |_: Request, _: Next| Problem::profiles_only()));
    }
    let (router, document) = OpenApiRouter::with_openapi(Preamble::openapi())
        .merge(about_benchmarks)
        .merge(routes::of_every_server())
        .merge(observe::routes())
        .split_for_parts();
    // axum clones a handler for each request.
    let document = Arc::new(completed(document));
    router
        .route("/api/v1/openapi.json", get(async || Json(document)))
        .merge(dashboard::routes())
        .fallback(async || Problem::no_such_route())
        .method_not_allowed_fallback(async || Problem::wrong_method())
        // A request passes the layers from the last to the first.
        .layer(from_fn_with_state(app.clone(), access::guard))
        .layer(from_fn(dashboard::present))
        .layer(from_fn_with_state(app.clone(), observe::record))
        .with_state(app)
}

/// Adds what all routes share: they take a token, and they fail with a problem.
fn completed(mut document: utoipa::openapi::OpenApi) -> utoipa::openapi::OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);

    let content = Content::new(Some(Ref::from_schema_name("Problem")));
    let failure = ResponseBuilder::new().content(problem::MEDIA_TYPE, content).build();
    for (_, route) in document.paths.paths.iter_mut().filter(|(path, _)| *path != access::HEALTH_ROUTE) {
        let operations =
            [&mut route.get, &mut route.post, &mut route.put, &mut route.patch, &mut route.delete];
        for operation in operations.into_iter().flatten() {
            operation.responses.responses.insert("default".to_owned(), failure.clone().into());
        }
    }
    document
}
