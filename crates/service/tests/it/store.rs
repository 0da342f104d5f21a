//! A data folder whose clock the test sets.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use jiff::Timestamp;
use perftrail_model::{ProfileOverrides, Receipt, Upload, UploadKind};
use perftrail_service::{
    Clock, Rebuilt, Retention, Service, ServiceError, Storage, Verified, clickhouse, rebuild_with_clock,
    verify_with_clock,
};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub const DAY: i64 = 86_400;
/// Noon of some day in the future, so that ClickHouse, on the real clock, expires nothing.
pub const START: i64 = 40_000 * DAY + DAY / 2;
pub const RETENTION_DAYS: u16 = 10;

pub struct Store {
    pub folder: TempDir,
    pub runtime: Runtime,
    second: Arc<AtomicI64>,
    pub clickhouse: Option<clickhouse::Settings>,
}

impl Store {
    pub fn new() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            runtime: Runtime::new().unwrap(),
            second: Arc::new(START.into()),
            clickhouse: None,
        }
    }

    fn storage(&self) -> Storage {
        Storage { clickhouse: self.clickhouse.clone(), ..Storage::embedded(self.folder.path()) }
    }

    fn clock(&self) -> Clock {
        let second = self.second.clone();
        Clock::new(move || Timestamp::from_second(second.load(Ordering::Relaxed)).unwrap())
    }

    pub fn try_open(&self) -> Result<Service, ServiceError> {
        Service::open_with_clock(self.storage(), self.runtime.handle().clone(), self.clock())
    }

    pub fn open(&self) -> Service {
        self.try_open().unwrap()
    }

    pub fn rebuild(&self, skips_damage: bool) -> Result<Rebuilt, ServiceError> {
        rebuild_with_clock(&self.storage(), self.runtime.handle().clone(), skips_damage, self.clock())
    }

    pub fn verify(&self) -> Result<Verified, ServiceError> {
        verify_with_clock(&self.storage(), self.runtime.handle().clone(), self.clock())
    }

    /// Seconds since 1970.
    pub fn now(&self) -> i64 {
        self.second.load(Ordering::Relaxed)
    }

    pub fn wait(&self, seconds: i64) {
        self.second.fetch_add(seconds, Ordering::Relaxed);
    }

    pub fn segments(&self) -> Vec<PathBuf> {
        let children = |folder: PathBuf| {
            std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
        };
        children(self.folder.path().join("archive/profiles")).flat_map(children).flat_map(children).collect()
    }
}

/// Adds a profile whose one function has `count` samples.
pub fn try_add(
    service: &Service,
    project: &str,
    count: i64,
    at: Option<i64>,
) -> Result<Receipt, ServiceError> {
    let at = at.map(|second| Timestamp::from_second(second).unwrap());
    let overrides = ProfileOverrides { at, ..ProfileOverrides::default() };
    let upload = Upload { kind: UploadKind::File, body: format!("work {count}").into(), overrides };
    service.ingest.upload(project, vec![upload], Retention { requested: None, default: RETENTION_DAYS })
}
