//! The sign-in form, and the handlers that sign a browser in and out.

use axum::body::Bytes;
use axum::extract::{RawQuery, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::html;
use perftrail_model::Scope;
use perftrail_service::Identity;

use super::layout;
use crate::app::App;
use crate::links::Params;
use crate::problem::Problem;
use crate::session_cookie;

/// Redirects to the form, which leads back to `requested`. `root` is the relative path to the server's root.
pub fn redirect_to_form(root: &str, requested: &Uri) -> Redirect {
    let next = requested.path_and_query().map(|target| target.as_str().trim_start_matches('/'));
    Redirect::to(&Params::default().maybe("next", next).to_url(&format!("{root}sign-in")))
}

pub async fn form(RawQuery(query): RawQuery) -> Result<Html<String>, Problem> {
    let params = Params::parse(query.unwrap_or_default().as_bytes())?;
    Ok(form_page(&params, None))
}

pub async fn sign_in(State(app): State<App>, headers: HeaderMap, body: Bytes) -> Result<Response, Problem> {
    let fields = Params::parse(&body)?;
    let secret = fields.get("token").unwrap_or_default().trim().to_owned();
    let presented = secret.clone();
    let identity = app.call(move |service| service.tokens.identify(Some(&presented))).await?;
    let refusal = match identity {
        Identity::Unneeded => return Ok(Redirect::to("./").into_response()),
        Identity::Known(state) if state.token.scope.allows(Scope::Read) => {
            let next = fields.get("next").filter(|next| is_project_page(next)).unwrap_or("./");
            return Ok((session_cookie::set(&headers, &secret), Redirect::to(next)).into_response());
        }
        Identity::Known(_) => "That token only sends profiles. Use one with the scope read or write.",
        Identity::Missing | Identity::Invalid => "That token is unknown or revoked.",
    };
    Ok((StatusCode::FORBIDDEN, form_page(&fields, Some(refusal))).into_response())
}

pub async fn sign_out(headers: HeaderMap) -> impl IntoResponse {
    (session_cookie::clear(&headers), Redirect::to("sign-in"))
}

/// Anyone can put a `next` into a link to the form, and any other address could lead to another site.
fn is_project_page(address: &str) -> bool {
    address.starts_with("projects/") && address.bytes().all(|byte| byte.is_ascii_graphic())
}

fn form_page(params: &Params, refusal: Option<&str>) -> Html<String> {
    let content = html! {
        form.card.sign-in method="post" action="sign-in" {
            h1 { "Sign in to perftrail" }
            @if let Some(refusal) = refusal { p.bad role="alert" { (refusal) } }
            label {
                "Token"
                input type="password" name="token" autocomplete="current-password" required autofocus;
            }
            input type="hidden" name="next" value=[params.get("next")];
            button.primary { "Sign in" }
            p.faint {
                "An admin makes one with " code { "perftrail token create --scope read" }
                ". Triage needs the scope write."
            }
        }
    };
    Html(layout::self_contained("Sign in", html! {}, content))
}
