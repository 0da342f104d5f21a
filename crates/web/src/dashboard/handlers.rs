//! The handlers that serve a project's pages, and that take the triage form.

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{RawQuery, State};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use perftrail_model::Triage;

use super::context::PageContext;
use super::{layout, pages};
use crate::access::Caller;
use crate::app::App;
use crate::blocking;
use crate::extract::{BaseUrl, Path};
use crate::links::Params;
use crate::problem::Problem;

/// Redirects to the first page of the caller's project.
pub async fn home(State(app): State<App>, Extension(caller): Extension<Caller>) -> Redirect {
    let page = if app.service.is_profiles_only { "functions" } else { "inbox" };
    Redirect::to(&format!("projects/{}/{page}", caller.project_id()))
}

/// Serves any page of a project.
pub async fn show(
    State(app): State<App>,
    Path((project, page)): Path<(String, String)>,
    Extension(caller): Extension<Caller>,
    BaseUrl(base_url): BaseUrl,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let params = Params::parse(query.unwrap_or_default().as_bytes())?;
    let work = move || {
        let project = app.service.projects.get(&project)?;
        respond(&PageContext {
            service: &app.service,
            settings: &app.settings,
            project,
            page: &page,
            params,
            caller,
            base_url,
            site: None,
        })
    };
    blocking::run(work).await?
}

fn respond(context: &PageContext) -> Result<Response, Problem> {
    // This download is the one address below a project that is no page, and so has no frame.
    if context.page == "compare.csv" && context.offers(context.page) {
        return pages::comparison::download_csv(context);
    }
    // A page that fails keeps its navigation, so that the visitor can go on from there.
    let (status, page) = match pages::render(context) {
        Ok(page) => (StatusCode::OK, page),
        Err(problem) => (problem.status, layout::error_page(&problem)),
    };
    Ok((status, Html(layout::frame(context, &page)?)).into_response())
}

/// Records a decision about a change, and redirects to the change's page.
///
/// `page.js` follows the redirect in the background, and swaps that page's card in for the old one.
pub async fn triage(
    State(app): State<App>,
    Path(project): Path<String>,
    body: Bytes,
) -> Result<Redirect, Problem> {
    let fields = Params::parse(&body)?;
    let id = fields.required("id")?;
    let state = fields.variant("state")?.ok_or_else(|| Problem::bad_request("the form lacks `state`"))?;
    let triage = Triage {
        state,
        note: fields.get_owned("note"),
        link: fields.get("link").map(|link| link.trim().to_owned()),
    };
    app.call_in(project, move |service, project| service.triager.triage(project, id, &triage)).await?;
    Ok(Redirect::to(&Params::of("id", id).to_url("change")))
}
