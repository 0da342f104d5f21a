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
use crate::budget::{REQUEST_BYTES, Reservation};
use crate::problem::Problem;

/// Handing a body of up to this many bytes to another thread costs more than decoding it.
const DECODED_IN_PLACE: usize = 200_000;
const DEADLINE: Duration = Duration::from_secs(120);

/// A body without its `Content-Encoding`. Keep the reservation for as long as the bytes are worked on.
pub struct Payload {
    pub bytes: Bytes,
    pub reservation: Reservation,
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
        let mut reservation = app.memory.admit(is_anonymous)?;
        let Ok(received) = tokio::time::timeout(DEADLINE, receive(body, &mut reservation)).await else {
            return Err(Problem::new(
                StatusCode::REQUEST_TIMEOUT,
                "the body took longer than the limit of 120 s to arrive",
            ));
        };
        match encoding {
            Some(encoding) => decode(received?, encoding, reservation).await,
            None => Ok(Self { bytes: received?.into(), reservation }),
        }
    }
}

async fn receive(body: Body, reservation: &mut Reservation) -> Result<Vec<u8>, Problem> {
    // The stated length is only a claim, so it is believed no further than what is reserved.
    let mut bytes = Vec::with_capacity((body.size_hint().lower() as usize).min(REQUEST_BYTES));
    let mut chunks =
        body.into_data_stream().map_err(|error| Problem::bad_request(format!("the body broke off: {error}")));
    while let Some(chunk) = chunks.try_next().await? {
        if bytes.len() + chunk.len() > MAX_PROFILE_BYTES {
            return Err(ProfileError::TooLarge.into());
        }
        if !reservation.grow(chunk.len()) {
            return Err(ProfileError::Busy.into());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

async fn decode(
    packed: Vec<u8>,
    encoding: Encoding,
    mut reservation: Reservation,
) -> Result<Payload, Problem> {
    if let Some(bytes) = decode_if_small(&packed, encoding)
        && reservation.grow(bytes.len())
    {
        return Ok(Payload { bytes, reservation });
    }
    let work = move || {
        let bytes = encoding.decode(&packed, &mut |more| reservation.grow(more))?;
        Ok(Payload { bytes, reservation })
    };
    blocking::run(work).await?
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
