//! `perftrail serve`.

use anyhow::{Result, bail};
use perftrail_service::Identity;
use perftrail_web::{DEFAULT_RETENTION_DAYS, Settings};
use tokio::runtime::Runtime;

use crate::args::{InAppArgs, RetentionArgs};
use crate::courier::CourierArgs;
use crate::server::ListenArgs;
use crate::storage::DataArgs;
use crate::{Exit, output};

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
    #[command(flatten)]
    courier: CourierArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    output::start_log();
    let (mut chosen, runtime) = (args.data.choose()?, Runtime::new()?);
    chosen.storage.profiles_only = args.profiles_only;
    let service = chosen.open(&runtime)?;
    let is_open = matches!(service.identify(None)?, Identity::Unneeded);
    if is_open && !args.listen.address.ip().is_loopback() {
        bail!(
            "without a token, anyone could use a server on {}; run `perftrail token create --scope admin` first, or listen on 127.0.0.1",
            args.listen.address
        );
    }
    service.profiles()?;
    args.courier.start(&service, args.listen.public_url.clone())?;

    let retention_days = args.retention.retention_days.unwrap_or(DEFAULT_RETENTION_DAYS);
    let settings = Settings {
        public_read: args.public_read,
        retention_days,
        in_app: args.in_app.prefixes(),
        ..Settings::default()
    };
    tracing::info!(data = %chosen.storage.folder.display(), authentication = !is_open, "opened");
    args.listen.serve(runtime, service, settings).map(|()| Exit::Done)
}
