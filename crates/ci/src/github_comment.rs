//! One comment on a pull request, kept up to date.
//!
//! The comment starts with an invisible marker, by which a later job finds it again and replaces its text.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use perftrail_text::{excerpt, with_causes};
use reqwest::blocking::{Client, Response};
use reqwest::{Method, StatusCode, header};
use serde_json::{Value, json};

use crate::environment::variable;
use crate::trigger::github_event;

const ATTEMPTS: usize = 3;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const WAIT_AFTER_SERVER_ERROR: Duration = Duration::from_secs(1);
/// A rate limit that lasts longer is reported instead of holding up the job.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const MAX_NAME_CHARS: usize = 60;
const MAX_QUOTED_MESSAGE_CHARS: usize = 300;

/// Whether a comment was written. The reasons for not writing one are routine, and should not fail a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommentOutcome {
    Written,
    /// The job does not run for a pull request on GitHub Actions.
    NoPullRequest,
    /// The job's token may not write, as for a pull request from a fork.
    ReadOnlyToken,
}

/// Writes `markdown` as the comment called `name` on the job's pull request, replacing any earlier one.
pub fn upsert_comment(name: &str, markdown: &str) -> Result<CommentOutcome> {
    let (Some(repository), Some(number)) = (variable("GITHUB_REPOSITORY"), pull_request_number()) else {
        return Ok(CommentOutcome::NoPullRequest);
    };
    let github = GitHub::from_environment()?;
    // Once it is encoded, a name cannot end the HTML comment.
    let name = excerpt(name, MAX_NAME_CHARS);
    let marker = format!("<!-- perftrail {} -->", utf8_percent_encode(&name, NON_ALPHANUMERIC));

    let response = github.write_comment(&repository, number, &marker, markdown)?;
    if response.status().is_success() {
        Ok(CommentOutcome::Written)
    } else if lacks_permission(&response) {
        Ok(CommentOutcome::ReadOnlyToken)
    } else {
        bail!(describe_refusal(response))
    }
}

fn pull_request_number() -> Option<u64> {
    github_event()["pull_request"]["number"].as_u64().or_else(number_in_ref)
}

/// Reads a ref like `refs/pull/12/merge`.
fn number_in_ref() -> Option<u64> {
    variable("GITHUB_REF")?.strip_prefix("refs/pull/")?.split('/').next()?.parse().ok()
}

/// A client for GitHub's REST API, with the job's token.
struct GitHub {
    http: Client,
    /// The API's URL, without a closing slash.
    root: String,
    token: String,
}

impl GitHub {
    fn from_environment() -> Result<Self> {
        let token = variable("GITHUB_TOKEN")
            .or(variable("GH_TOKEN"))
            .context("set GITHUB_TOKEN to ${{ github.token }}")?;
        let root =
            variable("GITHUB_API_URL").context("GITHUB_API_URL is not set, as GitHub Actions sets it")?;
        let builder = Client::builder().user_agent("perftrail").timeout(REQUEST_TIMEOUT);
        let http = perftrail_http::build_client(builder, &root)?;
        Ok(Self { http, root: root.trim_end_matches('/').to_owned(), token })
    }

    /// Edits the comment that has the marker, or else adds one. To GitHub, a pull request is an issue.
    fn write_comment(&self, repository: &str, number: u64, marker: &str, markdown: &str) -> Result<Response> {
        let issues = format!("{}/repos/{repository}/issues", self.root);
        let comments = format!("{issues}/{number}/comments");
        let body = json!({"body": format!("{marker}\n{markdown}")});
        if let Some(id) = self.find_comment(format!("{comments}?per_page=100"), marker)? {
            let response = self.send(Method::PATCH, &format!("{issues}/comments/{id}"), Some(&body))?;
            // Someone may have deleted it meanwhile.
            if response.status() != StatusCode::NOT_FOUND {
                return Ok(response);
            }
        }
        self.send(Method::POST, &comments, Some(&body))
    }

