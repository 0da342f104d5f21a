//! The cookies that keep a browser signed in.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, header};

/// Holds a token itself. So every server of a deployment recognises it, and revoking it signs the browser out.
pub const TOKEN: Cookie = Cookie("perftrail_token");
/// Holds the id of a session that began with OpenID Connect.
pub const SESSION: Cookie = Cookie("perftrail_session");
/// Ties the provider's answer to the browser that asked for it.
pub const ATTEMPT: Cookie = Cookie("perftrail_attempt");

/// One of the server's cookies, by its name.
pub struct Cookie(&'static str);

impl Cookie {
    /// Its value in a request, which has yet to be checked.
    pub fn read(&self, headers: &HeaderMap) -> Option<String> {
        let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|value| value.to_str().ok());
        lines
            .flat_map(|line| line.split(';'))
            .find_map(|pair| pair.trim().strip_prefix(self.0)?.strip_prefix('='))
            .map(str::to_owned)
    }

    /// It has no `Path`, so it applies to the folder of the route, whatever prefix a proxy gives that.
    pub fn set(&self, value: &str, lifetime: Duration, is_https: bool) -> (HeaderName, String) {
        let (name, seconds) = (self.0, lifetime.as_secs());
        let secure = if is_https { "; Secure" } else { "" };
        (header::SET_COOKIE, format!("{name}={value}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))
    }

    pub fn clear(&self, is_https: bool) -> (HeaderName, String) {
        self.set("", Duration::ZERO, is_https)
    }
}
