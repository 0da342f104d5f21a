//! Reads the bodies of ingest requests within one budget of memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use futures_util::TryStreamExt;
use perftrail_profile::{Encoding, MAX_PROFILE_BYTES, ProfileError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::App;
use crate::access::Caller;
use crate::problem::Problem;

/// What a request costs apart from its bytes. It also keeps their number to about 400.
const REQUEST_BYTES: usize = 1 << 20;
const DECODED_IN_PLACE: usize = 200_000;
const BODY_DEADLINE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct Budget {
    /// Room for the largest request, both packed and unpacked.
    known: Arc<Semaphore>,
    /// For envelopes whose key is still unread, so that strangers cannot crowd out the others.
    anonymous: Arc<Semaphore>,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            known: Arc::new(Semaphore::new(2 * MAX_PROFILE_BYTES + REQUEST_BYTES)),
            anonymous: Arc::new(Semaphore::new(64 << 20)),
        }
    }
}

/// A share of the budget, given back when dropped.
pub struct Reservation(OwnedSemaphorePermit);

impl Reservation {
    /// Never waits: under overload a quick refusal beats a queue.
    pub fn grow(&mut self, bytes: usize) -> bool {
        self.0.semaphore().clone().try_acquire_many_owned(bytes as u32).map(|more| self.0.merge(more)).is_ok()
    }
}

/// A body without its `Content-Encoding`.
pub struct Payload {
    pub bytes: Bytes,
    pub reservation: Reservation,
}

impl FromRequest<App> for Payload {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self, Problem> {
        let encoding = encoding_of(&request)?;
        let budget = if matches!(request.extensions().get(), Some(Caller::Anonymous)) {
            &app.memory.anonymous
        } else {
            &app.memory.known
        };
        let body = request.into_body();
        if body.size_hint().lower() > MAX_PROFILE_BYTES as u64 {
            return Err(ProfileError::TooLarge.into());
        }
        let mut reservation = Reservation(
            budget.clone().try_acquire_many_owned(REQUEST_BYTES as u32).map_err(|_| ProfileError::Busy)?,
        );
        let mut packed = Vec::with_capacity((body.size_hint().lower() as usize).min(REQUEST_BYTES));
        let receive = async {
            let mut chunks = body.into_data_stream();
            while let Some(chunk) = chunks
                .try_next()
                .await
                .map_err(|error| Problem::bad_request(format!("the body broke off: {error}")))?
            {
                match packed.len() + chunk.len() {
                    length if length > MAX_PROFILE_BYTES => {
                        return Err(Problem::from(ProfileError::TooLarge));
                    }
                    _ if !reservation.grow(chunk.len()) => return Err(ProfileError::Busy.into()),
                    _ => packed.extend_from_slice(&chunk),
                }
            }
            Ok(())
        };
        let too_slow = |_| {
            Problem::new(
                StatusCode::REQUEST_TIMEOUT,
                "the body took longer than the limit of 120 s to arrive",
            )
        };
        tokio::time::timeout(BODY_DEADLINE, receive).await.map_err(too_slow)??;

        let Some(encoding) = encoding else { return Ok(Self { bytes: packed.into(), reservation }) };
        // Handing a small body to another thread costs more than decoding it.
        let mut allowance = DECODED_IN_PLACE;
        if packed.len() <= DECODED_IN_PLACE
            && let Ok(bytes) = encoding.decode(&packed, &mut |bytes| {
                allowance.checked_sub(bytes).map(|left| allowance = left).is_some()
            })
            && reservation.grow(bytes.len())
        {
            return Ok(Self { bytes, reservation });
        }
        let decode = move || {
            encoding
                .decode(&packed, &mut |bytes| reservation.grow(bytes))
                .map(|bytes| Self { bytes, reservation })
        };
        Ok(tokio::task::spawn_blocking(decode).await??)
    }
}

fn encoding_of(request: &Request) -> Result<Option<Encoding>, Problem> {
    let name = request
        .headers()
        .get(header::CONTENT_ENCODING)
        .map(|value| value.as_bytes().to_ascii_lowercase())
        .unwrap_or_default();
    Ok(match &name[..] {
        b"" | b"identity" => None,
        b"gzip" | b"x-gzip" => Some(Encoding::Gzip),
        b"deflate" => Some(Encoding::Zlib),
        b"br" => Some(Encoding::Brotli),
        b"zstd" => Some(Encoding::Zstd),
        _ => {
            return Err(Problem::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "the Content-Encoding must be gzip, deflate, br, zstd or none",
            ));
        }
    })
}
