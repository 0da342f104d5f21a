//! Keeps a large body on disk while it arrives and waits, so that a slow or queued sender holds no memory.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use axum::body::Bytes;
use axum::http::StatusCode;
use perftrail_service::memory::{Party, Reservation, Work};

use crate::app::App;
use crate::blocking;
use crate::problem::Problem;

const IN_MEMORY_BYTES: usize = 1 << 20;

/// The bytes of a body so far.
pub struct Spool {
    app: App,
    pub reservation: Reservation,
    in_memory: Vec<u8>,
    /// A file without a name, which goes with the process, and its share of the disk.
    on_disk: Option<(File, Reservation)>,
    pub len: usize,
}

impl Spool {
    pub fn new(app: &App) -> Self {
        let unknown = || app.service.memory.open(Party { work: Work::Upload, project: None });
        let reservation = blocking::reservation().unwrap_or_else(unknown);
        Self { app: app.clone(), reservation, in_memory: Vec::new(), on_disk: None, len: 0 }
    }

    pub fn push(&mut self, chunk: &[u8]) -> Result<(), Problem> {
        self.len += chunk.len();
        let stays_in_memory = self.len <= IN_MEMORY_BYTES || self.app.settings.in_process;
        if self.on_disk.is_none() && stays_in_memory && self.reservation.try_grow(chunk.len()) {
            self.in_memory.extend_from_slice(chunk);
            return Ok(());
        }
        let (file, on_disk) = match &mut self.on_disk {
            Some(on_disk) => on_disk,
            none => {
                let file = tempfile::tempfile_in(&self.app.service.folder).map_err(disk_failure)?;
                none.insert((file, self.app.spool.open(self.reservation.party().clone())))
            }
        };
        let earlier = std::mem::take(&mut self.in_memory);
        if !on_disk.try_grow(earlier.len() + chunk.len()) {
            return Err(Problem::busy());
        }
        self.reservation.shrink(earlier.len());
        // It only reaches the page cache, which takes less time than handing it to another thread.
        file.write_all(&earlier).and_then(|()| file.write_all(chunk)).map_err(disk_failure)
    }

    /// The body, unless it is on disk.
    pub fn in_memory(&self) -> Option<&[u8]> {
        self.on_disk.is_none().then_some(&self.in_memory)
    }

    /// It blocks if the body is on disk, and then asks `reserve` for its memory first.
    pub fn into_bytes(self, reserve: impl FnOnce(usize) -> bool) -> Result<Bytes, Problem> {
        let Some((file, _)) = &self.on_disk else { return Ok(self.in_memory.into()) };
        if !reserve(self.len) {
            return Err(Problem::busy());
        }
        let mut bytes = vec![0; self.len];
        file.read_exact_at(&mut bytes, 0).map_err(disk_failure)?;
        Ok(bytes.into())
    }
}

fn disk_failure(error: io::Error) -> Problem {
    let detail = format!("the server cannot keep the body in its data folder: {error}; check its free space");
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
}
