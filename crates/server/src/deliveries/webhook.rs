//! Announces new regressions in the form that Slack's incoming webhooks take.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use perftrail_model::readable::{commit_range, headline, suspects};
use perftrail_model::{Change, DeliveryTarget, Project};
use perftrail_service::{Service, UpdateScope};
use perftrail_text::{excerpt, with_causes};
use perftrail_web::change_url;
use reqwest::blocking::Client;
use reqwest::{Url, header};
use serde_json::json;

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_MESSAGE_CHARS: usize = 2000;

/// Where announcements go. Its URL is a secret, so no message ever shows it.
pub struct Webhook {
    url: Url,
    http: Client,
    /// The dashboard's address, without which an announcement has no link.
    public_url: Option<String>,
}

impl Webhook {
    pub fn new(url: &str, public_url: Option<String>) -> Result<Self> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| url.scheme().starts_with("http"))
            .context("--webhook must be a URL like https://hooks.example.com/…")?;
        let http = perftrail_http::build_client(Client::builder().timeout(TIMEOUT), url.as_str())?;
        Ok(Self { url, http, public_url })
    }

    /// Stops at the first failure, so that announcements keep their order.
    pub(super) fn announce_pending(&self, service: &Service) -> Result<()> {
        // Another process may have saved a run, and been stopped before it looked for changes.
        for project in service.projects.list()? {
            service.inbox_updater.update(&project, UpdateScope::Benchmarks)?;
        }
        for (project, change) in service.deliveries.unannounced_changes()? {
            self.announce(&project, &change)?;
            service.deliveries.mark_delivered(DeliveryTarget::Webhook, change.id)?;
        }
        Ok(())
    }

    fn announce(&self, project: &Project, change: &Change) -> Result<()> {
        let mut text = escaped_for_slack(&excerpt(&sentence(change), MAX_MESSAGE_CHARS));
        if let Some(base) = &self.public_url {
            text += &format!("\n{}", change_url(base, project.id, change.id));
        }
        let body = json!({"text": text, "project": project.name, "change_id": change.id});
        let request = self.http.post(self.url.clone()).header(header::CONTENT_TYPE, "application/json");
        let response = request.body(body.to_string()).send().map_err(|error| {
            anyhow!("the webhook cannot be reached: {}", with_causes(&error.without_url()))
        })?;
        if !response.status().is_success() {
            bail!("the webhook answered {} for change {}", response.status(), change.id);
        }
        Ok(())
    }
}

/// Like `Regression 7 in 1a2b..3c4d (shop, main): Checksum-8 sec/op +38.0%, caused by hash @catalog`.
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
    for owner in &change.owners {
        text += &format!(" {owner}");
    }
    text
}

/// Slack reads `<…>` as links and mentions, and wants these three escaped.
fn escaped_for_slack(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
