//! Reads the multipart form in which a run's logs arrive.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::multipart::Field;
use axum::extract::{FromRequest, Multipart, Request};
use axum::http::StatusCode;
use percent_encoding::percent_decode_str;
use perftrail_api::{Documented, documents};
use perftrail_model::{Ancestry, Convert, NewLog, NewRun, Side};
use perftrail_text::MAX_TEXT_BYTES;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::app::App;
use crate::problem::Problem;

const MAX_RUN_BYTES: u64 = 2 * MAX_TEXT_BYTES;
const MAX_LOGS: usize = 100_000;
/// How long a request waits for other runs to be saved.
const TURN_DEADLINE: Duration = Duration::from_secs(30);
const BODY_DEADLINE: Duration = Duration::from_secs(600);

/// Repeat `baseline` and `experiment` for several logs. Without `baseline`, the results are recorded.
///
/// File names may be percent-encoded.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the form, which `ReceivedRun` streams")]
pub struct RunForm {
    metadata: documents::Metadata,
    context: Option<documents::RunContext>,
    /// Only for a check.
    ancestry: Option<documents::Ancestry>,
    #[schema(value_type = Vec<String>, format = Binary)]
    baseline: Vec<Vec<u8>>,
    #[schema(value_type = Vec<String>, format = Binary)]
    experiment: Vec<Vec<u8>>,
}

/// The content of a [`RunForm`].
pub struct ReceivedRun {
    pub run: NewRun,
    pub ancestry: Ancestry,
    /// The turn to hold a run's logs in memory. Keep it for as long as they are worked on.
    pub turn: OwnedSemaphorePermit,
}

impl FromRequest<App> for ReceivedRun {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self, Problem> {
        let Ok(Ok(turn)) = timeout(TURN_DEADLINE, app.run_uploads.clone().acquire_owned()).await else {
            let detail = "other runs are being saved; send this one again shortly";
            return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
        };
        let form = Multipart::from_request(request, app).await?;
        let mut received = Self { run: NewRun::default(), ancestry: Ancestry::default(), turn };
        let Ok(outcome) = timeout(BODY_DEADLINE, received.read(form)).await else {
            let detail = "the logs took longer than the limit of 10 minutes to arrive; compress them";
            return Err(Problem::new(StatusCode::REQUEST_TIMEOUT, detail));
        };
        outcome.map(|()| received)
    }
}

impl ReceivedRun {
    async fn read(&mut self, mut form: Multipart) -> Result<(), Problem> {
        let mut allowance = MAX_RUN_BYTES;
        while let Some(field) = form.next_field().await? {
            match field.name() {
                Some("baseline") => self.read_log(Side::Baseline, field, &mut allowance).await?,
                Some("experiment") => self.read_log(Side::Experiment, field, &mut allowance).await?,
                Some("metadata") => self.run.metadata = read_json(field, &mut allowance).await?,
                Some("context") => self.run.context = read_json(field, &mut allowance).await?,
                Some("ancestry") => self.ancestry = read_json(field, &mut allowance).await?,
                _ => {
                    return Err(Problem::bad_request(
                        "the form's fields are `metadata`, `context`, `ancestry`, `baseline` and `experiment`",
                    ));
                }
            }
        }
        // Imports have a route of their own.
        self.run.context.is_imported = false;
        Ok(())
    }

    async fn read_log(&mut self, side: Side, field: Field<'_>, allowance: &mut u64) -> Result<(), Problem> {
        if self.run.logs.len() >= MAX_LOGS {
            let detail = "a run is limited to 100,000 logs; join some of them";
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
        }
        let name = percent_decode_str(field.file_name().unwrap_or("log")).decode_utf8_lossy().into_owned();
        self.run.logs.push(NewLog { side, name, raw: read_bytes(field, allowance).await? });
        Ok(())
    }
}

async fn read_json<T: Documented>(field: Field<'_>, allowance: &mut u64) -> Result<T, Problem> {
    let name = field.name().unwrap_or_default().to_owned();
    let json = read_bytes(field, allowance).await?;
    match serde_json::from_slice::<T::Document>(&json) {
        Ok(document) => Ok(document.convert()),
        Err(error) => Err(Problem::bad_request(format!("{name}: {error}"))),
    }
}

/// `allowance` is how many bytes the form may still have.
async fn read_bytes(mut field: Field<'_>, allowance: &mut u64) -> Result<Bytes, Problem> {
    let mut bytes = Vec::new();
    while let Some(chunk) = field.chunk().await? {
        let Some(left) = allowance.checked_sub(chunk.len() as u64) else {
            let detail = "a run's logs are limited to 2 GiB together; compress them with gzip";
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
        };
        *allowance = left;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}
