//! Routes for the inbox.
//!
//! The inbox is updated before it is read. A backfill, a retraction and new profiles all leave that to
//! the next reader.

use axum::extract::State;
use axum::{Extension, Json};
use perftrail_api::documents::{Change, ChangeFilter, ChangeList, NewBisection, Triage};
use perftrail_model::{self as model, Convert, Project};
use perftrail_service::UpdateScope;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::Caller;
use crate::app::App;
use crate::body::LargeJson;
use crate::extract::{BaseUrl, JsonBody, Path, Query};
use crate::links::change_url;
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list))
        .routes(routes!(show))
        .routes(routes!(triage))
        .routes(routes!(save_bisection))
}

/// The inbox, the most important first.
#[utoipa::path(get, path = "/api/v1/projects/{project}/changes", operation_id = "list_changes",
    params(ChangeFilter), responses((status = 200, body = ChangeList)))]
async fn list(
    State(app): State<App>,
    Path(project): Path<String>,
    base: BaseUrl,
    Query(filter): Query<ChangeFilter>,
) -> Result<Json<ChangeList>, Problem> {
    app.answer(project, move |service, project| {
        service.inbox_updater.update(project, UpdateScope::Everything)?;
        let changes = service.inbox.list(project, &filter.convert())?;
        Ok(changes.into_iter().map(|change| linked(change, &base, project)).collect::<Vec<_>>())
    })
    .await
}

/// One change, whatever its state.
#[utoipa::path(get, path = "/api/v1/projects/{project}/changes/{id}", operation_id = "show_change",
    responses((status = 200, body = Change)))]
async fn show(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
    base: BaseUrl,
) -> Result<Json<Change>, Problem> {
    app.answer(project, move |service, project| {
        service.inbox_updater.update(project, UpdateScope::Everything)?;
        Ok(linked(service.inbox.get(project, id)?, &base, project))
    })
    .await
}

/// Accepts, dismisses or reopens a change.
#[utoipa::path(post, path = "/api/v1/projects/{project}/changes/{id}/triage", request_body = Triage,
    responses((status = 200, body = Change)))]
async fn triage(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
    base: BaseUrl,
    Extension(caller): Extension<Caller>,
    JsonBody(triage): JsonBody<Triage>,
) -> Result<Json<Change>, Problem> {
    let edit = model::TriageEdit { by: caller.name(), ..triage.convert() };
    app.answer(project, move |service, project| {
        service.triager.triage(project, id, &edit)?;
        Ok(linked(service.inbox.get(project, id)?, &base, project))
    })
    .await
}

/// Saves what `perftrail bisect` found out about a change.
#[utoipa::path(post, path = "/api/v1/projects/{project}/changes/{id}/bisection", request_body = NewBisection,
    responses((status = 200, body = Change)))]
async fn save_bisection(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
    base: BaseUrl,
    LargeJson(bisection): LargeJson<NewBisection>,
) -> Result<Json<Change>, Problem> {
    app.answer(project, move |service, project| {
        Ok(linked(service.bisections.save(project, id, bisection.convert())?, &base, project))
    })
    .await
}

fn linked(change: model::Change, BaseUrl(base): &BaseUrl, project: &Project) -> model::Change {
    model::Change { url: base.as_ref().map(|base| change_url(base, project.id, change.id)), ..change }
}
