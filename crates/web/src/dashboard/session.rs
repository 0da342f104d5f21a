//! The sign-in form, and the handlers that sign a browser in and out.

use std::time::Duration;

use axum::extract::{RawQuery, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect, Response};
use maud::html;
use perftrail_model::Scope;
use perftrail_service::Identity;

use super::layout;
use super::parts::text;
use crate::access::cookies;
use crate::app::App;
use crate::extract::Form;
use crate::links::Params;
use crate::problem::Problem;

const TOKEN_COOKIE_LIFETIME: Duration = Duration::from_secs(30 * 86_400);

/// Redirects to the form, which leads back to `requested`. `root` is the relative path to the server's root.
pub fn redirect_to_form(root: &str, requested: &Uri) -> Redirect {
    let next = requested.path_and_query().map(|target| target.as_str().trim_start_matches('/'));
    Redirect::to(&Params::default().maybe("next", next).to_url(&format!("{root}sign-in")))
}

pub async fn form(State(app): State<App>, RawQuery(query): RawQuery) -> Result<Html<String>, Problem> {
    let params = Params::parse(query.unwrap_or_default().as_bytes())?;
    Ok(form_page(&app, params.get("next"), None))
}

pub async fn sign_in(
    State(app): State<App>,
    headers: HeaderMap,
    Form(fields): Form,
) -> Result<Response, Problem> {
    let secret = fields.get("token").unwrap_or_default().trim().to_owned();
    let presented = secret.clone();
    let identity = app.call(move |service| service.tokens.identify(Some(&presented))).await?;
    let refusal = match identity {
        Identity::Unneeded => return Ok(Redirect::to("./").into_response()),
        Identity::Known(state) if state.token.scope.allows(Scope::Read) => {
            let is_https = is_https(&headers);
            let token = cookies::TOKEN.set(&secret, TOKEN_COOKIE_LIFETIME, is_https);
            let cookies = AppendHeaders([token, cookies::SESSION.clear(is_https)]);
            return Ok((cookies, Redirect::to(destination(fields.get("next")))).into_response());
        }
        Identity::Known(_) => "That token only sends profiles. Use one with the scope read or write.",
        Identity::Expired(_) => "That token has expired.",
        Identity::Missing | Identity::Invalid => "That token is unknown or revoked.",
    };
    Ok((StatusCode::FORBIDDEN, form_page(&app, fields.get("next"), Some(refusal))).into_response())
}

pub async fn sign_out(State(app): State<App>, headers: HeaderMap) -> impl IntoResponse {
    if let Some(secret) = cookies::SESSION.read(&headers) {
        app.sessions.end(&secret);
    }
    let cleared = [cookies::TOKEN, cookies::SESSION].map(|cookie| cookie.clear(is_https(&headers)));
    (AppendHeaders(cleared), Redirect::to("sign-in"))
}

/// TLS ends at a proxy, so only a form's origin tells whether the browser uses it.
fn is_https(headers: &HeaderMap) -> bool {
    headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"))
}

/// Anyone can put a `next` into a link to the form, and any other than a project's page could be another site.
pub fn destination(next: Option<&str>) -> &str {
    next.filter(|next| next.starts_with("projects/") && next.bytes().all(|byte| byte.is_ascii_graphic()))
        .unwrap_or("./")
}

pub fn form_page(app: &App, next: Option<&str>, refusal: Option<&str>) -> Html<String> {
    let has_provider = app.settings.sign_in.is_some();
    let content = html! {
        form.card.sign-in method="post" action="sign-in" {
            h1 { "Sign in to perftrail" }
            @if let Some(refusal) = refusal { p.bad role="alert" { (text::sentence(refusal.trim_end_matches('.'))) } }
            @if has_provider {
                a.button.primary href=(Params::default().maybe("next", next).to_url("oidc-start")) autofocus {
                    "Sign in with your account"
                }
            }
            label {
                "Token"
                input type="password" name="token" autocomplete="current-password" required autofocus[!has_provider];
            }
            input type="hidden" name="next" value=[next];
            button.primary[!has_provider] { "Sign in" }
            p.faint {
                "An admin makes one with " code { "perftrail token create --scope read" }
                ". Triage needs the scope write."
            }
        }
    };
    Html(layout::self_contained("Sign in", html! {}, content))
}
