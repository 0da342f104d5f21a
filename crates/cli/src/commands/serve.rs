//! `perftrail serve`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use perftrail_server::{
    Webhook, connect_to_index, needs_tokens_at, read_targets, start_deliveries, start_scraping, start_upkeep,
};
use perftrail_service::{DataFolder, Service};
use perftrail_text::parse_duration;
use perftrail_web::{DEFAULT_REQUEST_MEMORY_MIB, DEFAULT_RETENTION_DAYS, Health, Settings};
use tokio::runtime::Runtime;

use crate::args::{InAppArgs, RetentionArgs, non_empty};
use crate::exit::Exit;
use crate::listen::ListenArgs;
use crate::output;
use crate::publish::InfluxArgs;
use crate::sign_in::SignInArgs;
use crate::storage::DataArgs;

/// The arguments of `perftrail serve`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    listen: ListenArgs,
    /// Let anyone read without a token
    #[arg(long, env = "PERFTRAIL_PUBLIC_READ", value_parser = clap::builder::FalseyValueParser::new())]
    public_read: bool,
    /// Serve no benchmarks, so that several such servers can share one --archive and --clickhouse
    #[arg(long, env = "PERFTRAIL_PROFILES_ONLY", value_parser = clap::builder::FalseyValueParser::new())]
    profiles_only: bool,
    #[command(flatten)]
    retention: RetentionArgs,
    #[command(flatten)]
    in_app: InAppArgs,
    #[command(flatten)]
    data: DataArgs,
    /// Take profiles of a Go service at this address, or of the targets in this TOML file; repeatable
    #[arg(long, env = "PERFTRAIL_SCRAPE", value_name = "URL_OR_FILE", hide_env_values = true)]
    scrape: Vec<String>,
    /// The time between two scrapes of a target that has no `interval` of its own
    #[arg(long, env = "PERFTRAIL_SCRAPE_INTERVAL", value_name = "DURATION", default_value = "60s", value_parser = parse_duration)]
    scrape_interval: Duration,
    /// The memory that the requests under way share
    #[arg(long, env = "PERFTRAIL_REQUEST_MEMORY", value_name = "MIB", default_value_t = DEFAULT_REQUEST_MEMORY_MIB,
          value_parser = clap::value_parser!(u32).range(64..))]
    request_memory: u32,
    /// The time between two checks of the archive and the index, and between two runs of retention
    #[arg(long, env = "PERFTRAIL_UPKEEP_INTERVAL", value_name = "DURATION", default_value = "60s", value_parser = parse_duration)]
    upkeep_interval: Duration,
    /// Send each new regression here, as Slack's incoming webhooks take it
    #[arg(long, env = "PERFTRAIL_WEBHOOK", value_name = "URL", hide_env_values = true)]
    webhook: Option<String>,
    #[command(flatten)]
    influx: InfluxArgs,
    #[command(flatten)]
    sign_in: SignInArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    output::start_log();
    let scraped: Vec<_> = args.scrape.iter().filter(|argument| !argument.is_empty()).cloned().collect();
    let targets = read_targets(&scraped, args.scrape_interval)?;
    let mut folder = DataFolder::locate(&args.data.to_options())?;
    folder.storage.profiles_only = args.profiles_only;
    let runtime = Runtime::new()?;
    let service = Arc::new(folder.open(runtime.handle().clone())?);
    let sign_in = args.sign_in.to_sign_in(args.listen.public_url.as_deref(), &service)?;
    let needs_tokens = needs_tokens_at(args.listen.address, &service)?;
    if !needs_tokens {
        tracing::warn!(
            "this server is open: whoever reaches it, also through a proxy, can read and change everything; \
             `perftrail token create --scope admin` turns authentication on"
        );
    }
    connect_to_index(&service)?;
    service.memory.set_capacity((args.request_memory as usize) << 20);

    let mut settings = Settings {
        public_read: args.public_read,
        retention_days: args.retention.retention_days.unwrap_or(DEFAULT_RETENTION_DAYS),
        in_app: args.in_app.prefixes(),
        sign_in: sign_in.map(Arc::new),
        ..Settings::default()
    };
    deliver(args, &service, &settings.health)?;
    start_upkeep(&service, &settings.health, args.upkeep_interval);
    settings.targets = start_scraping(&service, targets, &settings)?;
    tracing::info!(data = %folder.storage.folder.display(), authentication = needs_tokens, "opened");
    args.listen.serve(runtime, service, settings)?;
    Ok(Exit::Done)
}

fn deliver(args: &Args, service: &Arc<Service>, health: &Health) -> Result<()> {
    let webhook_url = non_empty(&args.webhook);
    let influx = args.influx.publisher()?.map(|publisher| publisher.client);
    if args.profiles_only && (webhook_url.is_some() || influx.is_some()) {
        bail!(
            "a server with --profiles-only delivers nothing; \
             give --webhook and --influx-host to the full server"
        );
    }
    let webhook = webhook_url.map(|url| Webhook::new(url, args.listen.public_url.clone())).transpose()?;
    start_deliveries(service, health, webhook, influx);
    Ok(())
}
