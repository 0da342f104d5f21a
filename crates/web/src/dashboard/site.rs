//! The API route that renders the pages about benchmarks as the files of a static site.
//!
//! `perftrail report` crawls it: it asks for `inbox`, and then for each address that an answer links to.

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::State;
use perftrail_service::RunFilter;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::context::PageContext;
use super::site_links::{SiteLinks, file_name};
use super::{layout, pages};
use crate::App;
use crate::access::Caller;
use crate::extract::{Path, Query};
use crate::links::Params;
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

/// One page of a static site, with the name of the file to write it to.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct SitePage {
    pub file: String,
    pub html: String,
    /// The addresses of the pages that it links to.
    pub links: BTreeSet<String>,
}

/// One page of the static site that `perftrail report` writes.
#[utoipa::path(
    get,
    path = "/api/v1/projects/{project}/site",
    params(SiteQuery),
    responses(
        (status = 200, body = SitePage),
        (status = "default", body = Problem, content_type = "application/problem+json"),
    )
)]
async fn site_page(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(SiteQuery { address }): Query<SiteQuery>,
) -> Result<Json<SitePage>, Problem> {
    tokio::task::spawn_blocking(move || render(&app, &project, &address)).await?.map(Json)
}

fn render(app: &App, project: &str, address: &str) -> Result<SitePage, Problem> {
    let project = app.service.project(project)?;
    let filter = RunFilter { limit: Some(MAX_RUNS), ..RunFilter::default() };
    let latest_runs = app.service.runs(&project, &filter)?.runs;
    let links = SiteLinks::new(latest_runs.last().map_or(0, |run| run.id));

    let (page, query) = address.split_once('?').unwrap_or((address, ""));
    let context = PageContext {
        service: &app.service,
        settings: &app.settings,
        project,
        page,
        params: Params::parse(query.as_bytes())?,
        // The guard has let the request in, and the site is the same whoever asks for it.
        caller: Caller::Trusted,
        base_url: None,
        site: Some(&links),
    };
    let content = match pages::render(&context) {
        Ok(content) => content,
        Err(problem) if problem.status >= 500 || !SiteLinks::has_page(page) => return Err(problem),
        // Another page links here, so the file must exist, if only to say what is wrong.
        Err(problem) => layout::error_page(&problem),
    };
    let html = layout::frame(&context, &content)?;
    Ok(SitePage { file: file_name(page, address), html, links: links.into_addresses() })
}
