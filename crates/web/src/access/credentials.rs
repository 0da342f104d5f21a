//! The places in a request where a secret may be.

use axum::extract::{Query, Request};
use axum::http::{HeaderMap, HeaderName, header};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Deserialize;

use super::caller::Caller;
use crate::problem::Problem;

pub const PROJECT_PASSWORD_PREFIX: &str = "project-";

/// The project for the profiles of a client whose routes name none: its token's, or on a server without tokens
/// the one that a password like `project-2` names.
pub fn project_of_sender(caller: &Caller, headers: &HeaderMap) -> u64 {
    let password = text_of(headers, header::AUTHORIZATION).and_then(secret_in_authorization);
    let named = password.and_then(|password| password.strip_prefix(PROJECT_PASSWORD_PREFIX)?.parse().ok());
    match (caller, named) {
        (Caller::Trusted, Some(id)) => id,
        _ => caller.project_id(),
    }
}

/// A bearer token, the password of basic authentication, or Sentry's key. Several must agree.
pub fn presented_secret(request: &Request, is_from_sentry: bool) -> Result<Option<String>, Problem> {
    let mut secrets = Vec::new();
    if is_from_sentry {
        secrets.extend(sentry_keys(request));
    }
    secrets.extend(text_of(request.headers(), header::AUTHORIZATION).and_then(secret_in_authorization));
    secrets.retain(|secret| !secret.is_empty());
    secrets.dedup();
    if secrets.len() > 1 { Err(Problem::keys_disagree()) } else { Ok(secrets.pop()) }
}

fn secret_in_authorization(value: &str) -> Option<String> {
    let (scheme, credentials) = value.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(credentials.trim().to_owned()),
        "basic" => {
            let decoded = String::from_utf8(BASE64.decode(credentials.trim()).ok()?).ok()?;
            decoded.split_once(':').map(|(_, password)| password.to_owned())
        }
        _ => None,
    }
}

/// Sentry's SDKs send their key in a header, and from browsers in the query.
fn sentry_keys(request: &Request) -> impl Iterator<Item = String> {
    #[derive(Deserialize)]
    struct SentryQuery {
        sentry_key: String,
    }
    let header = text_of(request.headers(), HeaderName::from_static("x-sentry-auth")).unwrap_or_default();
    let in_header =
        header.split([' ', ',']).find_map(|part| part.strip_prefix("sentry_key=")).map(str::to_owned);
    let in_query = Query::<SentryQuery>::try_from_uri(request.uri()).ok().map(|query| query.0.sentry_key);
    in_header.into_iter().chain(in_query)
}

pub fn text_of(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
