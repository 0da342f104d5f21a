//! Reads the multipart form in which a run's logs arrive.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Multipart, Request};
use axum::http::StatusCode;
use futures_util::StreamExt;
use percent_encoding::percent_decode_str;
use perftrail_api::{Documented, documents};
use perftrail_model::{Ancestry, Convert, NewLog, NewRun, Scope, Side};
use perftrail_service::memory::LOG_EXPANSION;
use perftrail_text::{MAX_TEXT_BYTES, text_size};
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::access::Caller;
use crate::app::App;
use crate::blocking;
use crate::problem::Problem;
use crate::spool::Spool;

const MAX_RUN_BYTES: u64 = 2 * MAX_TEXT_BYTES;
/// For a caller who may only read, both as the logs are sent and once they are decompressed.
const MAX_READERS_BYTES: u64 = 128 << 20;
const MAX_LOGS: usize = 100_000;
const MAX_UNPARSED_BYTES: usize = 2 << 20;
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
}

/// One field of the form, whose bytes are in the spool.
struct Field {
    name: String,
    file_name: String,
    bytes: Range<usize>,
}

impl FromRequest<App> for ReceivedRun {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self, Problem> {
        let is_reader =
            request.extensions().get::<Caller>().is_none_or(|it| it.check(Scope::Write, None).is_err());
        let unparsed = Arc::new(AtomicUsize::new(0));
        let request =
            if app.settings.in_process { request } else { limit_unparsed(request, unparsed.clone()) };
        let form = Multipart::from_request(request, app).await?;
        let mut spool = Spool::new(app);
        let Ok(fields) = timeout(BODY_DEADLINE, receive(form, &mut spool, &unparsed, is_reader)).await else {
            let detail = "the logs took longer than the limit of 10 minutes to arrive; compress them";
            return Err(Problem::new(StatusCode::REQUEST_TIMEOUT, detail));
        };
        let (fields, is_counted) = (fields?, !app.settings.in_process);
        let work = move || {
            let reservation = spool.reservation.clone();
            let received = Self::of(fields, &spool.into_bytes(|bytes| reservation.grow(bytes))?)?;
            let text_bytes = if is_counted { received.text_bytes() } else { 0 };
            if is_reader && text_bytes > MAX_READERS_BYTES {
                return Err(too_large(is_reader));
            }
            if reservation.grow(text_bytes as usize * LOG_EXPANSION) {
                Ok(received)
            } else {
                Err(Problem::busy())
            }
        };
        blocking::run(work).await?
    }
}

impl ReceivedRun {
    fn of(fields: Vec<Field>, body: &Bytes) -> Result<Self, Problem> {
        let mut run = NewRun::default();
        let mut ancestry = Ancestry::default();
        for Field { name, file_name, bytes } in fields {
            let raw = body.slice(bytes);
            match name.as_str() {
                "baseline" => run.logs.push(NewLog { side: Side::Baseline, name: file_name, raw }),
                "experiment" => run.logs.push(NewLog { side: Side::Experiment, name: file_name, raw }),
                "metadata" => run.metadata = parse(&name, &raw)?,
                "context" => run.context = parse(&name, &raw)?,
                "ancestry" => ancestry = parse(&name, &raw)?,
                _ => {
                    return Err(Problem::bad_request(
                        "the form's fields are `metadata`, `context`, `ancestry`, `baseline` and `experiment`",
                    ));
                }
            }
        }
        // Imports have a route of their own.
        run.context.is_imported = false;
        Ok(Self { run, ancestry })
    }

    /// The size of the logs after decompression, counted until it is beyond a reader's limit. So much needs the
    /// turn anyway.
    fn text_bytes(&self) -> u64 {
        // A broken log is refused by its name once it is read, but that may be near its end.
        let size_of = |log: &NewLog| text_size(&*log.raw, log.raw.len() as u64).unwrap_or(MAX_READERS_BYTES);
        let mut total = 0;
        for log in &self.run.logs {
            total += size_of(log);
            if total > MAX_READERS_BYTES {
                break;
            }
        }
        total
    }
}

/// The form's parser keeps all that it gets until a part's head ends. `unparsed` counts what it has got since it
/// last gave something out.
fn limit_unparsed(request: Request, unparsed: Arc<AtomicUsize>) -> Request {
    let count = move |chunk: Result<Bytes, axum::Error>| {
        let chunk = chunk?;
        if unparsed.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_UNPARSED_BYTES {
            return Err(axum::Error::new("the head of a part has no end"));
        }
        Ok(chunk)
    };
    request.map(|body| Body::from_stream(body.into_data_stream().map(count)))
}

async fn receive(
    mut form: Multipart,
    spool: &mut Spool,
    unparsed: &AtomicUsize,
    is_reader: bool,
) -> Result<Vec<Field>, Problem> {
    let limit = if is_reader { MAX_READERS_BYTES } else { MAX_RUN_BYTES };
    let mut fields = Vec::new();
    let mut name_bytes = 0;
    while let Some(mut field) = form.next_field().await? {
        let name = field.name().unwrap_or_default().to_owned();
        let file_name =
            percent_decode_str(field.file_name().unwrap_or("log")).decode_utf8_lossy().into_owned();
        name_bytes += name.len() + file_name.len();
        if fields.len() >= MAX_LOGS + 3 || name_bytes > MAX_LOGS * 200 {
            let detail = "a run is limited to 100,000 logs; join some of them";
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
        }
        if !spool.reservation.try_grow(size_of::<Field>() + name.len() + file_name.len()) {
            return Err(Problem::busy());
        }
        let start = spool.len;
        while let Some(chunk) = field.chunk().await? {
            unparsed.store(0, Ordering::Relaxed);
            if (spool.len + chunk.len()) as u64 > limit {
                return Err(too_large(is_reader));
            }
            spool.push(&chunk)?;
        }
        unparsed.store(0, Ordering::Relaxed);
        fields.push(Field { name, file_name, bytes: start..spool.len });
    }
    Ok(fields)
}

fn parse<T: Documented>(name: &str, json: &[u8]) -> Result<T, Problem> {
    match serde_json::from_slice::<T::Document>(json) {
        Ok(document) => Ok(document.convert()),
        Err(error) => Err(Problem::bad_request(format!("{name}: {error}"))),
    }
}

fn too_large(is_reader: bool) -> Problem {
    let detail = if is_reader {
        "with the scope `read`, a check's logs are limited to 128 MiB after decompression; use a token with `write`"
    } else {
        "a run's logs are limited to 2 GiB together; compress them with gzip"
    };
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
}
