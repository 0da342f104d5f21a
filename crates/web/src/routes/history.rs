//! Routes for benchmarks over time.

use axum::Json;
use axum::extract::State;
use perftrail_api::documents::{History, HistoryQuery, Import, Run};
use perftrail_model::Convert;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::saved::{SavedAnswer, saved_answer};
use crate::app::App;
use crate::body::LargeJson;
use crate::extract::{AllowedProject, Path, Query};
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(import)).routes(routes!(history))
}

/// One benchmark over time.
#[utoipa::path(get, path = "/api/v1/projects/{project}/history", params(HistoryQuery),
    responses((status = 200, body = History)))]
async fn history(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(query): Query<HistoryQuery>,
) -> Result<Json<History>, Problem> {
    app.answer(project, move |service, project| service.history.series(project, &query.convert())).await
}

/// Takes in one commit's points from another tool. Sending the same again changes nothing.
#[utoipa::path(post, path = "/api/v1/projects/{project}/imports", request_body = Import,
    responses((status = 201, body = Run), (status = 200, description = "Imported before", body = Run)))]
async fn import(
    State(app): State<App>,
    AllowedProject(project): AllowedProject,
    LargeJson(document): LargeJson<Import>,
) -> Result<SavedAnswer<Run>, Problem> {
    app.call(move |service| {
        let import = document.convert();
        // It may be large, and the import makes several more copies.
        drop(document);
        Ok(saved_answer(&service.recorder.import(&project, import)?))
    })
    .await
}
