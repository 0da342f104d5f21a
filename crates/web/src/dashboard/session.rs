//! Signing in. The cookie holds the token itself, so every server knows it and a revocation ends it.

use axum::body::Bytes;
use axum::extract::{RawQuery, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::html;
use perftrail_service::{Identity, Scope};

use super::{Params, layout};
use crate::App;
use crate::problem::Problem;

pub const SIGN_IN: &str = "/sign-in";
pub const SIGN_OUT: &str = "/sign-out";
const COOKIE: &str = "perftrail_token";
const LIFETIME_SECONDS: u32 = 30 * 86_400;

pub fn cookie_secret(headers: &HeaderMap) -> Option<String> {
    let cookies = headers.get_all(header::COOKIE).into_iter().filter_map(|value| value.to_str().ok());
    cookies
        .flat_map(|line| line.split(';'))
        .find_map(|pair| pair.trim().strip_prefix(COOKIE)?.strip_prefix('='))
        .map(str::to_owned)
}

/// To the form, and from there back to `wanted`.
pub fn detour(root: &str, wanted: &Uri) -> Redirect {
    let next = wanted.path_and_query().map(|target| target.as_str().trim_start_matches('/'));
    Redirect::to(&Params::default().maybe("next", next).on(&format!("{root}sign-in")))
}

pub async fn form(RawQuery(query): RawQuery) -> Result<Html<String>, Problem> {
    Ok(page(&Params::parse(query.unwrap_or_default().as_bytes())?, None))
}

pub async fn sign_in(State(app): State<App>, headers: HeaderMap, body: Bytes) -> Result<Response, Problem> {
    let fields = Params::parse(&body)?;
    let secret = fields.get("token").unwrap_or_default().trim().to_owned();
    let presented = secret.clone();
    let refusal = match app.call(move |service| service.identify(Some(&presented))).await? {
        Identity::Unneeded => return Ok(Redirect::to("./").into_response()),
        Identity::Known(state) if state.token.scope.allows(Scope::Read) => {
            // Anything else could lead to another site.
            let next = fields.get("next").filter(|next| {
                next.starts_with("projects/") && next.bytes().all(|byte| byte.is_ascii_graphic())
            });
            return Ok((cookie(&headers, &secret, LIFETIME_SECONDS), Redirect::to(next.unwrap_or("./")))
                .into_response());
        }
        Identity::Known(_) => "That token only sends profiles. Use one with the scope read or write.",
        Identity::Missing | Identity::Invalid => "That token is unknown or revoked.",
    };
    Ok((StatusCode::FORBIDDEN, page(&fields, Some(refusal))).into_response())
}

pub async fn sign_out(headers: HeaderMap) -> impl IntoResponse {
    (cookie(&headers, "", 0), Redirect::to("sign-in"))
}

/// Without a path, it applies to the folder of the form, whatever prefix a proxy gives that.
fn cookie(request: &HeaderMap, secret: &str, seconds: u32) -> [(header::HeaderName, String); 1] {
    let is_https = request.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let secure = if is_https { "; Secure" } else { "" };
    [(header::SET_COOKIE, format!("{COOKIE}={secret}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))]
}

fn page(params: &Params, refusal: Option<&str>) -> Html<String> {
    let content = html! {
        form.card.sign-in method="post" action="sign-in" {
            h1 { "Sign in to perftrail" }
            @if let Some(refusal) = refusal { p.bad role="alert" { (refusal) } }
            label { "Token" input type="password" name="token" autocomplete="current-password" required autofocus; }
            input type="hidden" name="next" value=[params.get("next")];
            button.primary { "Sign in" }
            p.faint { "An admin makes one with " code { "perftrail token create --scope read" } ". Triage needs the scope write." }
        }
    };
    Html(layout::self_contained("Sign in", html! {}, content))
}
