//! `perftrail serve`.

use std::io::IsTerminal;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::serve::ListenerExt;
use perftrail_service::{Identity, Service};
use perftrail_web::{DEFAULT_RETENTION_DAYS, Settings};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::args::{DataArgs, InAppArgs, RetentionArgs, base_url};
use crate::client::create_data_folder;
use crate::courier::CourierArgs;
use crate::{Exit, output};

const UPKEEP_INTERVAL: Duration = Duration::from_secs(60);
/// Less than the 30 s after which Kubernetes kills. What is cut off then was never acknowledged.
const STOP_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Args {
    /// Address and port; port 0 picks a free one. Beyond loopback it needs a token to exist
    #[arg(long, env = "PERFTRAIL_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:7878", value_parser = address)]
    listen: SocketAddr,
    /// Where users reach this server, for DSNs and links
    #[arg(long, env = "PERFTRAIL_PUBLIC_URL", value_name = "URL", value_parser = base_url)]
    public_url: Option<String>,
    /// Let anyone read without a token
    #[arg(long, env = "PERFTRAIL_PUBLIC_READ", value_parser = clap::builder::FalseyValueParser::new())]
    public_read: bool,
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
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false);
    if std::io::stderr().is_terminal() {
        log.init()
    } else {
        log.json().flatten_event(true).init()
    }

    let folder = args.data.folder()?;
    create_data_folder(&folder)?;
    let runtime = Runtime::new()?;
    let service = Arc::new(Service::open(&folder, runtime.handle().clone())?);
    let is_open = matches!(service.identify(None)?, Identity::Unneeded);
    if is_open && !args.listen.ip().is_loopback() {
        bail!(
            "without a token, anyone could use a server on {}; run `perftrail token create --scope admin` first, or listen on 127.0.0.1",
            args.listen
        );
    }
    service.profiles()?;
    args.courier.start(&service, args.public_url.clone())?;

    let retention_days = args.retention.retention_days.unwrap_or(DEFAULT_RETENTION_DAYS);
    let settings = Settings {
        in_process: false,
        public_url: args.public_url.clone(),
        public_read: args.public_read,
        retention_days,
        in_app: args.in_app.prefixes(),
    };
    runtime.block_on(async {
        let stop = stop_signal()?;
        let listener = TcpListener::bind(args.listen).await.with_context(|| {
            format!("cannot listen on {}; choose another address with --listen", args.listen)
        })?;
        let url = format!("http://{}", listener.local_addr()?);
        output::print(|out| writeln!(out, "{url}"))?;
        tracing::info!(url, data = %folder.display(), authentication = !is_open, "listening");
        tokio::spawn(upkeep(service.clone()));
        serve_until(listener, perftrail_web::router(service, settings), stop).await
    })?;
    runtime.shutdown_timeout(Duration::from_secs(5));
    Ok(Exit::Done)
}

async fn serve_until(
    listener: TcpListener,
    router: axum::Router,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let (stopping, stopped) = oneshot::channel();
    // This fails only on a connection that is already closed.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let server = tokio::spawn(
        axum::serve(listener, router)
            .with_graceful_shutdown(async { stopped.await.unwrap_or(()) })
            .into_future(),
    );
    stop.await;
    tracing::info!("stopping once the requests under way are answered");
    let _ = stopping.send(());
    match tokio::time::timeout(STOP_TIMEOUT, server).await {
        Ok(finished) => finished??,
        Err(_) => tracing::warn!("cut off requests that were still under way"),
    }
    Ok(())
}

fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

async fn upkeep(service: Arc<Service>) {
    loop {
        tokio::time::sleep(UPKEEP_INTERVAL).await;
        let service = service.clone();
        let run = move || match service.profiles().and_then(|profiles| profiles.upkeep()) {
            Ok(damage) => damage.iter().for_each(|damage| tracing::warn!("{damage}")),
            Err(error) => {
                tracing::error!("retention and catching up failed, and will be tried again: {error}")
            }
        };
        tokio::task::spawn_blocking(run).await.unwrap_or_else(|error| tracing::error!("{error}"));
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_socket_addrs()
        .ok()
        .and_then(|mut addresses| addresses.next())
        .ok_or("write an address and a port, like 127.0.0.1:7878 or 0.0.0.0:7878")
}
