//! The archive's objects: logs named by their content, and numbered events. `segments` adds profiles.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use sha2::{Digest, Sha256};
use tokio::runtime::Handle;

use crate::error::StoreError;
use crate::event::Event;
use crate::location::ArchiveLocation;

/// The version in the object `format`. An archive with a higher one is refused.
const FORMAT: u32 = 1;
pub(crate) const ZSTD_LEVEL: i32 = 3;

/// A folder or bucket of objects that never change. It is the truth, from which every index can be remade.
///
/// A write that has returned is durable.
#[derive(Clone)]
pub struct Archive {
    objects: Arc<dyn ObjectStore>,
    runtime: Handle,
    /// None for a bucket.
    folder: Option<PathBuf>,
}

/// The outcome of copying an archive, in objects.
pub struct CopyCount {
    /// How many the target lacked.
    pub copied: usize,
    pub total: usize,
}

/// The SHA-256 of `bytes` in hexadecimal.
pub fn content_hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Archive {
    /// Creates a folder if needed, and refuses an archive of a newer format untouched.
    pub fn open(location: &ArchiveLocation, runtime: Handle) -> Result<Self, StoreError> {
        let folder = match location {
            ArchiveLocation::Folder(folder) => Some(folder.clone()),
            ArchiveLocation::Bucket(_) => None,
        };
        let archive = Self { objects: location.connect()?, runtime, folder };
        let marker = Path::from("format");
        let Some(text) = archive.get(&marker)? else {
            archive.create(&marker, format!("{FORMAT}\n").into())?;
            return Ok(archive);
        };
        let found = String::from_utf8_lossy(&text)
            .trim()
            .parse()
            .map_err(|problem| StoreError::damaged(marker, problem))?;
        if found > FORMAT {
            return Err(StoreError::TooNew { what: "the archive".to_owned(), found, known: FORMAT });
        }
        Ok(archive)
    }

    pub fn is_remote(&self) -> bool {
        self.folder.is_none()
    }

    /// Keeps a message that could not be taken in, for people to look at. Returns the object's name.
    pub fn set_aside(&self, document: Vec<u8>) -> Result<String, StoreError> {
        let path = Path::from(format!("set-aside/{}.json", &content_hash(&document)[..32]));
        self.create(&path, document.into())?;
        Ok(path.to_string())
    }

    /// Copies the objects that `target` lacks. It refuses a target that holds another archive.
    pub fn copy_to(&self, target: &Self) -> Result<CopyCount, StoreError> {
        let source_sizes = self.object_sizes()?;
        let target_sizes = target.object_sizes()?;
        let mut missing = Vec::new();
        for (path, size) in &source_sizes {
            let Some(target_size) = target_sizes.get(path) else {
                missing.push(path);
                continue;
            };
            // Events are named by number, so only their content tells two archives apart.
            if size != target_size || is_event(path) && self.get(path)? != target.get(path)? {
                return Err(StoreError::Setting(format!(
                    "the target already has a different {path}; give an empty bucket or prefix"
                )));
            }
        }
        // An event must never be there before its logs, nor before the events that it follows.
        missing.sort_by_key(|path| is_event(path));
        for path in &missing {
            // Retention may have deleted a segment since it was listed.
            if let Some(bytes) = self.get(path)? {
                target.create(path, bytes)?;
            }
        }
        Ok(CopyCount { copied: missing.len(), total: source_sizes.len() })
    }

    fn object_sizes(&self) -> Result<BTreeMap<Path, u64>, StoreError> {
        let sizes = self.objects.list(None).map_ok(|object| (object.location, object.size));
        Ok(self.runtime.block_on(sizes.try_collect())?)
    }

    /// Stores a log, or a run's profile, under its hash. Saving it again repairs a damaged copy.
    pub fn put_log(&self, sha256: &str, raw: &[u8]) -> Result<(), StoreError> {
        match self.log(sha256) {
            Ok(_) => Ok(()),
            // A log that was never stored counts as damaged too.
            Err(StoreError::Damaged { .. }) => {
                let compressed = zstd::bulk::compress(raw, ZSTD_LEVEL)?;
                self.runtime.block_on(self.objects.put(&log_path(sha256), compressed.into()))?;
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    /// Reads a log, and checks it against its hash.
    pub fn log(&self, sha256: &str) -> Result<Bytes, StoreError> {
        let path = log_path(sha256);
        let compressed = self.get(&path)?.ok_or_else(|| StoreError::damaged(&path, "it is missing"))?;
        let raw = zstd::decode_all(&*compressed).map_err(|problem| StoreError::damaged(&path, problem))?;
        if content_hash(&raw) == sha256 {
            Ok(raw.into())
        } else {
            Err(StoreError::damaged(path, "its content does not match its name"))
        }
    }

    /// Returns false when another writer took this number first.
    pub fn append_event(&self, number: u64, event: &Event) -> Result<bool, StoreError> {
        self.create(&event_path(number), serde_json::to_vec(event)?.into())
    }

    pub fn event(&self, number: u64) -> Result<Option<Event>, StoreError> {
        let path = event_path(number);
        // Every request asks for the next event, and `object_store` would hand that to another thread.
        if let Some(folder) = &self.folder
            && matches!(folder.join(path.as_ref()).try_exists(), Ok(false))
        {
            return Ok(None);
        }
        let Some(json) = self.get(&path)? else { return Ok(None) };
        serde_json::from_slice(&json).map(Some).map_err(|problem| StoreError::damaged(path, problem))
    }

    pub fn has_event(&self, number: u64) -> Result<bool, StoreError> {
        Ok(self.get(&event_path(number))?.is_some())
    }

    /// Fails if events follow a gap after `last`: appending there would reassign their ids.
    pub fn check_no_gap_after(&self, last: u64) -> Result<(), StoreError> {
        let mut later = self.objects.list_with_offset(Some(&Path::from("events")), &event_path(last));
        if self.runtime.block_on(later.try_next())?.is_some() && !self.has_event(last + 1)? {
            return Err(StoreError::damaged(event_path(last + 1), "it is missing, yet later events exist"));
        }
        Ok(())
    }

    pub(crate) fn get(&self, path: &Path) -> Result<Option<Bytes>, StoreError> {
        match self.runtime.block_on(async { self.objects.get(path).await?.bytes().await }) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            other => Ok(Some(other?)),
        }
    }

    pub(crate) fn get_range(&self, path: &Path, range: Range<u64>) -> Result<Bytes, StoreError> {
        match self.runtime.block_on(self.objects.get_range(path, range)) {
            Err(object_store::Error::NotFound { .. }) => Err(StoreError::damaged(path, "it is missing")),
            other => Ok(other?),
        }
    }

    /// The sorted names of the objects and folders directly below `folder`.
    pub(crate) fn children(&self, folder: &Path) -> Result<Vec<String>, StoreError> {
        let listing = self.runtime.block_on(self.objects.list_with_delimiter(Some(folder)))?;
        let paths =
            listing.common_prefixes.iter().chain(listing.objects.iter().map(|object| &object.location));
        let mut names: Vec<_> = paths.filter_map(Path::filename).map(str::to_owned).collect();
        names.sort_unstable();
        Ok(names)
    }

    pub(crate) fn delete(&self, path: &Path) -> Result<(), StoreError> {
        match self.runtime.block_on(self.objects.delete(path)) {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            other => Ok(other?),
        }
    }

    /// Writes an object only if it is absent, and tells whether it was.
    pub(crate) fn create(&self, path: &Path, bytes: Bytes) -> Result<bool, StoreError> {
        match self.runtime.block_on(self.objects.put_opts(path, bytes.clone().into(), PutMode::Create.into()))
        {
            // The client repeats a request whose answer was lost, and then finds its own object.
            Err(object_store::Error::AlreadyExists { .. }) => {
                Ok(self.is_remote() && self.get(path)? == Some(bytes))
            }
            Err(error) => Err(error.into()),
            Ok(_) => Ok(true),
        }
    }
}

fn log_path(sha256: &str) -> Path {
    Path::from(format!("logs/{sha256}.zst"))
}

fn event_path(number: u64) -> Path {
    Path::from(format!("events/{number:012}.json"))
}

fn is_event(path: &Path) -> bool {
    path.as_ref().starts_with("events/")
}
