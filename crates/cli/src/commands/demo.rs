//! `perftrail demo`: the dashboard on a generated project.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use perftrail_server::{DEFAULT_UPKEEP_INTERVAL, start_upkeep};
use perftrail_service::{Service, Storage};
use perftrail_web::Settings;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::exit::Exit;
use crate::listen::ListenArgs;
use crate::output;

const NOTICE: &str =
    "This is a demo. Its benchmarks, commits and profiles are all generated, and go when it stops.";

/// The arguments of `perftrail demo`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    listen: ListenArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    if !args.listen.address.ip().is_loopback() {
        bail!(
            "the demo has no tokens, so it listens only on 127.0.0.1; \
             forward that port to reach it from elsewhere"
        );
    }
    output::show_service_warnings();
    let folder = TempDir::with_prefix("perftrail-demo-").context("cannot create a temporary folder")?;
    let runtime = Runtime::new()?;
    let service = Service::open(Storage::embedded(folder.path()), runtime.handle().clone())?;
    perftrail_demo::load(&service)?;
    output::status(format_args!("{NOTICE} Open this address; Ctrl-C stops it."));
    let (service, settings) = (Arc::new(service), Settings { notice: Some(NOTICE), ..Settings::default() });
    start_upkeep(&service, &settings.health, DEFAULT_UPKEEP_INTERVAL);
    args.listen.serve(runtime, service, settings)?;
    Ok(Exit::Done)
}