    /// The id of the comment that starts with `marker`; a reply that quotes it does not.
    fn find_comment(&self, first_page: String, marker: &str) -> Result<Option<u64>> {
        let has_marker =
            |comment: &&Value| comment["body"].as_str().is_some_and(|body| body.starts_with(marker));
        let api_prefix = format!("{}/", self.root);
        let mut next_page = Some(first_page);
        // The token goes to no other host, whatever a header says.
        while let Some(url) = next_page
            && url.starts_with(&api_prefix)
        {
            let response = self.send(Method::GET, &url, None)?;
            if lacks_permission(&response) {
                return Ok(None);
            }
            if !response.status().is_success() {
                bail!(describe_refusal(response));
            }
            next_page = next_page_url(&response);
            let comments: Vec<Value> = serde_json::from_slice(&response.bytes()?)
                .context("GitHub's list of comments cannot be read")?;
            if let Some(comment) = comments.iter().find(has_marker) {
                return Ok(comment["id"].as_u64());
            }
        }
        Ok(None)
    }

    /// Sends a request, and repeats it while [`wait_before_retry`] allows. Any status counts as an answer.
    fn send(&self, method: Method, url: &str, body: Option<&Value>) -> Result<Response> {
        let send = || self.send_once(&method, url, body);
        perftrail_http::send_until_served(ATTEMPTS, send, |response| wait_before_retry(&method, response))
            .map_err(|error| anyhow!("GitHub cannot be reached: {}", with_causes(&error.without_url())))
    }

    fn send_once(&self, method: &Method, url: &str, body: Option<&Value>) -> reqwest::Result<Response> {
        let mut request = self
            .http
            .request(method.clone(), url)
            .bearer_auth(&self.token)
            .header(header::ACCEPT, "application/vnd.github+json");
        if let Some(body) = body {
            request = request.header(header::CONTENT_TYPE, "application/json").body(body.to_string());
        }
        request.send()
    }
}

/// A short rate limit is waited out. A POST is not repeated after a server's error, since it may have worked.
fn wait_before_retry(method: &Method, response: &Response) -> Option<Duration> {
    if response.status().is_server_error() && method != Method::POST {
        return Some(WAIT_AFTER_SERVER_ERROR);
    }
    rate_limit_wait(response).filter(|wait| *wait <= LONGEST_WAIT)
}

/// The time until the rate limit ends, if that is why the request was refused.
fn rate_limit_wait(response: &Response) -> Option<Duration> {
    if !matches!(response.status(), StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS) {
        return None;
    }
    if let Some(wait) = perftrail_http::retry_after(response.headers()) {
        return Some(wait);
    }
    let number = |name: &str| response.headers().get(name)?.to_str().ok()?.parse::<u64>().ok();
    if number("x-ratelimit-remaining") != Some(0) {
        return None;
    }
    let now = Timestamp::now().as_second() as u64;
    Some(Duration::from_secs(number("x-ratelimit-reset")?.saturating_sub(now)))
}

/// GitHub answers 404 for what a token may not see, and 403 both for what it may not do and for a rate limit.
fn lacks_permission(response: &Response) -> bool {
    matches!(response.status(), StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
        && rate_limit_wait(response).is_none()
}

/// Reads a header like `Link: <URL>; rel="next", <URL>; rel="last"`.
fn next_page_url(response: &Response) -> Option<String> {
    let links = response.headers().get(header::LINK)?.to_str().ok()?;
    let link = links.split(',').find(|link| link.contains("rel=\"next\""))?;
    let (_, rest) = link.split_once('<')?;
    let (url, _) = rest.split_once('>')?;
    Some(url.to_owned())
}

fn describe_refusal(response: Response) -> String {
    let status = response.status();
    let body = response.bytes().unwrap_or_default();
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    let message = answer["message"].as_str().unwrap_or("no message");
    format!("GitHub answered {status}: {}", excerpt(message, MAX_QUOTED_MESSAGE_CHARS))
}
