//! The API route that renders the pages about benchmarks as the files of a static site.
//!
//! `perftrail report` crawls it: it asks for `inbox`, and then for each address that an answer links to.

use axum::Json;
use axum::extract::State;
use perftrail_api::documents::SitePage;
use perftrail_model::RunFilter;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::context::PageContext;
use super::site_links::{SiteLinks, file_name};
use super::{layout, pages};
use crate::access::Caller;
use crate::app::App;
use crate::blocking;
use crate::extract::{Path, Query};
use crate::problem::Problem;

/// Only this many of the latest runs get their pages, so that the site does not grow with the history.
const MAX_RUNS: u32 = 50;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(site_page))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SiteQuery {
    /// `inbox`, or one of another page's `links`.
    address: String,
}

/// One page of the static site that `perftrail report` writes.
#[utoipa::path(get, path = "/api/v1/projects/{project}/site", params(SiteQuery),
    responses((status = 200, body = SitePage)))]
async fn site_page(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(SiteQuery { address }): Query<SiteQuery>,
) -> Result<Json<SitePage>, Problem> {
    blocking::run(move || render(&app, &project, &address)).await?.map(Json)
}

fn render(app: &App, project: &str, address: &str) -> Result<SitePage, Problem> {
    let (page, query) = address.split_once('?').unwrap_or((address, ""));
    // The guard has let the request in, and the site is the same whoever asks for it.
    let context = PageContext::new(app, project, page, query, Caller::Trusted, None)?;
    let filter = RunFilter { limit: Some(MAX_RUNS), ..RunFilter::default() };
    let latest_runs = app.service.runs.list(&context.project, &filter)?.runs;
    let links = SiteLinks::new(latest_runs.last().map_or(0, |run| run.id));
    let context = PageContext { site: Some(&links), ..context };
    let content = match pages::render(&context) {
        Ok(content) => content,
        Err(problem) if problem.status.is_server_error() || !SiteLinks::has_page(page) => {
            return Err(problem);
        }
        // Another page links here, so the file must exist, if only to say what is wrong.
        Err(problem) => layout::error_page(&problem),
    };
    let html = layout::frame(&context, &content)?;
    Ok(SitePage { file: file_name(page, address), html, links: links.into_addresses() })
}
