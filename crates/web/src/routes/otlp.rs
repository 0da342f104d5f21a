//! The route of OpenTelemetry's exporters. It names no project, so the sender's credentials do.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use perftrail_model::{ProfileOverrides, Upload, UploadKind};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::ingest::store;
use crate::app::App;
use crate::body::Payload;
use crate::extract::SendersProject;
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(export))
}

/// OTLP over HTTP, in protobuf. An empty answer says that all profiles were stored.
#[utoipa::path(post, path = "/v1development/profiles", operation_id = "otlp_export",
    request_body(content = String, content_type = "application/x-protobuf"),
    responses((status = 200, content_type = "application/x-protobuf")))]
async fn export(
    State(app): State<App>,
    SendersProject(project_id): SendersProject,
    headers: HeaderMap,
    payload: Payload,
) -> Result<impl IntoResponse, Problem> {
    if headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"))
    {
        let detail = "OTLP's JSON is not supported; set the exporter's encoding to proto";
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
    }
    let overrides = ProfileOverrides { in_app: app.settings.in_app.clone(), ..ProfileOverrides::default() };
    let upload = Upload { kind: UploadKind::Otlp, body: payload.bytes, overrides };
    store(&app, project_id.to_string(), vec![upload], None).await?;
    Ok([(header::CONTENT_TYPE, "application/x-protobuf")])
}
