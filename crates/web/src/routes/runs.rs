//! Routes for benchmark runs.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::{Extension, Json};
use perftrail_api::documents::{
    Checked, Commits, Comparison, Publication, Retract, Run, RunFilter, RunList, RunLogs,
};
use perftrail_bench as bench;
use perftrail_model::{Convert, Project};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::run_form::{ReceivedRun, RunForm};
use super::saved::{SavedAnswer, saved_answer};
use crate::access::Caller;
use crate::app::App;
use crate::extract::{AllowedProject, BaseUrl, JsonBody, Path, Query};
use crate::links::{Params, page_url};
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    // `ReceivedRun` counts the bytes itself, to name the limit that was passed.
    let with_forms = OpenApiRouter::new()
        .routes(routes!(list, save))
        .routes(routes!(check))
        .layer(DefaultBodyLimit::disable());
    with_forms
        .routes(routes!(show))
        .routes(routes!(comparison))
        .routes(routes!(compare_commits))
        .routes(routes!(publication))
        .routes(routes!(logs))
        .routes(routes!(raw_log))
        .routes(routes!(retract))
}

/// Lists runs, the latest saved first.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs", operation_id = "list_runs", params(RunFilter),
    responses((status = 200, body = RunList)))]
async fn list(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(filter): Query<RunFilter>,
) -> Result<Json<RunList>, Problem> {
    app.answer(project, move |service, project| service.runs.list(project, &filter.convert())).await
}

/// Compares two sides and saves their logs. Sending the same again changes nothing.
#[utoipa::path(post, path = "/api/v1/projects/{project}/runs", operation_id = "save_run",
    request_body(content = RunForm, content_type = "multipart/form-data"),
    responses(
        (status = 201, body = Comparison),
        (status = 200, description = "Saved before", body = Comparison),
    ))]
async fn save(
    State(app): State<App>,
    AllowedProject(project): AllowedProject,
    base: BaseUrl,
    ReceivedRun { run, .. }: ReceivedRun,
) -> Result<SavedAnswer<Comparison>, Problem> {
    app.call(move |service| {
        let mut saved = service.recorder.save(&project, run)?;
        saved.value = linked(saved.value, base, &service.projects.get(&project)?);
        Ok(saved_answer(&saved))
    })
    .await
}

/// Judges results by the stored history of their merge base, and stores nothing.
#[utoipa::path(post, path = "/api/v1/projects/{project}/check",
    request_body(content = RunForm, content_type = "multipart/form-data"),
    responses((status = 200, body = Checked)))]
async fn check(
    State(app): State<App>,
    Path(project): Path<String>,
    ReceivedRun { run, ancestry }: ReceivedRun,
) -> Result<Json<Checked>, Problem> {
    app.answer(project, move |service, project| service.history.check(project, run, &ancestry)).await
}

/// One run's metadata, summary and state.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}", operation_id = "show_run",
    responses((status = 200, body = Run)))]
async fn show(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
) -> Result<Json<Run>, Problem> {
    app.answer(project, move |service, project| service.runs.get(project, id)).await
}

/// One run's results.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}/comparison",
    responses((status = 200, body = Comparison)))]
async fn comparison(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
    base: BaseUrl,
) -> Result<Json<Comparison>, Problem> {
    app.answer(project, move |service, project| {
        Ok(linked(service.runs.comparison(project, id)?, base, project))
    })
    .await
}

/// Any two stored commits, compared from their raw logs.
#[utoipa::path(get, path = "/api/v1/projects/{project}/comparison", params(Commits),
    responses((status = 200, body = Comparison)))]
async fn compare_commits(
    State(app): State<App>,
    Path(project): Path<String>,
    base: BaseUrl,
    Query(commits): Query<Commits>,
) -> Result<Json<Comparison>, Problem> {
    app.answer(project, move |service, project| {
        let pairing = service.comparisons.pair(project, &commits.convert())?;
        let comparison = Arc::unwrap_or_clone(service.comparisons.compare(&pairing)?);
        Ok(linked(comparison, base, project))
    })
    .await
}

/// A run pooled with its reruns, and the time of its points in InfluxDB.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}/publication",
    responses((status = 200, body = Publication)))]
async fn publication(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
) -> Result<Json<Publication>, Problem> {
    app.answer(project, move |service, project| service.runs.publication(project, id)).await
}

/// Lists a run's raw logs.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}/logs",
    responses((status = 200, body = RunLogs)))]
async fn logs(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
) -> Result<Json<RunLogs>, Problem> {
    app.answer(project, move |service, project| service.runs.logs(project, id)).await
}

/// One raw log, byte for byte.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}/logs/{sha256}",
    responses((status = 200, content_type = "application/octet-stream")))]
async fn raw_log(
    State(app): State<App>,
    Path((project, id, sha256)): Path<(String, u64, String)>,
) -> Result<Bytes, Problem> {
    app.call_in(project, move |service, project| service.runs.raw_log(project, id, &sha256)).await
}

/// Withdraws a bad run. Its logs are kept.
#[utoipa::path(post, path = "/api/v1/projects/{project}/runs/{id}/retract", request_body = Retract,
    responses((status = 200, body = Run)))]
async fn retract(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
    Extension(caller): Extension<Caller>,
    JsonBody(body): JsonBody<Retract>,
) -> Result<Json<Run>, Problem> {
    app.answer(project, move |service, project| {
        service.recorder.retract(project, id, body.note, caller.name())
    })
    .await
}

fn linked(comparison: bench::Comparison, BaseUrl(base): BaseUrl, project: &Project) -> bench::Comparison {
    let metadata = &comparison.metadata;
    let params = match comparison.run_id {
        Some(id) => Params::of("run", id),
        None => Params::default()
            .maybe("baseline", metadata.baseline_commit.as_ref())
            .maybe("experiment", metadata.commit.as_ref()),
    };
    bench::Comparison { url: base.map(|base| page_url(&base, project.id, "compare", &params)), ..comparison }
}
