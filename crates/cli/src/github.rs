//! One comment on a pull request, kept up to date.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use perftrail_text::{excerpt, with_causes};
use reqwest::blocking::{Client, Response};
use reqwest::{Method, StatusCode, header};
use serde_json::{Value, json};

use crate::metadata::ci::variable;
use crate::output;

const ATTEMPTS: u32 = 3;
const LONGEST_WAIT_SECONDS: u64 = 60;

struct Api {
    http: Client,
    root: String,
    token: String,
}

pub fn comment(name: &str, report: &str) -> Result<()> {
    let Some((repository, number)) = variable("GITHUB_REPOSITORY").zip(pull_request()) else {
        output::warning("no comment was written, since this is no pull request on GitHub Actions");
        return Ok(());
    };
    let token = variable("GITHUB_TOKEN")
        .or(variable("GH_TOKEN"))
        .context("set GITHUB_TOKEN to ${{ github.token }}")?;
    let root = variable("GITHUB_API_URL").context("GITHUB_API_URL is not set, as GitHub Actions sets it")?;
    let http = perftrail_http::build_client(
        Client::builder().user_agent("perftrail").timeout(Duration::from_secs(30)),
        &root,
    )?;
    let api = Api { http, root: root.trim_end_matches('/').to_owned(), token };
    let (marker, issues) = (
        format!("<!-- perftrail {} -->", crate::client::encoded(&excerpt(name, 60))),
        format!("{}/repos/{repository}/issues", api.root),
    );
    let body = json!({"body": format!("{marker}\n{report}")});
    let send = || {
        if let Some(id) = api.find(format!("{issues}/{number}/comments?per_page=100"), &marker)? {
            match api.send(Method::PATCH, &format!("{issues}/comments/{id}"), Some(&body))? {
                // Someone has deleted it meanwhile.
                response if response.status() == StatusCode::NOT_FOUND => {}
                response => return Ok(response),
            }
        }
        api.send(Method::POST, &format!("{issues}/{number}/comments"), Some(&body))
    };
    match send()? {
        response if response.status().is_success() => {}
        response
            if matches!(response.status(), StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
                && wait_of(&response).is_none() =>
        {
            output::warning(
                "no comment was written, since the token may only read, as on a fork; otherwise give the job `pull-requests: write`",
            );
        }
        response => bail!(refusal(response)),
    }
    Ok(())
}

fn pull_request() -> Option<u64> {
    let from_event = || {
        serde_json::from_slice::<Value>(&std::fs::read(variable("GITHUB_EVENT_PATH")?).ok()?).ok()?["pull_request"]["number"].as_u64()
    };
    from_event()
        .or_else(|| variable("GITHUB_REF")?.strip_prefix("refs/pull/")?.split('/').next()?.parse().ok())
}

impl Api {
    /// The id of the comment that starts with `marker`; a reply that quotes it does not.
    fn find(&self, first_page: String, marker: &str) -> Result<Option<u64>> {
        let mut next = Some(first_page);
        // The token goes to no other host, whatever a header says.
        while let Some(url) = next.filter(|url| url.starts_with(&format!("{}/", self.root))) {
            let response = self.send(Method::GET, &url, None)?;
            match response.status() {
                StatusCode::FORBIDDEN | StatusCode::NOT_FOUND if wait_of(&response).is_none() => {
                    return Ok(None);
                }
                status if !status.is_success() => bail!(refusal(response)),
                _ => {}
            }
            let links = response
                .headers()
                .get(header::LINK)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default();
            next = links
                .split(',')
                .find(|link| link.contains("rel=\"next\""))
                .and_then(|link| Some(link.split_once('<')?.1.split_once('>')?.0.to_owned()));
            let comments: Vec<Value> = serde_json::from_slice(&response.bytes()?)
                .context("GitHub's list of comments cannot be read")?;
            if let Some(own) = comments
                .iter()
                .find(|comment| comment["body"].as_str().is_some_and(|body| body.starts_with(marker)))
            {
                return Ok(own["id"].as_u64());
            }
        }
        Ok(None)
    }

    /// Waits out a short rate limit. A POST is not repeated after a server's error, since it may have worked.
    fn send(&self, method: Method, url: &str, body: Option<&Value>) -> Result<Response> {
        let mut attempt = 1;
        loop {
            let request = self
                .http
                .request(method.clone(), url)
                .bearer_auth(&self.token)
                .header(header::ACCEPT, "application/vnd.github+json");
            let request = body.into_iter().fold(request, |request, body| {
                request.header(header::CONTENT_TYPE, "application/json").body(body.to_string())
            });
            let response = request.send().map_err(|error| {
                anyhow!("GitHub cannot be reached: {}", with_causes(&error.without_url()))
            })?;
            match wait_of(&response)
                .or((response.status().is_server_error() && method != Method::POST).then_some(1))
            {
                Some(seconds) if seconds <= LONGEST_WAIT_SECONDS && attempt < ATTEMPTS => {
                    std::thread::sleep(Duration::from_secs(seconds))
                }
                _ => return Ok(response),
            }
            attempt += 1;
        }
    }
}

/// The seconds until a rate limit ends.
fn wait_of(response: &Response) -> Option<u64> {
    let number = |name: &str| response.headers().get(name)?.to_str().ok()?.parse::<u64>().ok();
    let until_reset = || {
        Some(number("x-ratelimit-reset")?.saturating_sub(jiff::Timestamp::now().as_second() as u64))
            .filter(|_| number("x-ratelimit-remaining") == Some(0))
    };
    number("retry-after")
        .or_else(until_reset)
        .filter(|_| matches!(response.status(), StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS))
}

fn refusal(response: Response) -> String {
    let status = response.status();
    let answer: Value =
        response.bytes().ok().and_then(|body| serde_json::from_slice(&body).ok()).unwrap_or_default();
    format!("GitHub answered {status}: {}", excerpt(answer["message"].as_str().unwrap_or("no message"), 300))
}
