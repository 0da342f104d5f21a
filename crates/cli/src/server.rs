//! Listens until told to stop, and keeps the store in order meanwhile.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::Listener;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use perftrail_service::Service;
use perftrail_web::Settings;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use crate::args::base_url;
use crate::output;

/// It also ends idle connections, so it outlasts the 60 s for which proxies keep theirs.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(60);
/// Less than the 30 s after which Kubernetes kills. What is cut off then was never acknowledged.
const STOP_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct ListenArgs {
    /// Address and port; port 0 picks a free one. Beyond loopback it needs a token to exist
    #[arg(long = "listen", env = "PERFTRAIL_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:7878", value_parser = address)]
    pub address: SocketAddr,
    /// Where users reach this server, for DSNs and links
    #[arg(long, env = "PERFTRAIL_PUBLIC_URL", value_name = "URL", value_parser = base_url)]
    pub public_url: Option<String>,
}

impl ListenArgs {
    /// Prints the URL as the first line of standard output.
    pub fn serve(&self, runtime: Runtime, service: Arc<Service>, settings: Settings) -> Result<()> {
        let settings = Settings { public_url: self.public_url.clone(), ..settings };
        runtime.block_on(async {
            let stop = stop_signal()?;
            let listener = TcpListener::bind(self.address).await.with_context(|| {
                format!("cannot listen on {}; choose another address with --listen", self.address)
            })?;
            let url = format!("http://{}", listener.local_addr()?);
            output::print(|out| writeln!(out, "{url}"))?;
            tracing::info!(url, "listening");
            start_upkeep(service.clone());
            serve_until(listener, perftrail_web::router(service, settings), stop).await;
            anyhow::Ok(())
        })?;
        runtime.shutdown_timeout(Duration::from_secs(5));
        Ok(())
    }
}

/// Not `axum::serve`, which waits for a request's head for ever.
async fn serve_until(mut listener: TcpListener, router: axum::Router, stop: impl Future<Output = ()>) {
    let (connections, mut http, mut stop) =
        (GracefulShutdown::new(), hyper::server::conn::http1::Builder::new(), std::pin::pin!(stop));
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    loop {
        let (stream, _) = tokio::select! {
            accepted = Listener::accept(&mut listener) => accepted,
            () = &mut stop => break,
        };
        // This fails only on a connection that is already closed.
        stream.set_nodelay(true).ok();
        tokio::spawn(
            connections
                .watch(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()))),
        );
    }
    drop(listener);
    tracing::info!("stopping once the requests under way are answered");
    if tokio::time::timeout(STOP_TIMEOUT, connections.shutdown()).await.is_err() {
        tracing::warn!("cut off requests that were still under way");
    }
}

pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Retention, catching up, rollups and production's steps, each minute for as long as the process lives.
pub fn start_upkeep(service: Arc<Service>) {
    let once = move || {
        let profiles = service.profiles()?;
        profiles.upkeep()?.iter().for_each(|damage| tracing::warn!("{damage}"));
        profiles.roll_up()?;
        let projects = if service.is_profiles_only() { Vec::new() } else { service.projects()?.projects };
        projects.iter().try_for_each(|project| {
            service.examine_production(project, perftrail_service::explain::INTERVAL_SECONDS)
        })
    };
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(UPKEEP_INTERVAL);
            once().unwrap_or_else(|error| tracing::error!("upkeep failed, and will be tried again: {error}"));
        }
    });
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_socket_addrs()
        .ok()
        .and_then(|mut addresses| addresses.next())
        .ok_or("write an address and a port, like 127.0.0.1:7878 or 0.0.0.0:7878")
}
