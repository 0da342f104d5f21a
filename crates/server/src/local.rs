//! A server without a socket, for a command that works on a data folder.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Extension;
use perftrail_api::Client;
use perftrail_service::{DataFolder, Service, Storage};
use perftrail_web::{Settings, router};
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// What a command does where there is no store yet.
#[derive(Clone, Copy, PartialEq)]
pub enum OpenMode {
    /// It finds nothing, and leaves nothing behind.
    Existing,
    Create,
}

/// Opens the folder, and returns a client whose requests go straight to its routes.
pub fn local_client(
    folder: &DataFolder,
    mode: OpenMode,
    project: &str,
    public_url: Option<String>,
) -> Result<Client> {
    let runtime = Runtime::new()?;
    let settings = Settings {
        in_process: true,
        local_user: std::env::var("USER").ok(),
        public_url,
        ..Settings::default()
    };
    let routes = if mode == OpenMode::Create || folder.may_have_data() {
        router(Arc::new(folder.open(runtime.handle().clone())?), settings)
    } else {
        // An empty store gives the right answers. The layer keeps its folder for as long as the routes exist.
        let empty = TempDir::new().context("cannot create a temporary folder")?;
        let service = Service::open(Storage::embedded(empty.path()), runtime.handle().clone())?;
        router(Arc::new(service), settings).layer(Extension(Arc::new(empty)))
    };
    Ok(Client::in_process(routes, runtime, folder.storage.folder.display().to_string(), project))
}
