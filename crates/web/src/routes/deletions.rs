//! Routes that delete. All need the scope `admin`, and only count unless they are confirmed.

use axum::extract::State;
use axum::{Extension, Json};
use perftrail_api::Documented;
use perftrail_api::documents::{Confirmation, Deletion, DeletionList, Expiry, ProfileSelection};
use perftrail_model::Convert;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::Caller;
use crate::app::App;
use crate::extract::{JsonBody, Path, Query};
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(delete_profiles)).routes(routes!(deletions)).routes(routes!(expire))
}

/// Only a server that follows the runs knows which ids a project has used.
pub fn routes_about_benchmarks() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(delete_project))
}

/// Deletes profiles from the index and from the archive.
#[utoipa::path(post, path = "/api/v1/projects/{project}/profiles/delete", params(Confirmation),
    request_body = ProfileSelection, responses((status = 200, body = Deletion)))]
async fn delete_profiles(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(Confirmation { confirm }): Query<Confirmation>,
    Extension(caller): Extension<Caller>,
    JsonBody(selection): JsonBody<ProfileSelection>,
) -> Result<Json<Deletion>, Problem> {
    app.answer(project, move |service, project| {
        service.deletions.delete_profiles(project, &selection.convert(), caller.name(), confirm)
    })
    .await
}

/// Deletes a project with its runs, changes and profiles, and revokes its tokens.
#[utoipa::path(post, path = "/api/v1/projects/{project}/delete", params(Confirmation),
    responses((status = 200, body = Deletion)))]
async fn delete_project(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(Confirmation { confirm }): Query<Confirmation>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Deletion>, Problem> {
    app.answer(project, move |service, project| {
        service.deletions.delete_project(project, caller.name(), confirm)
    })
    .await
}

/// Who has deleted what, in all projects.
#[utoipa::path(get, path = "/api/v1/deletions", responses((status = 200, body = DeletionList)))]
async fn deletions(State(app): State<App>) -> Result<Json<DeletionList>, Problem> {
    Ok(Json(app.call(|service| service.deletions.list()).await?.to_document()))
}

/// Runs retention by the server's clock, even if that has jumped.
#[utoipa::path(post, path = "/api/v1/expire", params(Confirmation), responses((status = 200, body = Expiry)))]
async fn expire(
    State(app): State<App>,
    Query(Confirmation { confirm }): Query<Confirmation>,
) -> Result<Json<Expiry>, Problem> {
    Ok(Json(app.call(move |service| service.deletions.expire(confirm)).await?.to_document()))
}
