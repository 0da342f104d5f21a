//! `perftrail demo`: the dashboard on a generated project.

mod profiles;
mod runs;
mod shop;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use perftrail_service::{Service, Storage};
use perftrail_web::Settings;
use tokio::runtime::Runtime;

use crate::client::Client;
use crate::server::ListenArgs;
use crate::{Exit, output};

const NOTICE: &str =
    "This is a demo. Its benchmarks, commits and profiles are all generated, and go when it stops.";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    listen: ListenArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    if !args.listen.address.ip().is_loopback() {
        bail!(
            "the demo has no tokens, so it listens only on 127.0.0.1; forward that port to reach it from elsewhere"
        );
    }
    output::show_service_warnings();
    let folder =
        tempfile::TempDir::with_prefix("perftrail-demo-").context("cannot create a temporary folder")?;
    let runtime = Runtime::new()?;
    let service = Arc::new(Service::open(Storage::embedded(folder.path()), runtime.handle().clone())?);
    let (client, now) = (Client::of_service(service.clone())?, Timestamp::now());
    let (runs, profiles) = rayon::join(|| runs::load(&client, now), || profiles::load(&client, now));
    runs.and(profiles)?;
    runs::triage(&client)?;
    output::status(format_args!("{NOTICE} Open this address; Ctrl-C stops it."));
    args.listen
        .serve(runtime, service, Settings { notice: Some(NOTICE), ..Settings::default() })
        .map(|()| Exit::Done)
}
