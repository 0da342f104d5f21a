//! Routes for the profiles that are attached to runs.

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use perftrail_api::documents::{Attachment, AttachmentList, CallTree, ProfileTarget};
use perftrail_model::Convert;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::saved::{SavedAnswer, saved_answer};
use crate::app::App;
use crate::body::Payload;
use crate::extract::{Path, Query};
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(attachments, attach))
        .routes(routes!(attachment))
        .routes(routes!(attachment_tree))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SampleTypeParam {
    /// Default: the profile's own.
    sample_type: Option<String>,
}

/// Lists a run's profiles.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}/profiles",
    responses((status = 200, body = AttachmentList)))]
async fn attachments(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
) -> Result<Json<AttachmentList>, Problem> {
    app.answer(project, move |service, project| service.runs.attachments(project, id)).await
}

/// Attaches a profile in any supported format to one side of a run.
#[utoipa::path(post, path = "/api/v1/projects/{project}/runs/{id}/profiles", params(ProfileTarget),
    request_body(content = String, content_type = "application/octet-stream"),
    responses(
        (status = 201, body = Attachment),
        (status = 200, description = "Attached before", body = Attachment),
    ))]
async fn attach(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
    Query(target): Query<ProfileTarget>,
    Payload { bytes }: Payload,
) -> Result<SavedAnswer<Attachment>, Problem> {
    app.call_in(project, move |service, project| {
        Ok(saved_answer(&service.recorder.attach(project, id, target.convert(), &bytes)?))
    })
    .await
}

/// One of a run's profiles, byte for byte.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}/profiles/{sha256}",
    responses((status = 200, content_type = "application/octet-stream")))]
async fn attachment(
    State(app): State<App>,
    Path((project, id, sha256)): Path<(String, u64, String)>,
) -> Result<Bytes, Problem> {
    app.call_in(project, move |service, project| {
        let attachment = service.runs.attachment(project, id, &sha256)?;
        service.runs.attachment_bytes(&attachment)
    })
    .await
}

/// The call tree of one of a run's profiles.
#[utoipa::path(get, path = "/api/v1/projects/{project}/runs/{id}/profiles/{sha256}/tree",
    params(SampleTypeParam), responses((status = 200, body = CallTree)))]
async fn attachment_tree(
    State(app): State<App>,
    Path((project, id, sha256)): Path<(String, u64, String)>,
    Query(chosen): Query<SampleTypeParam>,
) -> Result<Json<CallTree>, Problem> {
    app.answer(project, move |service, project| {
        let attachment = service.runs.attachment(project, id, &sha256)?;
        service.runs.attachment_tree(&attachment, chosen.sample_type.as_deref(), false)
    })
    .await
}
