//! Checks on where a request comes from.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};

use super::credentials::text_of;
use crate::app::App;
use crate::problem::Problem;

/// A web page that the user visits must not reach a server that trusts its callers, neither by a form nor
/// by pointing its own name at this machine.
pub fn check_local(headers: &HeaderMap) -> Result<(), Problem> {
    let host = text_of(headers, header::HOST).unwrap_or_default();
    let is_own_origin = headers.get(header::ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"));
    if is_loopback(host) && is_own_origin {
        return Ok(());
    }
    Err(Problem::new(
        StatusCode::FORBIDDEN,
        "without tokens, this server answers only to localhost and no other site; \
         `perftrail token create` opens it to others",
    ))
}

/// A browser adds the cookie by itself, so only this server's own pages may change things with it.
pub fn check_same_site(app: &App, request: &Request) -> Result<(), Problem> {
    let origin = text_of(request.headers(), header::ORIGIN).and_then(host_of);
    let own_hosts =
        [text_of(request.headers(), header::HOST), app.settings.public_url.as_deref().and_then(host_of)];
    if request.method().is_safe() || origin.is_some() && own_hosts.contains(&origin) {
        return Ok(());
    }
    Err(Problem::new(
        StatusCode::FORBIDDEN,
        "this form was not sent from the dashboard; if a proxy renames the host, set --public-url",
    ))
}

fn host_of(url: &str) -> Option<&str> {
    let (_, rest) = url.split_once("://")?;
    rest.split('/').next()
}

/// A proxy makes anyone's request look like one from this machine. Not every proxy says so in a header, so a
/// public address counts as one too.
pub fn check_not_forwarded(app: &App, headers: &HeaderMap) -> Result<(), Problem> {
    let is_of_proxy =
        |name: &str| ["forwarded", "via", "x-real-ip"].contains(&name) || name.starts_with("x-forwarded-");
    let is_public =
        app.settings.public_url.as_deref().and_then(host_of).is_some_and(|host| !is_loopback(host));
    if !is_public && !headers.keys().any(|name| is_of_proxy(name.as_str())) {
        return Ok(());
    }
    Err(Problem::new(
        StatusCode::FORBIDDEN,
        "this server has no tokens and is behind a proxy, so it cannot tell its admin from anyone else; \
         run `perftrail token create --scope admin` on its data folder",
    ))
}

/// `host` may have a port.
fn is_loopback(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host();
    name.eq_ignore_ascii_case("localhost")
        || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
