//! The cookie that keeps a browser signed in, and the routes that set and clear it.
//!
//! The cookie holds the token itself, and not the id of a session. So every server of a deployment
//! recognises it, and revoking the token signs the browser out.

use axum::http::{HeaderMap, HeaderName, header};

pub const SIGN_IN: &str = "/sign-in";
pub const SIGN_OUT: &str = "/sign-out";

const NAME: &str = "perftrail_token";
const LIFETIME_SECONDS: u32 = 30 * 86_400;

/// A `Set-Cookie` header, in the shape that axum accepts as part of a response.
pub type SetCookie = [(HeaderName, String); 1];

/// The token in a request's cookie, which has yet to be checked.
pub fn cookie_secret(headers: &HeaderMap) -> Option<String> {
    let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|value| value.to_str().ok());
    lines
        .flat_map(|line| line.split(';'))
        .find_map(|pair| pair.trim().strip_prefix(NAME)?.strip_prefix('='))
        .map(str::to_owned)
}

pub fn set(request_headers: &HeaderMap, secret: &str) -> SetCookie {
    set_cookie(request_headers, secret, LIFETIME_SECONDS)
}

pub fn clear(request_headers: &HeaderMap) -> SetCookie {
    set_cookie(request_headers, "", 0)
}

/// The cookie has no `Path`, so it applies to the folder of the form, whatever prefix a proxy gives that.
fn set_cookie(request_headers: &HeaderMap, secret: &str, seconds: u32) -> SetCookie {
    // TLS ends at a proxy, so only the form's origin tells whether the browser uses it.
    let origin = request_headers.get(header::ORIGIN);
    let is_https = origin.is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let secure = if is_https { "; Secure" } else { "" };
    [(header::SET_COOKIE, format!("{NAME}={secret}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))]
}
