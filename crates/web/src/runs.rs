//! Routes for benchmark runs.

use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::multipart::{Field, MultipartRejection};
use axum::extract::{DefaultBodyLimit, Multipart, State};
use axum::http::StatusCode;
use perftrail_bench::{Comparison, Metadata};
use perftrail_service::history::{Ancestry, Checked};
use perftrail_service::{Commits, NewRun, Publication, Run, RunContext, RunFilter, RunList, RunLogs, Side};
use perftrail_text::MAX_TEXT_BYTES;
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;
use crate::extract::{BaseUrl, JsonBody, Path, Query};
use crate::links::{Params, page_url};
use crate::problem::Problem;

const MAX_RUN_BYTES: u64 = 2 * MAX_TEXT_BYTES;
const MAX_LOGS: usize = 100_000;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        // `save` counts the bytes itself, to name the limit that was passed.
        .routes(routes!(list, save))
        .routes(routes!(check))
        .layer(DefaultBodyLimit::disable())
        .routes(routes!(show))
        .routes(routes!(comparison))
        .routes(routes!(compare_commits))
        .routes(routes!(publication))
        .routes(routes!(logs))
        .routes(routes!(raw_log))
        .routes(routes!(retract))
}

/// Repeat `baseline` and `experiment` for several logs; without `baseline`, the results are recorded. File names may be percent-encoded.
#[derive(ToSchema)]
#[expect(dead_code, reason = "only describes the form that `read_form` streams")]
struct RunForm {
    metadata: Metadata,
    context: Option<RunContext>,
    /// Only for a check.
    ancestry: Option<Ancestry>,
    #[schema(value_type = Vec<String>, format = Binary)]
    baseline: Vec<Vec<u8>>,
    #[schema(value_type = Vec<String>, format = Binary)]
    experiment: Vec<Vec<u8>>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Retract {
    pub note: Option<String>,
}

/// Lists runs, the latest saved first.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs", operation_id = "list_runs", params(RunFilter),
    responses((status = 200, body = RunList), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn list(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(filter): Query<RunFilter>,
) -> Result<Json<RunList>, Problem> {
    app.call(move |service| service.runs(&service.project(&project)?, &filter)).await.map(Json)
}

/// Compares two sides and saves their logs. Sending the same again changes nothing.
#[utoipa::path(post, path = "/api/v1/projects/{project}/runs", operation_id = "save_run",
    request_body(content = RunForm, content_type = "multipart/form-data"),
    responses((status = 201, body = Comparison), (status = 200, description = "Saved before", body = Comparison), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn save(
    State(app): State<App>,
    Path(project): Path<String>,
    BaseUrl(base): BaseUrl,
    form: Result<Multipart, MultipartRejection>,
) -> Result<(StatusCode, Json<Comparison>), Problem> {
    let (run, _, turn) = receive(&app, form).await?;
    let saved = app.call(move |service| {
        let saved = service.save_run(&project, run).inspect(|_| drop(turn))?;
        Ok((saved.is_new, linked(saved.comparison, base, service.project(&project)?.id)))
    });
    let (is_new, comparison) = saved.await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(comparison)))
}

/// Judges results by the stored history of their merge base, and stores nothing.
#[utoipa::path(post, path = "/api/v1/projects/{project}/check", request_body(content = RunForm, content_type = "multipart/form-data"),
    responses((status = 200, body = Checked), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn check(
    State(app): State<App>,
    Path(project): Path<String>,
    form: Result<Multipart, MultipartRejection>,
) -> Result<Json<Checked>, Problem> {
    let (run, ancestry, turn) = receive(&app, form).await?;
    app.call(move |service| {
        service.check(&service.project(&project)?, run, &ancestry).inspect(|_| drop(turn))
    })
    .await
    .map(Json)
}

/// The permit is the turn to hold a run's logs in memory.
async fn receive(
    app: &App,
    form: Result<Multipart, MultipartRejection>,
) -> Result<(NewRun, Ancestry, OwnedSemaphorePermit), Problem> {
    let busy = || {
        Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "other runs are being saved; send this one again shortly",
        )
    };
    let turn = timeout(Duration::from_secs(30), app.run_uploads.clone().acquire_owned())
        .await
        .ok()
        .and_then(Result::ok)
        .ok_or_else(busy)?;
    let too_slow = |_| {
        Problem::new(
            StatusCode::REQUEST_TIMEOUT,
            "the logs took longer than the limit of 10 minutes to arrive; compress them",
        )
    };
    let (run, ancestry) = timeout(Duration::from_secs(600), read_form(form?)).await.map_err(too_slow)??;
    Ok((run, ancestry, turn))
}

fn linked(comparison: Comparison, base: Option<String>, project_id: u64) -> Comparison {
    let metadata = &comparison.metadata;
    let params = match comparison.run_id {
        Some(id) => Params::of("run", id),
        None => Params::default()
            .maybe("baseline", metadata.baseline_commit.as_ref())
            .maybe("experiment", metadata.commit.as_ref()),
    };
    Comparison { url: base.map(|base| page_url(&base, project_id, "compare", &params)), ..comparison }
}

/// One run's metadata, summary and state.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}", operation_id = "show_run",
    responses((status = 200, body = Run), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn show(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
) -> Result<Json<Run>, Problem> {
    app.call(move |service| service.run(&service.project(&project)?, id)).await.map(Json)
}

/// One run's results.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}/comparison",
    responses((status = 200, body = Comparison), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn comparison(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
    BaseUrl(base): BaseUrl,
) -> Result<Json<Comparison>, Problem> {
    let found = app.call(move |service| {
        let project = service.project(&project)?;
        Ok(linked(service.comparison(&project, id)?, base, project.id))
    });
    found.await.map(Json)
}

/// Any two stored commits, compared from their raw logs.
#[utoipa::path(get, path = "/api/v1/projects/{project}/comparison", params(Commits),
    responses((status = 200, body = Comparison), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn compare_commits(
    State(app): State<App>,
    Path(project): Path<String>,
    BaseUrl(base): BaseUrl,
    Query(commits): Query<Commits>,
) -> Result<Json<Comparison>, Problem> {
    let found = app.call(move |service| {
        let project = service.project(&project)?;
        Ok(linked(
            Comparison::clone(&*service.compare_pair(&service.pair(&project, &commits)?)?),
            base,
            project.id,
        ))
    });
    found.await.map(Json)
}

/// A run pooled with its reruns, and the time of its points in InfluxDB.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}/publication",
    responses((status = 200, body = Publication), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn publication(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
) -> Result<Json<Publication>, Problem> {
    app.call(move |service| service.publication(&service.project(&project)?, id)).await.map(Json)
}

/// Lists a run's raw logs.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}/logs",
    responses((status = 200, body = RunLogs), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn logs(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
) -> Result<Json<RunLogs>, Problem> {
    app.call(move |service| service.run_logs(&service.project(&project)?, id)).await.map(Json)
}

/// One raw log, byte for byte.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}/logs/{sha256}",
    responses((status = 200, content_type = "application/octet-stream"), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn raw_log(
    State(app): State<App>,
    Path((project, id, sha256)): Path<(String, u64, String)>,
) -> Result<Bytes, Problem> {
    app.call(move |service| service.raw_log(&service.project(&project)?, id, &sha256)).await
}

/// Withdraws a bad run. Its logs are kept.
#[utoipa::path(post, path = "/api/v1/projects/{project}/runs/{id}/retract", request_body = Retract,
    responses((status = 200, body = Run), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn retract(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
    JsonBody(body): JsonBody<Retract>,
) -> Result<Json<Run>, Problem> {
    app.call(move |service| service.retract_run(&service.project(&project)?, id, body.note)).await.map(Json)
}

async fn read_form(mut form: Multipart) -> Result<(NewRun, Ancestry), Problem> {
    let mut ancestry = Ancestry::default();
    let (mut run, mut allowance) = (NewRun::default(), MAX_RUN_BYTES);
    while let Some(field) = form.next_field().await? {
        let side = Side::BOTH.into_iter().find(|side| field.name() == Some(side.as_str()));
        match side {
            Some(side) if run.logs.len() < MAX_LOGS => {
                let name = percent_encoding::percent_decode_str(field.file_name().unwrap_or("log"))
                    .decode_utf8_lossy()
                    .into_owned();
                run.logs.push((side, name, read_field(field, &mut allowance).await?));
            }
            Some(_) => {
                return Err(Problem::new(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    "a run is limited to 100,000 logs; join some of them",
                ));
            }
            None if field.name() == Some("metadata") => {
                let json = read_field(field, &mut allowance).await?;
                run.metadata = serde_json::from_slice(&json)
                    .map_err(|error| Problem::bad_request(format!("metadata: {error}")))?;
            }
            None if field.name() == Some("ancestry") => {
                ancestry = serde_json::from_slice(&read_field(field, &mut allowance).await?)
                    .map_err(|error| Problem::bad_request(format!("ancestry: {error}")))?;
            }
            None if field.name() == Some("context") => {
                let json = read_field(field, &mut allowance).await?;
                run.context = RunContext {
                    is_imported: false,
                    ..serde_json::from_slice(&json)
                        .map_err(|error| Problem::bad_request(format!("context: {error}")))?
                };
            }
            None => {
                return Err(Problem::bad_request(
                    "the form's fields are `metadata`, `context`, `ancestry`, `baseline` and `experiment`",
                ));
            }
        }
    }
    Ok((run, ancestry))
}

async fn read_field(mut field: Field<'_>, allowance: &mut u64) -> Result<Bytes, Problem> {
    let too_large = || {
        Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "a run's logs are limited to 2 GiB together; compress them with gzip",
        )
    };
    let mut bytes = Vec::new();
    while let Some(chunk) = field.chunk().await? {
        *allowance = allowance.checked_sub(chunk.len() as u64).ok_or_else(too_large)?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}
