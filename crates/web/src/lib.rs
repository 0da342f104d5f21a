//! The HTTP API, the dashboard, and the routes on which Sentry's SDKs and Pyroscope's clients send profiles.
//!
//! The command line calls this same router, in-process or over the network. Handlers translate, and
//! leave the work to the service; there is no SQL here. Internal to perftrail: no stable Rust API.

mod access;
mod admin;
mod body;
mod dashboard;
mod explain;
mod extract;
mod functions;
mod history;
mod ingest;
mod ingest_threads;
mod links;
mod observe;
mod problem;
mod pyroscope;
mod runs;
mod session_cookie;

use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::routing::get;
use axum::{Json, Router};
use perftrail_service::{Service, ServiceError};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;

pub use self::admin::{CreatedToken, NewToken, ProjectSettings};
pub use self::dashboard::site::SitePage;
pub use self::dashboard::{ASSETS, comparison_report};
pub use self::history::change_url;
pub use self::ingest::AddOptions;
pub use self::problem::Problem;
pub use self::runs::Retract;

pub const DEFAULT_RETENTION_DAYS: u16 = 90;
/// Where a server is by default.
const DEFAULT_URL: &str = "http://127.0.0.1:7878";

#[derive(Debug, Clone)]
pub struct Settings {
    /// The caller is the command line in this process, which has the data folder anyway.
    pub in_process: bool,
    /// Where users reach the server, for DSNs and links. Default: the request's `Host`.
    pub public_url: Option<String>,
    pub public_read: bool,
    pub retention_days: u16,
    /// For profiles from SDKs and clients, which cannot pass `--in-app`.
    pub in_app: Vec<String>,
    /// Shown above every page.
    pub notice: Option<&'static str>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            in_process: false,
            public_url: None,
            public_read: false,
            retention_days: DEFAULT_RETENTION_DAYS,
            in_app: Vec::new(),
            notice: None,
        }
    }
}

#[derive(OpenApi)]
#[openapi(
    info(title = "perftrail", description = "Benchmark runs and profiles. Errors are RFC 9457 problems."),
    components(schemas(Problem)),
    security(("token" = []), ())
)]
struct Document;

#[derive(Clone)]
struct App {
    service: Arc<Service>,
    settings: Arc<Settings>,
    memory: body::Budget,
    /// Saving a run holds all of its logs in memory.
    run_uploads: Arc<tokio::sync::Semaphore>,
    metrics: Arc<observe::Metrics>,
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

pub fn router(service: Arc<Service>, settings: Settings) -> Router {
    let run_uploads = Arc::new(tokio::sync::Semaphore::new(2));
    let app = App {
        service,
        settings: Arc::new(settings),
        memory: body::Budget::default(),
        run_uploads,
        metrics: Arc::default(),
    };
    let benchmarks =
        runs::routes().merge(history::routes()).merge(explain::run_routes()).merge(dashboard::site::routes());
    let routes = [
        if app.service.is_profiles_only() {
            benchmarks.route_layer(from_fn(async |_: Request, _: Next| Problem::profiles_only()))
        } else {
            benchmarks
        },
        functions::routes(),
        explain::routes(),
        ingest::routes(),
        pyroscope::routes(),
        admin::routes(),
        observe::routes(),
    ];
    let (router, mut document) = routes
        .into_iter()
        .fold(OpenApiRouter::with_openapi(Document::openapi()), OpenApiRouter::merge)
        .split_for_parts();
    document
        .components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    // axum clones a handler for each request.
    let document = Arc::new(document);
    router
        .route("/api/v1/openapi.json", get(async || Json(document)))
        .merge(dashboard::routes())
        .fallback(async || Problem::no_such_route())
        .method_not_allowed_fallback(async || Problem::wrong_method())
        .layer(from_fn_with_state(app.clone(), access::guard))
        .layer(from_fn(dashboard::present))
        .layer(from_fn_with_state(app.clone(), observe::record))
        .with_state(app)
}
