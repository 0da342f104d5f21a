//! The stylesheet and scripts, embedded in the binary, and the policy that allows only them.

use std::sync::LazyLock;

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use sha2::{Digest, Sha256};

use crate::extract::Path;
use crate::problem::Problem;

pub const STYLE: &str = concat!(
    include_str!("../../assets/base.css"),
    include_str!("../../assets/parts.css"),
    include_str!("../../assets/charts.css")
);

pub const ASSETS: &[(&str, &str)] = &[
    ("style.css", STYLE),
    ("page.js", include_str!("../../assets/page.js")),
    ("dom.js", include_str!("../../assets/dom.js")),
    ("history.js", include_str!("../../assets/history.js")),
    ("profile.js", include_str!("../../assets/profile.js")),
    ("frames.js", include_str!("../../assets/frames.js")),
    ("flame.js", include_str!("../../assets/flame.js")),
];

/// Pages for people who may not read assets carry the stylesheet inline, hence its hash.
pub static POLICY: LazyLock<HeaderValue> = LazyLock::new(|| {
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self' '{}'; img-src data:; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
        digest(STYLE)
    );
    policy.parse().expect("the policy is ASCII")
});

/// As a Content-Security-Policy names an inline script or style.
pub fn digest(text: &str) -> String {
    format!("sha256-{}", base64::engine::general_purpose::STANDARD.encode(Sha256::digest(text)))
}

pub async fn serve(Path(name): Path<String>, headers: HeaderMap) -> Result<Response, Problem> {
    let (_, text) = ASSETS.iter().find(|(known, _)| *known == name).ok_or_else(Problem::no_such_route)?;
    let tag = format!("\"{}\"", digest(text));
    if headers.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag) {
        return Ok(StatusCode::NOT_MODIFIED.into_response());
    }
    let kind =
        if name.ends_with(".css") { "text/css; charset=utf-8" } else { "text/javascript; charset=utf-8" };
    Ok(([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "no-cache"), (header::ETAG, &tag)], *text)
        .into_response())
}
