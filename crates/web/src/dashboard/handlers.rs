//! The handlers that serve a project's pages, and that take the triage form.

use axum::Extension;
use axum::extract::{RawQuery, State};
use axum::response::{Html, IntoResponse, Redirect, Response};

use super::context::PageContext;
use super::{layout, pages};
use crate::access::Caller;
use crate::app::App;
use crate::blocking;
use crate::extract::{BaseUrl, Form, Path};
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
    let work = move || {
        respond(&PageContext::new(&app, &project, &page, &query.unwrap_or_default(), caller, base_url)?)
    };
    blocking::run(work).await?
}

fn respond(context: &PageContext) -> Result<Response, Problem> {
    if let Some(download) = pages::download(context) {
        return download;
    }
    // A page that fails keeps its navigation, so that the visitor can go on from there.
    let (status, page) = match pages::render(context) {
        Ok(page) => (context.bad_fields.status(), page),
        Err(problem) => (problem.status, layout::error_page(&problem)),
    };
    Ok((status, Html(layout::frame(context, &page)?)).into_response())
}

/// Takes the forms that decide about changes.
pub async fn triage(
    State(app): State<App>,
    Path(project): Path<String>,
    Extension(caller): Extension<Caller>,
    BaseUrl(base_url): BaseUrl,
    RawQuery(query): RawQuery,
    Form(fields): Form,
) -> Result<Response, Problem> {
    let work = move || {
        let context =
            PageContext::new(&app, &project, "triage", &query.unwrap_or_default(), caller, base_url)?;
        pages::triage::submit(&context, &fields)
    };
    blocking::run(work).await?
}
