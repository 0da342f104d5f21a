//! The services that a server takes profiles of by itself, and how that is going.

use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;
use strum::Display;

/// A service that is scraped.
#[derive(Debug, Clone)]
pub struct Target {
    /// It has no user or password.
    pub url: String,
    pub project_id: u64,
    pub service: String,
    pub environment: Option<String>,
    pub interval_seconds: u64,
    pub state: TargetState,
    /// When the last round of requests ended, and the last one in which all succeeded.
    pub last_scrape: Option<Timestamp>,
    pub last_success: Option<Timestamp>,
    /// What went wrong in the last round.
    pub error: Option<String>,
}

/// How a target's last round went.
#[derive(Debug, Clone, Copy, PartialEq, Display)]
#[strum(serialize_all = "snake_case")]
pub enum TargetState {
    /// The first has not ended yet.
    Pending,
    Up,
    /// Some of its profiles were stored, and others failed.
    Partial,
    Down,
}

/// All of a server's targets. The scrapers write here and the routes read, and a clone is the same list.
#[derive(Debug, Clone, Default)]
pub struct Targets(Arc<Mutex<Vec<Target>>>);

impl Targets {
    pub fn new(targets: Vec<Target>) -> Self {
        Self(Arc::new(Mutex::new(targets)))
    }

    pub fn all(&self) -> Vec<Target> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn of_project(&self, project_id: u64) -> Vec<Target> {
        self.all().into_iter().filter(|target| target.project_id == project_id).collect()
    }

    pub fn update(&self, position: usize, change: impl FnOnce(&mut Target)) {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)[position]);
    }
}
