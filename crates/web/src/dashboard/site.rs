//! The pages about benchmarks as files that link to each other, for a static host.

use std::cell::RefCell;
use std::collections::BTreeSet;

use axum::Json;
use axum::extract::State;
use perftrail_service::RunFilter;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{Params, Visit, layout};
use crate::App;
use crate::access::Caller;
use crate::extract::{Path, Query};
use crate::problem::Problem;

/// Of the latest runs, how many get their pages.
const RUNS: u32 = 50;
/// Each page, with the settings that it may have. Others would multiply the files.
const PAGES: [(&str, &[&str]); 6] = [
    ("inbox", &["state", "page"]),
    ("change", &["id", "page"]),
    ("benchmarks", &["stream", "page"]),
    ("benchmark", &["name", "pkg", "stream"]),
    ("runs", &["page"]),
    ("compare", &["run", "page"]),
];

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(site_page))
}

pub struct Site {
    first_run: u64,
    linked: RefCell<BTreeSet<String>>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// `inbox`, or one of another page's `links`.
    address: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SitePage {
    pub file: String,
    pub html: String,
    /// The addresses of the pages that it links to.
    pub links: BTreeSet<String>,
}

impl Site {
    pub fn has(page: &str) -> bool {
        PAGES.iter().any(|(name, _)| *name == page)
    }

    pub fn link(&self, page: &str, params: &Params) -> Option<String> {
        let (_, keys) = PAGES.iter().find(|(name, _)| *name == page)?;
        let is_too_old =
            params.parsed::<u64>("run").is_ok_and(|run| run.is_some_and(|id| id < self.first_run));
        let address = params.on(page);
        (params.iter().all(|(key, _)| keys.contains(&key.as_str())) && !is_too_old).then(|| {
            self.linked.borrow_mut().insert(address.clone());
            file_of(page, &address)
        })
    }
}

fn file_of(page: &str, address: &str) -> String {
    match address {
        "inbox" => "index.html".to_owned(),
        _ if address == page => format!("{page}.html"),
        _ => format!("{page}-{}.html", &hex::encode(Sha256::digest(address))[..16]),
    }
}

/// One page of the static site that `perftrail report` writes.
#[utoipa::path(get, path = "/api/v1/projects/{project}/site", params(Wanted),
    responses((status = 200, body = SitePage), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn site_page(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(Wanted { address }): Query<Wanted>,
) -> Result<Json<SitePage>, Problem> {
    let render = move || {
        let (project, (page, query)) =
            (app.service.project(&project)?, address.split_once('?').unwrap_or((&address, "")));
        let latest =
            app.service.runs(&project, &RunFilter { limit: Some(RUNS), ..RunFilter::default() })?.runs;
        let site = Site { first_run: latest.last().map_or(0, |run| run.id), linked: RefCell::default() };
        let params = Params::parse(query.as_bytes())?;
        let visit = Visit {
            service: &app.service,
            settings: &app.settings,
            project,
            page,
            params,
            caller: Caller::Trusted,
            base: None,
            site: Some(&site),
        };
        let content = match super::render(&visit) {
            Err(problem) if problem.status >= 500 || !Site::has(page) => return Err(problem),
            other => other.unwrap_or_else(|problem| layout::failure(&problem)),
        };
        let html = layout::frame(&visit, &content)?;
        Ok(SitePage { file: file_of(page, &address), html, links: site.linked.into_inner() })
    };
    tokio::task::spawn_blocking(render).await?.map(Json)
}
