//! Routes that take profiles in: Sentry's envelopes, and files.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use jiff::Timestamp;
use perftrail_profile::envelope_key;
use perftrail_service::profiles::{Receipt, Upload, UploadKind};
use perftrail_service::{ProfileOverrides, Scope};
use perftrail_text::count;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::{Caller, identify};
use crate::body::{Payload, Reservation};
use crate::extract::{Path, Query};
use crate::problem::Problem;
use crate::{App, ingest_threads};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(envelope)).routes(routes!(add))
}

/// Each beats what the profile itself says.
#[derive(Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AddOptions {
    pub release: Option<String>,
    pub environment: Option<String>,
    pub service: Option<String>,
    /// When the profile started. Default: its own time, else now.
    #[param(value_type = Option<String>, format = DateTime)]
    pub at: Option<Timestamp>,
    /// Prefixes of the application's packages, names or files, separated by commas.
    pub in_app: Option<String>,
    pub retention_days: Option<u16>,
}

/// The route of Sentry's SDKs. Items other than profiles and their transactions are skipped.
#[utoipa::path(post, path = "/api/{project}/envelope/", request_body(content = String, content_type = "application/x-sentry-envelope"),
    responses((status = 200, body = Receipt), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn envelope(
    State(app): State<App>,
    Path(project): Path<String>,
    Extension(caller): Extension<Caller>,
    payload: Payload,
) -> Result<Json<Receipt>, Problem> {
    match (caller, envelope_key(&payload.bytes)) {
        (Caller::Token { secret, .. }, Some(inner)) if inner != secret => {
            return Err(Problem::keys_disagree());
        }
        (Caller::Anonymous, inner) => {
            identify(&app, inner, Scope::Ingest).await?.check(Scope::Ingest, Some(&project))?
        }
        _ => {}
    }
    let upload = Upload {
        kind: UploadKind::Envelope,
        body: payload.bytes,
        given: ProfileOverrides { in_app: app.settings.in_app.clone(), ..ProfileOverrides::default() },
    };
    store(&app, project, vec![upload], None, payload.reservation).await.map(Json)
}

/// Stores a file in any supported format. Sending the same again changes nothing.
#[utoipa::path(post, path = "/api/v1/projects/{project}/profiles", operation_id = "add_profile", params(AddOptions),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, body = Receipt), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn add(
    State(app): State<App>,
    Path(project): Path<String>,
    Extension(caller): Extension<Caller>,
    Query(options): Query<AddOptions>,
    payload: Payload,
) -> Result<Json<Receipt>, Problem> {
    let AddOptions { release, environment, service, at, in_app, retention_days } = options;
    if retention_days.is_some() && caller.check(Scope::Write, None).is_err() {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "an ingest key cannot set the retention; leave it out, or use a token with the scope `write`",
        ));
    }
    let in_app =
        in_app.map_or_else(|| app.settings.in_app.clone(), |list| perftrail_profile::in_app_prefixes(&list));
    let upload = Upload {
        kind: UploadKind::File,
        body: payload.bytes,
        given: ProfileOverrides { release, environment, service, at, in_app, ..ProfileOverrides::default() },
    };
    let receipt = store(&app, project, vec![upload], retention_days, payload.reservation).await?;
    // An SDK must not be told off for what it cannot help, but a person must hear of it.
    match receipt.skipped.iter().find(|notice| !notice.reason.is_routine()) {
        Some(notice) if receipt.profiles.is_empty() && receipt.spans == 0 => {
            Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, notice))
        }
        _ => Ok(Json(receipt)),
    }
}

/// Fails if any profile was refused, though the others are stored.
pub async fn store(
    app: &App,
    project: String,
    uploads: Vec<Upload>,
    retention_days: Option<u16>,
    mut reservation: Reservation,
) -> Result<Receipt, Problem> {
    let (service, default_days) = (app.service.clone(), app.settings.retention_days);
    let receipt = ingest_threads::spawn(move || {
        service.ingest(&project, uploads, retention_days, default_days, &mut |bytes| reservation.grow(bytes))
    })
    .await??;
    app.metrics.count_receipt(&receipt, !app.settings.in_process);
    match (receipt.skipped.iter().find(|notice| notice.reason.is_refusal()), receipt.profiles.len()) {
        (None, _) => Ok(receipt),
        (Some(refusal), 0) => Err(Problem::bad_request(refusal)),
        (Some(refusal), stored) => Err(Problem::bad_request(format!(
            "{refusal}. Stored all the same: {}",
            count(stored, "other profile")
        ))),
    }
}
