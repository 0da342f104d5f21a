//! Routes for benchmark history and the inbox.

use axum::Json;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use perftrail_service::history::{Change, ChangeFilter, ChangeList, History, HistoryQuery, Import};
use perftrail_service::{Run, Triage};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;
use crate::extract::{BaseUrl, JsonBody, Path, Query};
use crate::links::{Params, page_url};
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    let imports = OpenApiRouter::new().routes(routes!(import)).layer(DefaultBodyLimit::max(256 << 20));
    imports.routes(routes!(history)).routes(routes!(list)).routes(routes!(show)).routes(routes!(triage))
}

/// Where a change can be seen.
pub fn change_url(base: &str, project_id: u64, id: u64) -> String {
    page_url(base, project_id, "change", &Params::of("id", id))
}

fn linked(change: Change, base: &Option<String>, project_id: u64) -> Change {
    Change { url: base.as_ref().map(|base| change_url(base, project_id, change.id)), ..change }
}

/// One benchmark over time.
#[utoipa::path(get, path = "/api/v1/projects/{project}/history", params(HistoryQuery), responses((status = 200, body = History), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn history(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(query): Query<HistoryQuery>,
) -> Result<Json<History>, Problem> {
    app.call(move |service| service.history(&service.project(&project)?, &query)).await.map(Json)
}

/// The inbox, the most important first.
#[utoipa::path(get, path = "/api/v1/projects/{project}/changes", operation_id = "list_changes", params(ChangeFilter),
    responses((status = 200, body = ChangeList), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn list(
    State(app): State<App>,
    Path(project): Path<String>,
    BaseUrl(base): BaseUrl,
    Query(filter): Query<ChangeFilter>,
) -> Result<Json<ChangeList>, Problem> {
    let list = app.call(move |service| {
        let project = service.project(&project)?;
        Ok(ChangeList {
            changes: service
                .changes(&project, &filter)?
                .changes
                .into_iter()
                .map(|change| linked(change, &base, project.id))
                .collect(),
        })
    });
    list.await.map(Json)
}

#[utoipa::path(get, path = "/api/v1/projects/{project}/changes/{id}", operation_id = "show_change", responses((status = 200, body = Change), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn show(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
    BaseUrl(base): BaseUrl,
) -> Result<Json<Change>, Problem> {
    app.call(move |service| {
        service
            .project(&project)
            .and_then(|project| Ok(linked(service.change(&project, id)?, &base, project.id)))
    })
    .await
    .map(Json)
}

/// Accepts, dismisses or reopens a change.
#[utoipa::path(post, path = "/api/v1/projects/{project}/changes/{id}/triage", request_body = Triage, responses((status = 200, body = Change), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn triage(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
    BaseUrl(base): BaseUrl,
    JsonBody(triage): JsonBody<Triage>,
) -> Result<Json<Change>, Problem> {
    app.call(move |service| {
        service
            .project(&project)
            .and_then(|project| Ok(linked(service.triage(&project, id, triage)?, &base, project.id)))
    })
    .await
    .map(Json)
}

/// Takes in one commit's points from another tool. Sending the same again changes nothing.
#[utoipa::path(post, path = "/api/v1/projects/{project}/imports", request_body = Import,
    responses((status = 201, body = Run), (status = 200, description = "Imported before", body = Run), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn import(
    State(app): State<App>,
    Path(project): Path<String>,
    JsonBody(import): JsonBody<Import>,
) -> Result<(StatusCode, Json<Run>), Problem> {
    let (run, is_new) = app.call(move |service| service.import(&project, import)).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(run)))
}
