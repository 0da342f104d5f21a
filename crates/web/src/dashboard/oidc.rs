//! The two handlers that sign a browser in through OpenID Connect.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{RawQuery, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use perftrail_oidc::Attempt;
use perftrail_text::excerpt;

use super::session::{destination, form_page};
use crate::access::cookies;
use crate::app::App;
use crate::blocking;
use crate::links::Params;
use crate::problem::Problem;
use crate::sessions::{Person, SignIn};

/// How long someone may take at the provider.
const ATTEMPT_LIFETIME: Duration = Duration::from_secs(15 * 60);
/// Browsers drop a cookie of more than 4 KiB.
const MAX_NEXT_BYTES: usize = 2000;

/// Sends the browser to the provider. What it must bring back is in a cookie, so strangers cost no memory.
pub async fn start(State(app): State<App>, RawQuery(query): RawQuery) -> Result<Response, Problem> {
    let sign_in = settings_of(&app)?;
    let params = Params::parse(query.unwrap_or_default().as_bytes())?;
    let next = destination(params.get("next").filter(|next| next.len() <= MAX_NEXT_BYTES));
    let (address, attempt) = match blocking::run(move || sign_in.provider.start()).await? {
        Ok(started) => started,
        Err(error) => return Ok(refusal(&app, Some(next), Problem::new(StatusCode::BAD_GATEWAY, error))),
    };
    let kept = serde_json::to_vec(&(attempt, next))
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    let cookie = cookies::ATTEMPT.set(&BASE64.encode(kept), ATTEMPT_LIFETIME, is_https(&app));
    Ok(([cookie], Redirect::to(&address)).into_response())
}

/// Where the provider sends the browser back to.
pub async fn callback(
    State(app): State<App>,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let sign_in = settings_of(&app)?;
    let params = Params::parse(query.unwrap_or_default().as_bytes())?;
    let kept = cookies::ATTEMPT
        .read(&headers)
        .and_then(|kept| serde_json::from_slice(&BASE64.decode(kept).ok()?).ok());
    let Some((attempt, next)) =
        kept.filter(|(attempt, _): &(Attempt, String)| params.get("state") == Some(&attempt.state))
    else {
        let detail = "this sign-in was not started in this browser, or it took too long; try again";
        return Ok(refusal(&app, None, Problem::bad_request(detail)));
    };
    let person = match person_of(&app, &sign_in, attempt, &params).await {
        Ok(person) => person,
        Err(problem) => return Ok(refusal(&app, Some(&next), problem)),
    };
    tracing::info!(person = person.name, "signed in");
    let secret = app.sessions.begin(person, sign_in.session_lifetime)?;
    let is_https = is_https(&app);
    let session = cookies::SESSION.set(&secret, sign_in.session_lifetime, is_https);
    let cookies = AppendHeaders([session, cookies::ATTEMPT.clear(is_https), cookies::TOKEN.clear(is_https)]);
    Ok((cookies, Redirect::to(destination(Some(&next)))).into_response())
}

async fn person_of(
    app: &App,
    sign_in: &Arc<SignIn>,
    attempt: Attempt,
    params: &Params,
) -> Result<Person, Problem> {
    let Some(code) = params.get("code").map(str::to_owned) else {
        let reason =
            excerpt(params.get("error_description").or(params.get("error")).unwrap_or("no reason"), 200);
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            format!("the provider did not sign you in: {reason}"),
        ));
    };
    let settings = sign_in.clone();
    let account = blocking::run(move || settings.provider.finish(attempt, code))
        .await?
        .map_err(|error| Problem::new(StatusCode::BAD_GATEWAY, error))?;
    let person = Person::of(&account, &sign_in.rules, &app.call(|service| service.projects.list()).await?);
    if person.grants.is_empty() {
        tracing::warn!(person = person.name, groups = ?account.groups, domain = account.domain, "no --oidc-allow admits them");
        let detail =
            format!("{} is in no group or domain that may use this server; ask its admin", person.name);
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    Ok(person)
}

/// The form again. The request log reads the problem from the extension.
fn refusal(app: &App, next: Option<&str>, problem: Problem) -> Response {
    let page = form_page(app, next, Some(&problem.detail));
    (problem.status, Extension(problem), page).into_response()
}

fn settings_of(app: &App) -> Result<Arc<SignIn>, Problem> {
    let detail = "this server has no --oidc-issuer; sign in with a token";
    app.settings.sign_in.clone().ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, detail))
}

fn is_https(app: &App) -> bool {
    app.settings.public_url.as_ref().is_some_and(|url| url.starts_with("https:"))
}
