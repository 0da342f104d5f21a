//! Who may do what. Every request passes [`guard`], so a new route is closed by default.

use std::net::IpAddr;

use axum::RequestExt;
use axum::extract::{MatchedPath, Query, RawPathParams, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use perftrail_model::{Scope, TokenState};
use perftrail_service::Identity;
use serde::Deserialize;

use crate::app::App;
use crate::blocking;
use crate::problem::Problem;
use crate::session_cookie::{SIGN_IN, SIGN_OUT, cookie_secret};

pub const HEALTH_ROUTE: &str = "/healthz";
pub const ENVELOPE_ROUTE: &str = "/api/{project}/envelope/";
/// The routes on which SDKs and agents send profiles.
const INGEST_ROUTES: [&str; 4] =
    [ENVELOPE_ROUTE, "/ingest", "/push.v1.PusherService/Push", "/v1development/profiles"];
const PROJECTS_ROUTE: &str = "/api/v1/projects";
pub const PROJECT_PASSWORD_PREFIX: &str = "project-";
/// The admins of this project administer all of them.
const DEFAULT_PROJECT_ID: u64 = 1;

/// Who a request is from. The guard puts it among the request's extensions.
#[derive(Clone)]
pub enum Caller {
    /// The command line in this process, or anyone on this machine before the first token.
    Trusted,
    Token {
        state: Box<TokenState>,
        secret: String,
    },
    /// It reads under `--public-read`, or may have its key inside its envelope.
    Anonymous,
}

/// Lets a request through only if its caller has the scope that the route needs, in the route's project.
pub async fn guard(State(app): State<App>, mut request: Request, next: Next) -> Result<Response, Problem> {
    let route =
        request.extensions().get::<MatchedPath>().map_or(String::new(), |path| path.as_str().to_owned());
    if route == HEALTH_ROUTE {
        return Ok(next.run(request).await);
    }
    if [SIGN_IN, SIGN_OUT].contains(&route.as_str()) {
        check_same_site(&app, &request)?;
        return Ok(next.run(request).await);
    }
    let needed = needed_scope(request.method(), &route);
    let mut caller = caller_of(&app, &mut request, &route, needed).await?;
    if app.settings.in_process {
        // Whoever runs the command can read the data folder anyway, even if the store has tokens.
        caller = Caller::Trusted;
    } else if matches!(caller, Caller::Trusted) {
        check_local(request.headers())?;
    }
    // A check stores nothing, but it is a POST, and costs too much to offer to strangers.
    let is_public = needed == Scope::Read && request.method().is_safe() && app.settings.public_read;
    let may_have_key_inside = route == ENVELOPE_ROUTE && matches!(caller, Caller::Anonymous);
    if !is_public && !may_have_key_inside {
        caller.check(needed, project_of(&mut request, &route).await.as_deref())?;
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

pub async fn identify(app: &App, secret: Option<String>, needed: Scope) -> Result<Caller, Problem> {
    let service = app.service.clone();
    let presented = secret.clone();
    let look_up = move || service.tokens.identify(presented.as_deref());
    // A flood of profiles must not spread over the threads that answer queries.
    let identity = if needed == Scope::Ingest {
        blocking::run_ingest(look_up).await
    } else {
        blocking::run(look_up).await
    };
    match identity?? {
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
        let TokenState { token, project: own_name, .. } = match self {
            Self::Trusted => return Ok(()),
            Self::Token { state, .. } => &**state,
            Self::Anonymous => {
                let detail = format!(
                    "this needs a token; give --token, \
                     or create one with `perftrail token create --scope {needed}`"
                );
                return Err(Problem::new(StatusCode::UNAUTHORIZED, detail));
            }
        };
        if !token.scope.allows(needed) {
            let detail = format!("this needs the scope `{needed}`, but the token has `{}`", token.scope);
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        }
        let is_own_project =
            project.is_none_or(|project| project == own_name || project.parse() == Ok(token.project_id));
        let administers_all = needed == Scope::Admin && token.project_id == DEFAULT_PROJECT_ID;
        if !is_own_project && !administers_all {
            let detail = format!(
                "the token is for project {} (`{own_name}`) only; check --project or the end of the DSN",
                token.project_id
            );
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        }
        Ok(())
    }

    /// How a decision is signed. A server without tokens cannot tell its callers apart.
    pub fn name(&self) -> Option<String> {
        match self {
            Self::Token { state, .. } => Some(format!("token {}", state.token.id)),
            Self::Trusted | Self::Anonymous => None,
        }
    }

    /// For routes that name no project.
    pub fn project_id(&self) -> u64 {
        match self {
            Self::Token { state, .. } => state.token.project_id,
            Self::Trusted | Self::Anonymous => DEFAULT_PROJECT_ID,
        }
    }
}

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

/// The first arm that matches decides. `None` stands for a route that is not below a project.
fn needed_scope(method: &Method, route: &str) -> Scope {
    match route.strip_prefix("/api/v1/projects/{project}") {
        Some(rest) if rest.is_empty() || rest.starts_with("/tokens") => Scope::Admin,
        _ if route == PROJECTS_ROUTE => Scope::Admin,
        _ if method.is_safe() => Scope::Read,
        Some("/check" | "/explanation") => Scope::Read,
        Some("/profiles") => Scope::Ingest,
        None if INGEST_ROUTES.contains(&route) => Scope::Ingest,
        _ => Scope::Write,
    }
}

/// A secret in the request comes before the one in the cookie. The request is `&mut` only because its body
/// is not `Sync`.
async fn caller_of(app: &App, request: &mut Request, route: &str, needed: Scope) -> Result<Caller, Problem> {
    let presented = presented_secret(request, route == ENVELOPE_ROUTE)?;
    let in_cookie = cookie_secret(request.headers());
    if presented.is_some() || in_cookie.is_none() {
        return identify(app, presented, needed).await;
    }
    check_same_site(app, request)?;
    match identify(app, in_cookie, needed).await {
        // A stale cookie must not shut out a visitor who may read without one.
        Err(problem) if problem.status == StatusCode::UNAUTHORIZED => Ok(Caller::Anonymous),
        other => other,
    }
}

/// The project that a token must belong to. None for a route that serves the token's own.
async fn project_of(request: &mut Request, route: &str) -> Option<String> {
    if route == PROJECTS_ROUTE {
        return Some(DEFAULT_PROJECT_ID.to_string());
    }
    let parameters = request.extract_parts::<RawPathParams>().await.ok()?;
    parameters.iter().find(|(name, _)| *name == "project").map(|(_, value)| value.to_owned())
}

/// A bearer token, the password of basic authentication, or Sentry's key. Several must agree.
fn presented_secret(request: &Request, is_from_sentry: bool) -> Result<Option<String>, Problem> {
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

/// A web page that the user visits must not reach a server that trusts its callers, neither by a form nor
/// by pointing its own name at this machine.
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
        "without tokens, this server answers only to localhost and no other site; \
         `perftrail token create` opens it to others",
    ))
}

/// A browser adds the cookie by itself, so only this server's own pages may change things with it.
fn check_same_site(app: &App, request: &Request) -> Result<(), Problem> {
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

fn text_of(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
