//! The stylesheet and scripts, embedded in the binary, and the policy that allows only them.

use std::sync::LazyLock;

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use sha2::{Digest, Sha256};

use crate::extract::Path;
use crate::problem::Problem;

/// The stylesheet. Its files are joined in this order, so later rules win.
pub const STYLE: &str = concat!(
    include_str!("../../assets/base.css"),
    include_str!("../../assets/parts.css"),
    include_str!("../../assets/changes.css"),
    include_str!("../../assets/charts.css"),
    include_str!("../../assets/explorer.css")
);

/// Joins modules of `assets/`, each after those that it imports.
macro_rules! script {
    ($($name:literal),+) => { bundle(&[$(include_str!(concat!("../../assets/", $name, ".js"))),+]) };
}

/// The script that searches and sorts a page without a server.
pub static LIST_SCRIPT: LazyLock<String> = LazyLock::new(|| script!("dom", "list"));

/// The name and text of each file in the `assets/` folder of a server or a static site.
pub static ASSETS: LazyLock<[(&str, String); 5]> = LazyLock::new(|| {
    let explorer = script!(
        "dom", "words", "calls", "frames", "colours", "strips", "flame", "links", "captions", "tables",
        "export", "explorer"
    );
    [
        ("style.css", STYLE.to_owned()),
        ("page.js", script!("dom", "filters", "range", "triage", "page")),
        ("list.js", LIST_SCRIPT.clone()),
        ("history.js", script!("dom", "history")),
        ("explorer.js", explorer),
    ]
});

/// Makes one classic script of modules, since browsers load no module from a disk. The names that the modules
/// declare at their top must differ.
fn bundle(modules: &[&str]) -> String {
    let mut script = "(async () => {\n\"use strict\";\n".to_owned();
    let mut is_in_import = false;
    for line in modules.iter().flat_map(|module| module.lines()) {
        if is_in_import || line.starts_with("import ") {
            is_in_import = !line.ends_with(';');
        } else {
            script.extend([line.strip_prefix("export ").unwrap_or(line), "\n"]);
        }
    }
    script + "})();\n"
}

/// The policy of every page that is served.
///
/// It allows the stylesheet by its hash too, because the sign-in form and error pages carry it inline.
pub static CONTENT_SECURITY_POLICY: LazyLock<HeaderValue> = LazyLock::new(|| {
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self' '{}'; img-src data:; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
        digest(STYLE)
    );
    policy.parse().expect("the policy is ASCII")
});

/// The hash of `text`, in the form by which a Content-Security-Policy allows an inline script or style.
pub fn digest(text: &str) -> String {
    format!("sha256-{}", base64::engine::general_purpose::STANDARD.encode(Sha256::digest(text)))
}

/// Serves an asset. Its address is the same in every version, so browsers must revalidate it by its hash.
pub async fn serve(Path(name): Path<String>, headers: HeaderMap) -> Result<Response, Problem> {
    let (_, text) = ASSETS.iter().find(|(asset, _)| *asset == name).ok_or_else(Problem::no_such_route)?;
    let etag = format!("\"{}\"", digest(text));
    if headers.get(header::IF_NONE_MATCH).is_some_and(|cached| *cached == etag) {
        return Ok(StatusCode::NOT_MODIFIED.into_response());
    }
    let content_type =
        if name.ends_with(".css") { "text/css; charset=utf-8" } else { "text/javascript; charset=utf-8" };
    let headers =
        [(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, "no-cache"), (header::ETAG, &etag)];
    Ok((headers, text.as_str()).into_response())
}
