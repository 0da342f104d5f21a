//! Accepts connections until the process is told to stop.

use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use perftrail_service::Service;
use perftrail_web::Settings;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::signals::stop_signal;

/// It also ends idle connections, so it outlasts the 60 s for which proxies keep theirs.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
/// With the next, this is less than the 30 s after which Kubernetes kills. What is cut off then was never
/// acknowledged.
const STOP_TIMEOUT: Duration = Duration::from_secs(20);
const THREADS_TIMEOUT: Duration = Duration::from_secs(5);

/// A bound socket that does not answer yet. Its address can be shown, and a signal already stops it cleanly.
pub struct Listener {
    /// Like `http://127.0.0.1:7878`, with the port that was picked if 0 was asked for.
    pub url: String,
    socket: TcpListener,
    stop: Pin<Box<dyn Future<Output = ()>>>,
    runtime: Runtime,
}

impl Listener {
    pub fn bind(address: SocketAddr, runtime: Runtime) -> Result<Self> {
        let stop = Box::pin(runtime.block_on(async { stop_signal() })?);
        let socket = runtime
            .block_on(TcpListener::bind(address))
            .with_context(|| format!("cannot listen on {address}; choose another address with --listen"))?;
        Ok(Self { url: format!("http://{}", socket.local_addr()?), socket, stop, runtime })
    }

    /// Returns after a signal, once the requests under way are answered.
    pub fn serve(self, service: Arc<Service>, settings: Settings) {
        crate::allocator::return_freed_memory();
        tracing::info!(url = self.url, "listening");
        self.runtime.block_on(accept_until(
            self.stop,
            self.socket,
            perftrail_web::router(service.clone(), settings),
        ));
        if let Err(error) = service.profiles.write_manifests() {
            tracing::warn!("the latest segments are in no manifest yet: {error}");
        }
        self.runtime.shutdown_timeout(THREADS_TIMEOUT);
    }
}

/// Whether callers will need tokens. A store that has none is refused any address beyond loopback.
pub fn needs_tokens_at(address: SocketAddr, service: &Service) -> Result<bool> {
    let needs_tokens = service.tokens.are_required()?;
    if !needs_tokens && !address.ip().is_loopback() {
        bail!(
            "without a token, anyone could use a server on {address}; \
             run `perftrail token create --scope admin` first, or listen on 127.0.0.1"
        );
    }
    Ok(needs_tokens)
}

/// This is not `axum::serve`, which waits for a request's head for ever.
async fn accept_until(stop: impl Future<Output = ()>, mut socket: TcpListener, router: Router) {
    let mut stop = pin!(stop);
    let connections = GracefulShutdown::new();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    loop {
        // axum's `accept` waits out errors such as too many open files.
        let (stream, _) = tokio::select! {
            accepted = axum::serve::Listener::accept(&mut socket) => accepted,
            () = &mut stop => break,
        };
        // This fails only on a connection that is already closed.
        stream.set_nodelay(true).ok();
        let connection =
            http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        tokio::spawn(connections.watch(connection));
    }
    drop(socket);
    tracing::info!("stopping once the requests under way are answered");
    if tokio::time::timeout(STOP_TIMEOUT, connections.shutdown()).await.is_err() {
        tracing::warn!("cut off requests that were still under way");
    }
}
