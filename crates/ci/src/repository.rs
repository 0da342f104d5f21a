//! A repository's name and web page, from the many ways in which its location is written.

use perftrail_measure::git;
use reqwest::Url;

use crate::environment::variable;

/// The last part of `owner/name` or of a clone URL, so that every source gives the same name.
pub fn repository_name(location: &str) -> Option<&str> {
    let last_part = location.trim_end_matches('/').rsplit(['/', ':', '\\']).next()?;
    let name = last_part.strip_suffix(".git").unwrap_or(last_part);
    // A URL without a path ends in its credentials and host, and a query may hold a token.
    if name.is_empty() || name.contains(['@', '?']) { None } else { Some(name) }
}

/// The web page of the repository of this name, if the CI system or git's `origin` is about it.
pub fn repository_url(name: &str) -> Option<String> {
    let location = github_url().or_else(|| variable("CI_PROJECT_URL")).or_else(git::origin_url)?;
    web_page(&location).filter(|page| repository_name(page) == Some(name))
}

fn github_url() -> Option<String> {
    Some(format!("{}/{}", variable("GITHUB_SERVER_URL")?, variable("GITHUB_REPOSITORY")?))
}

/// The web page behind a clone URL, without its credentials.
fn web_page(location: &str) -> Option<String> {
    let (before_colon, after_colon) = location.split_once(':')?;
    let url = if after_colon.starts_with("//") {
        Url::parse(location).ok()?
    } else {
        // This is scp's form, `user@host:path`.
        Url::parse(&format!("ssh://{before_colon}/{}", after_colon.trim_start_matches('/'))).ok()?
    };
    let origin = if url.scheme().starts_with("http") {
        url.origin().ascii_serialization()
    } else {
        format!("https://{}", url.host_str()?)
    };
    Some(origin + url.path().trim_end_matches('/').trim_end_matches(".git"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn clone_urls_lead_to_web_pages_without_their_secrets() {
        for location in [
            "git@example.com:acme/shop.git",
            "ssh://git@example.com:2222/acme/shop",
            "https://me:secret@example.com/acme/shop.git/",
        ] {
            assert_eq!(super::web_page(location).as_deref(), Some("https://example.com/acme/shop"));
        }
        assert_eq!(["/srv/shop", "file:///srv/shop"].map(super::web_page), [None, None]);
    }
}
