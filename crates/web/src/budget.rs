//! Gives each request its reservation of memory, from before its handler until its answer is sent.
//!
//! The service's `memory` module has the rules, and grows the reservation as the request's work needs.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{MatchedPath, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use perftrail_model::Scope;
use perftrail_service::memory::{PATIENCE, Party, Reservation, Work};

use crate::access::{Caller, Demand};
use crate::app::App;
use crate::blocking::RESERVATION;
use crate::problem::Problem;

/// What a request costs while its body arrives, apart from that body.
const RECEIVING_BYTES: usize = 512 << 10;
/// It outlasts a burst. Under lasting overload, a sender is better served by a refusal than by a queue.
const RECEIVING_PATIENCE: Duration = Duration::from_secs(3);
/// What any other request is taken to cost, apart from the profiles and logs that it reads.
const QUERY_BYTES: usize = 16 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A larger answer is sent in pieces of this size, and counts until the last has gone.
const PIECE_BYTES: usize = 256 << 10;
const SENDING_DEADLINE: Duration = Duration::from_secs(120);

pub async fn reserve(State(app): State<App>, request: Request, next: Next) -> Result<Response, Problem> {
    let extensions = request.extensions();
    let route = extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str);
    // Revoking a token and watching the server have to work under any load.
    let is_counted =
        |demand: &&Demand| demand.scope != Scope::Admin && !matches!(route, "/metrics" | "/assets/{name}");
    let (Some(demand), Some(caller)) = (extensions.get::<Demand>().filter(is_counted), extensions.get())
    else {
        return Ok(next.run(request).await);
    };
    let reservation = app.service.memory.open(party_of(caller, demand));
    let has_large_body =
        !request.method().is_safe() && !route.ends_with("/triage") && !route.ends_with("/retract");
    if has_large_body {
        wait_for(&reservation, RECEIVING_BYTES, RECEIVING_PATIENCE).await?;
    } else {
        wait_for(&reservation, QUERY_BYTES, PATIENCE).await?;
    }
    let response = RESERVATION.scope(reservation.clone(), next.run(request)).await;
    if app.settings.in_process { Ok(response) } else { sent_within(reservation, response).await }
}

fn party_of(caller: &Caller, demand: &Demand) -> Party {
    let work = if demand.scope == Scope::Read { Work::Query } else { Work::Upload };
    let project = match (caller, &demand.project) {
        (Caller::Anonymous, _) => None,
        (Caller::Token { .. }, _) | (_, None) => Some(caller.project_id().to_string()),
        // One project must not get a share for each way to write its id.
        (_, Some(named)) => Some(named.parse::<u64>().map_or(named.clone(), |id| id.to_string())),
    };
    Party { work, project }
}

async fn wait_for(reservation: &Reservation, bytes: usize, patience: Duration) -> Result<(), Problem> {
    let deadline = Instant::now() + patience;
    while !reservation.try_grow(bytes) {
        if Instant::now() > deadline {
            return Err(Problem::busy());
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

/// A reader that stops reading would otherwise keep a large answer in memory, uncounted and for ever.
async fn sent_within(reservation: Reservation, response: Response) -> Result<Response, Problem> {
    if response.body().size_hint().lower() <= PIECE_BYTES as u64 {
        return Ok(response);
    }
    let (mut head, body) = response.into_parts();
    let whole = axum::body::to_bytes(body, usize::MAX).await;
    let whole = whole.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    reservation.keep_only(whole.len());
    head.headers.insert(header::CONTENT_LENGTH, whole.len().into());

    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    tokio::spawn(tokio::time::timeout(SENDING_DEADLINE, async move {
        let _reservation = reservation;
        for piece in whole.chunks(PIECE_BYTES) {
            if sender.send(Ok::<_, Infallible>(Bytes::copy_from_slice(piece))).await.is_err() {
                break;
            }
        }
    }));
    let pieces = futures_util::stream::poll_fn(move |context| receiver.poll_recv(context));
    Ok(Response::from_parts(head, Body::from_stream(pieces)))
}
