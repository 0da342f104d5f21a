//! Reads a body that may be large, within the budget of memory.

use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use futures_util::TryStreamExt;
use perftrail_profile::{Encoding, MAX_PROFILE_BYTES, ProfileError};
use perftrail_service::memory::LOG_EXPANSION;
use serde::de::DeserializeOwned;

use crate::access::Caller;
use crate::app::App;
use crate::blocking;
use crate::problem::Problem;
use crate::spool::Spool;

/// Handing a body of up to this many bytes to another thread costs more than decoding it.
const DECODED_IN_PLACE: usize = 200_000;
const MAX_JSON_BYTES: usize = 256 << 20;
const DEADLINE: Duration = Duration::from_secs(120);

/// A body without its `Content-Encoding`.
pub struct Payload {
    pub bytes: Bytes,
}

impl FromRequest<App> for Payload {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self, Problem> {
        let encoding = encoding_of(&request)?;
        let is_anonymous = matches!(request.extensions().get(), Some(Caller::Anonymous));
        let body = request.into_body();
        let spool = receive(body, app, MAX_PROFILE_BYTES, ProfileError::TooLarge.into()).await?;
        decode(spool, encoding, is_anonymous).await.map(|bytes| Self { bytes })
    }
}

/// A body of JSON that may be large, such as an import.
pub struct LargeJson<T>(pub T);

impl<T: DeserializeOwned + Send + 'static> FromRequest<App> for LargeJson<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self, Problem> {
        let too_large =
            Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "the body is larger than the limit of 256 MiB");
        let spool = receive(request.into_body(), app, MAX_JSON_BYTES, too_large).await?;
        let work = move || {
            if !spool.reservation.grow(spool.len * LOG_EXPANSION) {
                return Err(Problem::busy());
            }
            Ok(Self(Json::from_bytes(&spool.into_bytes(|_| true)?)?.0))
        };
        blocking::run(work).await?
    }
}

async fn receive(body: Body, app: &App, limit: usize, too_large: Problem) -> Result<Spool, Problem> {
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large);
    }
    in_time(fill(Spool::new(app), body, limit, too_large)).await?
}

/// A body that never ends would keep its request's memory for ever.
pub async fn in_time<T>(receiving: impl Future<Output = T>) -> Result<T, Problem> {
    tokio::time::timeout(DEADLINE, receiving).await.map_err(|_| {
        Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took longer than the limit of 120 s to arrive")
    })
}

async fn fill(mut spool: Spool, body: Body, limit: usize, too_large: Problem) -> Result<Spool, Problem> {
    let mut chunks =
        body.into_data_stream().map_err(|error| Problem::bad_request(format!("the body broke off: {error}")));
    while let Some(chunk) = chunks.try_next().await? {
        if spool.len + chunk.len() > limit {
            return Err(too_large);
        }
        spool.push(&chunk)?;
    }
    Ok(spool)
}

async fn decode(spool: Spool, encoding: Option<Encoding>, is_anonymous: bool) -> Result<Bytes, Problem> {
    let reservation = spool.reservation.clone();
    match (spool.in_memory(), encoding) {
        (Some(_), None) => return spool.into_bytes(|_| true),
        (Some(packed), Some(encoding)) => {
            if let Some(bytes) =
                decode_if_small(packed, encoding).filter(|bytes| reservation.try_grow(bytes.len()))
            {
                return Ok(bytes);
            }
        }
        (None, _) => {}
    }
    let work = move || {
        // The turn has no limit, so it is not for someone whose key is still unread.
        let mut reserve =
            |bytes| if is_anonymous { reservation.try_grow(bytes) } else { reservation.grow(bytes) };
        let body = spool.into_bytes(reserve)?;
        encoding.map_or(Ok(body.clone()), |encoding| Ok(encoding.decode(&body, &mut reserve)?))
    };
    blocking::run_ingest(work).await?
}

/// None for a broken body too, whose error then comes from the second attempt.
fn decode_if_small(packed: &[u8], encoding: Encoding) -> Option<Bytes> {
    if packed.len() > DECODED_IN_PLACE {
        return None;
    }
    let mut decoded = 0;
    let mut stays_small = |more| {
        decoded += more;
        decoded <= DECODED_IN_PLACE
    };
    encoding.decode(packed, &mut stays_small).ok()
}

fn encoding_of(request: &Request) -> Result<Option<Encoding>, Problem> {
    let Some(name) = request.headers().get(header::CONTENT_ENCODING) else { return Ok(None) };
    match &name.as_bytes().to_ascii_lowercase()[..] {
        b"" | b"identity" => Ok(None),
        b"gzip" | b"x-gzip" => Ok(Some(Encoding::Gzip)),
        b"deflate" => Ok(Some(Encoding::Zlib)),
        b"br" => Ok(Some(Encoding::Brotli)),
        b"zstd" => Ok(Some(Encoding::Zstd)),
        _ => Err(Problem::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "the Content-Encoding must be gzip, deflate, br, zstd or none",
        )),
    }
}
