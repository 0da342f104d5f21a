//! The dashboard: pages that are rendered here, and a few small scripts.
//!
//! Every page is `/projects/{project}/{page}`, holds its whole state in its query, and links
//! relatively, so it works below any prefix of a proxy.

mod assets;
mod benchmark;
mod benchmarks;
mod charts;
mod comparison;
mod explanation;
mod function;
mod function_usage;
mod functions;
mod inbox;
mod layout;
mod logs;
mod params;
mod parts;
mod profile;
mod results;
mod runs;
mod samples;
pub mod session;
mod setup;
pub mod site;
mod standalone;
mod visit;

use axum::extract::{RawQuery, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};

pub use self::assets::ASSETS;
use self::layout::Page;
pub use self::params::Params;
pub use self::profile::example_params;
pub use self::standalone::comparison_report;
use self::visit::Visit;
use crate::App;
use crate::access::Caller;
use crate::extract::{BaseUrl, Path};
use crate::problem::Problem;

type Render = fn(&Visit) -> Result<Page, Problem>;

const PAGES: &[(&str, Render)] = &[
    ("inbox", inbox::list),
    ("change", inbox::one),
    ("compare", comparison::page),
    ("samples", samples::page),
    ("log", logs::page),
    ("benchmarks", benchmarks::page),
    ("benchmark", benchmark::page),
    ("functions", functions::page),
    ("function", function::page),
    ("profile", profile::page),
    ("releases", explanation::releases),
    ("runs", runs::page),
    ("setup", setup::page),
];

pub fn routes() -> Router<App> {
    let home = async |State(app): State<App>, Extension(caller): Extension<Caller>| {
        let page = if app.service.is_profiles_only() { "functions" } else { "inbox" };
        Redirect::to(&format!("projects/{}/{page}", caller.project_id()))
    };
    Router::new()
        .route("/", get(home))
        .route("/assets/{name}", get(assets::serve))
        .route(session::SIGN_IN, get(session::form).post(session::sign_in))
        .route(session::SIGN_OUT, post(session::sign_out))
        .route("/projects/{project}/triage", post(inbox::triage))
        .route("/projects/{project}/{page}", get(show))
}

/// The absolute address of a page.
pub fn page_url(base: &str, project_id: u64, page: &str, params: &Params) -> String {
    format!("{base}/projects/{project_id}/{}", params.on(page))
}

async fn show(
    State(app): State<App>,
    Path((project, page)): Path<(String, String)>,
    Extension(caller): Extension<Caller>,
    BaseUrl(base): BaseUrl,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let params = Params::parse(query.unwrap_or_default().as_bytes())?;
    let respond = move || {
        let project = app.service.project(&project)?;
        let visit = Visit {
            service: &app.service,
            settings: &app.settings,
            project,
            page: &page,
            params,
            caller,
            base,
            site: None,
        };
        if page == "compare.csv" && visit.offers(&page) {
            return comparison::download(&visit);
        }
        Ok(match render(&visit) {
            Ok(page) => Html(layout::frame(&visit, &page)?).into_response(),
            Err(problem) => (problem.status_code(), Html(layout::frame(&visit, &layout::failure(&problem))?))
                .into_response(),
        })
    };
    tokio::task::spawn_blocking(respond).await?
}

fn render(visit: &Visit) -> Result<Page, Problem> {
    if !visit.offers(visit.page) {
        return Err(Problem::profiles_only());
    }
    let missing = || Problem::new(StatusCode::NOT_FOUND, "there is no such page; choose one above");
    PAGES.iter().find(|(name, _)| *name == visit.page).ok_or_else(missing)?.1(visit)
}

/// Turns a problem into a page for a browser, and gives every page its security headers.
pub async fn present(request: Request, next: Next) -> Response {
    let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let wants_page = accepted.is_some_and(|types| types.contains("text/html"))
        && !request.uri().path().starts_with("/api/");
    let (uri, is_safe) = (request.uri().clone(), request.method().is_safe());
    let mut response = next.run(request).await;
    if let Some(problem) = response.extensions().get::<Problem>().filter(|_| wants_page).cloned() {
        let root = "../".repeat(uri.path().matches('/').count().saturating_sub(1));
        response = match problem.status_code() {
            StatusCode::UNAUTHORIZED if is_safe => session::detour(&root, &uri).into_response(),
            status => {
                (status, Extension(problem.clone()), Html(layout::refusal(&root, &problem))).into_response()
            }
        };
    }
    let headers = response.headers_mut();
    if headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html")) {
        headers.insert(header::CONTENT_SECURITY_POLICY, assets::POLICY.clone());
        headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    }
    response
}
