//! Announces new regressions in the form that Slack's incoming webhooks take.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use perftrail_model::readable::{commit_range, headline, suspects};
use perftrail_model::{Change, DeliveryTarget, Project};
use perftrail_service::{Service, Unannounced, UpdateScope};
use perftrail_text::{excerpt, with_causes};
use perftrail_web::{Duty, Health, Undelivered, change_url};
use reqwest::blocking::Client;
use reqwest::{StatusCode, Url, header};
use serde_json::json;

use crate::duty::Setback;

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_MESSAGE_CHARS: usize = 2000;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// These say that something is wrong with the message itself, so sending it again would not help.
const REFUSALS: [StatusCode; 4] = [
    StatusCode::BAD_REQUEST,
    StatusCode::PAYLOAD_TOO_LARGE,
    StatusCode::UNSUPPORTED_MEDIA_TYPE,
    StatusCode::UNPROCESSABLE_ENTITY,
];
/// A round ends after this many failures, since the fault is then hardly that of one message.
const MAX_FAILURES_IN_A_ROUND: usize = 3;

/// Where announcements go. Its URL is a secret, so no message ever shows it.
pub struct Webhook {
    url: Url,
    http: Client,
    /// The dashboard's address, without which an announcement has no link.
    public_url: Option<String>,
    /// By the id of its change: how often a message has failed.
    failures: Mutex<HashMap<u64, u32>>,
}

impl Webhook {
    pub fn new(url: &str, public_url: Option<String>) -> Result<Self> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| url.scheme().starts_with("http"))
            .context("--webhook must be a URL like https://hooks.example.com/…")?;
        let http = perftrail_http::build_client(Client::builder().timeout(TIMEOUT), url.as_str())?;
        Ok(Self { url, http, public_url, failures: Mutex::default() })
    }

    /// An outage keeps the announcements in their order. A message that fails by itself holds back no other.
    pub(super) fn announce_pending(&self, service: &Service, health: &Health) -> Result<(), Setback> {
        // Another process may have saved a run, and been stopped before it looked for changes.
        for project in service.projects.list()? {
            service.inbox_updater.update(&project, UpdateScope::Benchmarks)?;
        }
        let Unannounced { mut pending, refused } = service.deliveries.unannounced_changes()?;
        health.report_undelivered(Duty::Webhook, Undelivered { pending: pending.len(), refused });
        let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
        pending.sort_by_key(|(_, change)| failures.get(&change.id).copied());

        let mut setbacks = Vec::new();
        for (project, change) in pending {
            let status = self.send(&project, &change)?;
            let answered = format!("the webhook answered {status} for change {}", change.id);
            if status.is_success() || REFUSALS.contains(&status) {
                let refusal = (!status.is_success()).then(|| status.to_string());
                if refusal.is_some() {
                    tracing::error!("{answered}, so that message is set aside");
                }
                service.deliveries.mark_delivered(DeliveryTarget::Webhook, change.id, refusal)?;
                failures.remove(&change.id);
                continue;
            }
            *failures.entry(change.id).or_default() += 1;
            setbacks.push(Setback::waiting(answered));
            if setbacks.len() == MAX_FAILURES_IN_A_ROUND {
                break;
            }
        }
        setbacks.into_iter().next().map_or(Ok(()), Err)
    }

    /// It fails if the webhook takes nothing just now.
    fn send(&self, project: &Project, change: &Change) -> Result<StatusCode, Setback> {
        let mut text = without_mentions(&excerpt(&sentence(change), MAX_MESSAGE_CHARS));
        // The policy names the owners so that they are mentioned.
        for owner in &change.owners {
            text += &format!(" {}", excerpt(owner, MAX_MESSAGE_CHARS));
        }
        text = escaped_for_slack(&text);
        if let Some(base) = &self.public_url {
            text += &format!("\n{}", change_url(base, project.id, change.id));
        }
        let body = json!({"text": text, "project": project.name, "change_id": change.id});
        let request = self.http.post(self.url.clone()).header(header::CONTENT_TYPE, "application/json");
        let response = request.body(body.to_string()).send().map_err(|error| {
            Setback::waiting(format!("the webhook cannot be reached: {}", with_causes(&error.without_url())))
        })?;
        let status = response.status();
        let retry_after =
            perftrail_http::retry_after(response.headers()).map(|wait| wait.min(LONGEST_RETRY_AFTER));
        let is_busy = matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
        if is_busy || retry_after.is_some() && status.is_server_error() {
            return Err(Setback {
                retry_after,
                ..Setback::waiting(format!("the webhook answered {status}"))
            });
        }
        Ok(status)
    }
}

/// Like `Regression 7 in 1a2b..3c4d (shop, main): Checksum-8 sec/op +38.0%, caused by hash`.
fn sentence(change: &Change) -> String {
    let mut text = format!("Regression {} in {}", change.id, commit_range(change));
    let stream = &change.stream;
    let place: Vec<_> =
        [&stream.repository, &stream.branch, &stream.machine_type].into_iter().flatten().cloned().collect();
    if !place.is_empty() {
        text += &format!(" ({})", place.join(", "));
    }
    text += &format!(": {}", headline(change));
    // In production, the headline is the function already.
    if change.production.is_none()
        && let Some(cause) = change.cause()
    {
        text += &format!(", caused by {}", cause.function.name);
    }
    if let Some(suspects) = suspects(change) {
        text += &format!("; {suspects}");
    }
    text
}

/// Several chat services notify `@channel`, `@here` or `@name` in plain text. A space without width prevents that.
fn without_mentions(text: &str) -> String {
    text.replace('@', "@\u{200b}")
}

/// Slack reads `<…>` as links and mentions, and wants these three escaped.
fn escaped_for_slack(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
