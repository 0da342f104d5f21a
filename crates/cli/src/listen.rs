//! The flags that say where a server listens.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use anyhow::Result;
use perftrail_server::Listener;
use perftrail_service::Service;
use perftrail_web::Settings;
use tokio::runtime::Runtime;

use crate::args::base_url;
use crate::output;

/// The flags that `serve` and `demo` share.
#[derive(clap::Args)]
pub struct ListenArgs {
    /// Address and port; port 0 picks a free one. Beyond loopback it needs a token to exist
    #[arg(
        long = "listen",
        env = "PERFTRAIL_LISTEN",
        value_name = "ADDRESS",
        default_value = "127.0.0.1:7878",
        value_parser = address
    )]
    pub address: SocketAddr,
    /// Where users reach this server, for DSNs and links
    #[arg(long, env = "PERFTRAIL_PUBLIC_URL", value_name = "URL", value_parser = base_url)]
    pub public_url: Option<String>,
}

impl ListenArgs {
    /// Prints the URL as the first line of standard output, and serves until a signal comes.
    pub fn serve(&self, runtime: Runtime, service: Arc<Service>, settings: Settings) -> Result<()> {
        let listener = Listener::bind(self.address, runtime)?;
        output::print(|out| writeln!(out, "{}", listener.url))?;
        listener.serve(service, Settings { public_url: self.public_url.clone(), ..settings });
        Ok(())
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let first = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    first.ok_or("write an address and a port, like 127.0.0.1:7878 or 0.0.0.0:7878")
}
