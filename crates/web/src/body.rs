//! Reads the body of a request with profiles, within the budget of memory.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use futures_util::TryStreamExt;
use perftrail_profile::{Encoding, MAX_PROFILE_BYTES, ProfileError};

use crate::access::Caller;
use crate::app::App;
use crate::blocking;
use crate::problem::Problem;
use crate::spool::Spool;

/// Handing a body of up to this many bytes to another thread costs more than decoding it.
const DECODED_IN_PLACE: usize = 200_000;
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
        if body.size_hint().lower() > MAX_PROFILE_BYTES as u64 {
            return Err(ProfileError::TooLarge.into());
        }
        let Ok(received) = tokio::time::timeout(DEADLINE, receive(body, Spool::new(app))).await else {
            return Err(Problem::new(
                StatusCode::REQUEST_TIMEOUT,
                "the body took longer than the limit of 120 s to arrive",
            ));
        };
        decode(received?, encoding, is_anonymous).await.map(|bytes| Self { bytes })
    }
}

async fn receive(body: Body, mut spool: Spool) -> Result<Spool, Problem> {
    let mut chunks =
        body.into_data_stream().map_err(|error| Problem::bad_request(format!("the body broke off: {error}")));
    while let Some(chunk) = chunks.try_next().await? {
        if spool.len + chunk.len() > MAX_PROFILE_BYTES {
            return Err(ProfileError::TooLarge.into());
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
