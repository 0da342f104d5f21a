//! The server's deliveries: new regressions to a webhook, and saved comparisons to InfluxDB.
//!
//! Both targets come from the server's own settings. What is pending is read from the store each
//! time, so deliveries resume after an outage or a restart.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use perftrail_influx::Points;
use perftrail_service::history::Change;
use perftrail_service::readable::{commit_range, headline};
use perftrail_service::{Service, ServiceError, Target};
use perftrail_text::{excerpt, with_causes};
use reqwest::Url;
use serde_json::json;

use crate::args::non_empty;

use crate::publish::InfluxArgs;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct CourierArgs {
    /// Send each new regression here, as Slack's incoming webhooks take it
    #[arg(long, env = "PERFTRAIL_WEBHOOK", value_name = "URL", hide_env_values = true)]
    webhook: Option<String>,
    #[command(flatten)]
    influx: InfluxArgs,
}

impl CourierArgs {
    /// Starts a thread for each target that is set.
    pub fn start(&self, service: &Arc<Service>, public_url: Option<String>) -> Result<()> {
        if service.is_profiles_only()
            && (non_empty(&self.webhook).is_some() || self.influx.publisher()?.is_some())
        {
            bail!(
                "a server with --profiles-only delivers nothing; give --webhook and --influx-host to the full server"
            );
        }
        if let Some(webhook) = non_empty(&self.webhook) {
            // The URL is a secret, so it is never shown.
            let url = Url::parse(webhook)
                .ok()
                .filter(|url| url.scheme().starts_with("http"))
                .context("--webhook must be a URL like https://hooks.example.com/…")?;
            let http = perftrail_http::build_client(
                reqwest::blocking::Client::builder().timeout(Duration::from_secs(15)),
                url.as_str(),
            )?;
            keep_delivering(service.clone(), move |service| {
                announce(service, &http, &url, public_url.as_deref())
            });
        }
        if let Some(publisher) = self.influx.publisher()? {
            keep_delivering(service.clone(), move |service| publish(service, &publisher.client));
        }
        Ok(())
    }
}

fn keep_delivering(service: Arc<Service>, deliver: impl Fn(&Service) -> Result<()> + Send + 'static) {
    std::thread::spawn(move || {
        let mut pause = FIRST_PAUSE;
        loop {
            let outcome =
                deliver(&service).inspect_err(|error| tracing::warn!("{error:#}; it will be tried again"));
            pause = if outcome.is_ok() { FIRST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
            std::thread::sleep(pause);
        }
    });
}

fn announce(
    service: &Service,
    http: &reqwest::blocking::Client,
    url: &Url,
    public_url: Option<&str>,
) -> Result<()> {
    for (project, change) in service.unannounced_changes()? {
        let link = public_url.map(|base| perftrail_web::change_url(base, project.id, change.id));
        let body = json!({"text": message(&change, link.as_deref()), "project": project.name, "change_id": change.id});
        let request =
            http.post(url.clone()).header("Content-Type", "application/json").body(body.to_string());
        let status = request
            .send()
            .map_err(|error| anyhow!("the webhook cannot be reached: {}", with_causes(&error.without_url())))?
            .status();
        if !status.is_success() {
            bail!("the webhook answered {status} for change {}", change.id);
        }
        service.mark_delivered(Target::Webhook, change.id)?;
    }
    Ok(())
}

/// Slack reads `<…>` as links and mentions, and wants these three escaped.
fn message(change: &Change, link: Option<&str>) -> String {
    let place = [&change.repository, &change.branch, &change.machine_type]
        .into_iter()
        .flatten()
        .cloned()
        .collect::<Vec<_>>()
        .join(", ");
    let owners = change.owners.iter().map(|owner| format!(" {owner}")).collect::<String>();
    let cause = change
        .cause
        .as_ref()
        .filter(|_| change.production.is_none())
        .map_or(String::new(), |cause| format!(", caused by {}", cause.function.name));
    let text = format!(
        "Regression {} in {}{}: {}{cause}{owners}",
        change.id,
        commit_range(change),
        if place.is_empty() { place } else { format!(" ({place})") },
        headline(change)
    );
    excerpt(&text, 2000).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
        + &link.map_or(String::new(), |link| format!("\n{link}"))
}

/// A run that is refused stays pending, but does not hold back later ones.
fn publish(service: &Service, client: &perftrail_influx::Client) -> Result<()> {
    let mut outcome = Ok(());
    for (project, id) in service.unpublished_runs()? {
        let publication = match service.publication(&project, id) {
            Err(error @ ServiceError::Conflict(_)) => {
                outcome = Err(error.into());
                continue;
            }
            other => other?,
        };
        let mut points = Points::default();
        points.add(&publication.comparison, publication.time);
        match client.write(&points.lines, drop) {
            Ok(()) => {
                points.warnings().iter().for_each(|warning| tracing::warn!(run = id, "{warning}"));
                service.mark_delivered(Target::Influx, id)?;
            }
            Err(error) if error.dropped > 0 => outcome = Err(anyhow!("run {id}: {error}")),
            Err(error) => bail!("run {id}: {error}"),
        }
    }
    outcome
}
