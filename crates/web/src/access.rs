//! Who may do what. Every request passes [`guard`], so a new route is closed by default.

use std::net::IpAddr;

use axum::RequestExt;
use axum::extract::{MatchedPath, Query, RawPathParams, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::Engine;
use perftrail_service::{Identity, Scope, TokenState};
use serde::Deserialize;

use crate::problem::Problem;
use crate::session_cookie::{SIGN_IN, SIGN_OUT, cookie_secret};
use crate::{App, ingest_threads};

pub const ENVELOPE_ROUTE: &str = "/api/{project}/envelope/";
const PROJECTS_ROUTE: &str = "/api/v1/projects";
const DEFAULT_PROJECT_ID: u64 = 1;

#[derive(Clone)]
pub enum Caller {
    /// The command line in this process, or anyone on this machine before the first token.
    Trusted,
    Token {
        state: Box<TokenState>,
        secret: String,
    },
    /// Reads under `--public-read`, or may have its key inside its envelope.
    Anonymous,
}

#[derive(Deserialize)]
struct SentryQuery {
    sentry_key: Option<String>,
}

pub async fn guard(State(app): State<App>, mut request: Request, next: Next) -> Result<Response, Problem> {
    let route =
        request.extensions().get::<MatchedPath>().map_or(String::new(), |path| path.as_str().to_owned());
    if route == "/healthz" {
        return Ok(next.run(request).await);
    }
    if [SIGN_IN, SIGN_OUT].contains(&route.as_str()) {
        check_same_site(&app, &request)?;
        return Ok(next.run(request).await);
    }
    let needed = needed_scope(request.method(), &route);
    let caller =
        match (presented_secret(&request, route == ENVELOPE_ROUTE)?, cookie_secret(request.headers())) {
            (None, Some(secret)) => {
                check_same_site(&app, &request)?;
                // A stale cookie must not shut out a visitor who may read without one.
                match identify(&app, Some(secret), needed).await {
                    Err(problem) if problem.status_code() == StatusCode::UNAUTHORIZED => Caller::Anonymous,
                    other => other?,
                }
            }
            (secret, _) => identify(&app, secret, needed).await?,
        };
    let caller = match caller {
        _ if app.settings.in_process => Caller::Trusted,
        Caller::Trusted => check_local(request.headers()).map(|()| Caller::Trusted)?,
        caller => caller,
    };
    // A check stores nothing, but costs too much to offer to strangers.
    let is_public = needed == Scope::Read && request.method().is_safe() && app.settings.public_read;
    let has_key_inside = route == ENVELOPE_ROUTE && matches!(caller, Caller::Anonymous);
    if !is_public && !has_key_inside {
        let parameters = request.extract_parts::<RawPathParams>().await.ok();
        let project =
            parameters.iter().flatten().find(|(name, _)| *name == "project").map(|(_, value)| value);
        // Projects are created by the admins of the first one.
        caller.check(needed, project.or((route == PROJECTS_ROUTE).then_some("1")))?;
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

pub async fn identify(app: &App, secret: Option<String>, needed: Scope) -> Result<Caller, Problem> {
    let (service, presented) = (app.service.clone(), secret.clone());
    let look_up = move || service.identify(presented.as_deref());
    let spawn = if needed == Scope::Ingest { ingest_threads::spawn } else { tokio::task::spawn_blocking };
    match spawn(look_up).await?? {
        Identity::Unneeded => Ok(Caller::Trusted),
        Identity::Known(state) => {
            Ok(Caller::Token { state: Box::new(state), secret: secret.unwrap_or_default() })
        }
        Identity::Missing => Ok(Caller::Anonymous),
        Identity::Invalid => Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            "the token or key is unknown or revoked; get one with `perftrail token create`",
        )),
    }
}

impl Caller {
    /// Without `project`, a token of any project will do.
    pub fn check(&self, needed: Scope, project: Option<&str>) -> Result<(), Problem> {
        let TokenState { token, project: own, .. } = match self {
            Self::Trusted => return Ok(()),
            Self::Token { state, .. } => &**state,
            Self::Anonymous => {
                let detail = format!(
                    "this needs a token; give --token, or create one with `perftrail token create --scope {}`",
                    needed.as_str()
                );
                return Err(Problem::new(StatusCode::UNAUTHORIZED, detail));
            }
        };
        let administers_all = needed == Scope::Admin && token.project_id == DEFAULT_PROJECT_ID;
        let refusal = match project {
            _ if !token.scope.allows(needed) => format!(
                "this needs the scope `{}`, but the token has `{}`",
                needed.as_str(),
                token.scope.as_str()
            ),
            Some(project)
                if project != own && project.parse() != Ok(token.project_id) && !administers_all =>
            {
                format!(
                    "the token is for project {} (`{own}`) only; check --project or the end of the DSN",
                    token.project_id
                )
            }
            _ => return Ok(()),
        };
        Err(Problem::new(StatusCode::FORBIDDEN, refusal))
    }

    /// For routes that name no project.
    pub fn project_id(&self) -> u64 {
        match self {
            Self::Token { state, .. } => state.token.project_id,
            Self::Trusted | Self::Anonymous => DEFAULT_PROJECT_ID,
        }
    }
}

fn needed_scope(method: &Method, route: &str) -> Scope {
    match route.strip_prefix("/api/v1/projects/{project}") {
        Some(rest) if rest.is_empty() || rest.starts_with("/tokens") => Scope::Admin,
        _ if route == PROJECTS_ROUTE => Scope::Admin,
        _ if method.is_safe() => Scope::Read,
        Some("/check") => Scope::Read,
        Some("/profiles") => Scope::Ingest,
        None if [ENVELOPE_ROUTE, "/ingest", "/push.v1.PusherService/Push"].contains(&route) => Scope::Ingest,
        _ => Scope::Write,
    }
}

/// A bearer token, the password of basic authentication, or Sentry's key. Several must agree.
fn presented_secret(request: &Request, is_sentry: bool) -> Result<Option<String>, Problem> {
    let authorization =
        text_of(request.headers(), header::AUTHORIZATION).and_then(|value| match value.split_once(' ')? {
            (scheme, token) if scheme.eq_ignore_ascii_case("bearer") => Some(token.trim().to_owned()),
            (scheme, encoded) if scheme.eq_ignore_ascii_case("basic") => {
                let credentials =
                    String::from_utf8(base64::engine::general_purpose::STANDARD.decode(encoded.trim()).ok()?)
                        .ok()?;
                Some(credentials.split_once(':')?.1.to_owned())
            }
            _ => None,
        });
    let in_header = text_of(request.headers(), HeaderName::from_static("x-sentry-auth")).and_then(|value| {
        value.split([' ', ',']).find_map(|part| part.strip_prefix("sentry_key=")).map(str::to_owned)
    });
    let in_query =
        Query::<SentryQuery>::try_from_uri(request.uri()).ok().and_then(|query| query.0.sentry_key);
    let mut secrets: Vec<_> = [in_header, in_query]
        .into_iter()
        .filter(|_| is_sentry)
        .chain([authorization])
        .flatten()
        .filter(|secret| !secret.is_empty())
        .collect();
    secrets.dedup();
    if secrets.len() > 1 { Err(Problem::keys_disagree()) } else { Ok(secrets.pop()) }
}

/// A web page that the user visits must not reach a server that trusts its callers, neither by a
/// form nor by pointing its own name at this machine.
fn check_local(headers: &HeaderMap) -> Result<(), Problem> {
    let host = text_of(headers, header::HOST).unwrap_or_default();
    let is_loopback = |name: &str| {
        name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    };
    let is_own_origin = headers.get(header::ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"));
    if host.parse::<Authority>().is_ok_and(|authority| is_loopback(authority.host())) && is_own_origin {
        return Ok(());
    }
    Err(Problem::new(
        StatusCode::FORBIDDEN,
        "without tokens, this server answers only to localhost and no other site; `perftrail token create` opens it to others",
    ))
}

/// A browser adds the cookie by itself, so only this server's own pages may change things with it.
fn check_same_site(app: &App, request: &Request) -> Result<(), Problem> {
    fn host_of(url: &str) -> Option<&str> {
        url.split_once("://")?.1.split('/').next()
    }
    let origin = text_of(request.headers(), header::ORIGIN).and_then(host_of);
    let own =
        [text_of(request.headers(), header::HOST), app.settings.public_url.as_deref().and_then(host_of)];
    if request.method().is_safe() || origin.is_some() && own.contains(&origin) {
        return Ok(());
    }
    Err(Problem::new(
        StatusCode::FORBIDDEN,
        "this form was not sent from the dashboard; if a proxy renames the host, set --public-url",
    ))
}

fn text_of(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
