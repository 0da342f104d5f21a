//! Routes for profiles on runs, and for the functions behind a slowdown.

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use perftrail_profile::CallTree;
use perftrail_profile::diff::DiffTree;
use perftrail_service::explain::{AttachmentList, Explanation, Question, Target};
use perftrail_service::{Attachment, Filter};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;
use crate::body::Payload;
use crate::extract::{BaseUrl, Path, Query};
use crate::links::{example_params, page_url};
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(explanation)).routes(routes!(explanation_tree))
}

pub fn run_routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(attachments, attach))
        .routes(routes!(attachment))
        .routes(routes!(attachment_tree))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Chosen {
    /// Default: the profile's own.
    sample_type: Option<String>,
}

/// The functions behind a change, or behind the difference of two releases.
#[utoipa::path(get, path = "/api/v1/projects/{project}/explanation", params(Question, Filter),
    responses((status = 200, body = Explanation), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn explanation(
    State(app): State<App>,
    Path(project): Path<String>,
    BaseUrl(base): BaseUrl,
    Query(question): Query<Question>,
    Query(filter): Query<Filter>,
) -> Result<Json<Explanation>, Problem> {
    let found = app.call(move |service| {
        let project = service.project(&project)?;
        let (mut found, _) = service.explain(&project, &question, &filter)?;
        if let Some((base, first)) = base.zip(found.diff.functions.first()) {
            for example in found
                .examples
                .baseline
                .iter_mut()
                .chain(&mut found.examples.experiment)
                .filter(|example| example.is_stored)
            {
                example.url = Some(page_url(
                    &base,
                    project.id,
                    "profile",
                    &example_params(example, "", &first.function.package, &first.function.name),
                ));
            }
        }
        Ok(found)
    });
    found.await.map(Json)
}

/// The same as a differential call tree.
#[utoipa::path(get, path = "/api/v1/projects/{project}/explanation/tree", params(Question, Filter),
    responses((status = 200, body = DiffTree), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn explanation_tree(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(question): Query<Question>,
    Query(filter): Query<Filter>,
) -> Result<Json<DiffTree>, Problem> {
    app.call(move |service| Ok(service.explain(&service.project(&project)?, &question, &filter)?.1))
        .await
        .map(Json)
}

/// Lists a run's profiles.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}/profiles",
    responses((status = 200, body = AttachmentList), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn attachments(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
) -> Result<Json<AttachmentList>, Problem> {
    app.call(move |service| service.attachments(&service.project(&project)?, id)).await.map(Json)
}

/// Attaches a profile in any supported format to one side of a run.
#[utoipa::path(post, path = "/api/v1/projects/{project}/runs/{id}/profiles", params(Target),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 201, body = Attachment), (status = 200, description = "Attached before", body = Attachment), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn attach(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
    Query(target): Query<Target>,
    payload: Payload,
) -> Result<(StatusCode, Json<Attachment>), Problem> {
    let attached = app.call(move |service| {
        service
            .attach(&service.project(&project)?, id, target, &payload.bytes)
            .inspect(|_| drop(payload.reservation))
    });
    let (attachment, is_new) = attached.await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(attachment)))
}

/// One of a run's profiles, byte for byte.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}/profiles/{sha256}",
    responses((status = 200, content_type = "application/octet-stream"), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn attachment(
    State(app): State<App>,
    Path((project, id, sha256)): Path<(String, u64, String)>,
) -> Result<Bytes, Problem> {
    app.call(move |service| {
        service.attachment_bytes(&service.attachment(&service.project(&project)?, id, &sha256)?)
    })
    .await
}

/// Its call tree.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}/profiles/{sha256}/tree", params(Chosen),
    responses((status = 200, body = CallTree), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn attachment_tree(
    State(app): State<App>,
    Path((project, id, sha256)): Path<(String, u64, String)>,
    Query(chosen): Query<Chosen>,
) -> Result<Json<CallTree>, Problem> {
    app.call(move |service| {
        service.attachment_tree(
            &service.attachment(&service.project(&project)?, id, &sha256)?,
            chosen.sample_type.as_deref(),
        )
    })
    .await
    .map(Json)
}
