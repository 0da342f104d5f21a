//! Immutable objects: logs named by their content, and numbered events.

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
use crate::place::Place;

const FORMAT: u32 = 1;
pub(crate) const ZSTD_LEVEL: i32 = 3;

/// A write that has returned is durable.
#[derive(Clone)]
pub struct Archive {
    objects: Arc<dyn ObjectStore>,
    runtime: Handle,
    /// None for a bucket.
    folder: Option<PathBuf>,
}

pub fn content_hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Archive {
    /// Creates a folder if needed, and refuses an archive of a newer format untouched.
    pub fn open(place: &Place, runtime: Handle) -> Result<Self, StoreError> {
        let folder = match place {
            Place::Folder(folder) => Some(folder.clone()),
            Place::Bucket(_) => None,
        };
        let archive = Self { objects: place.connect()?, runtime, folder };
        let marker = Path::from("format");
        match archive.get(&marker)? {
            None => drop(archive.create(&marker, format!("{FORMAT}\n").into())?),
            Some(text) => match String::from_utf8_lossy(&text).trim().parse() {
                Ok(..=FORMAT) => {}
                Ok(found) => {
                    return Err(StoreError::TooNew { what: "the archive".to_owned(), found, known: FORMAT });
                }
                Err(problem) => return Err(StoreError::damaged(marker, problem)),
            },
        }
        Ok(archive)
    }

    pub fn is_remote(&self) -> bool {
        self.folder.is_none()
    }

    /// Keeps a message that could not be taken in, for people to look at.
    pub fn set_aside(&self, document: Vec<u8>) -> Result<String, StoreError> {
        let path = Path::from(format!("set-aside/{}.json", &content_hash(&document)[..32]));
        self.create(&path, document.into()).map(|_| path.to_string())
    }

    /// Copies the objects that `target` lacks, and returns how many of how many those were.
    pub fn copy_to(&self, target: &Self) -> Result<(usize, usize), StoreError> {
        let list = |archive: &Self| {
            let sizes = archive.objects.list(None).map_ok(|object| (object.location, object.size));
            archive.runtime.block_on(sizes.try_collect::<std::collections::BTreeMap<_, _>>())
        };
        let (own, present) = (list(self)?, list(target)?);
        let (known, mut missing): (Vec<_>, Vec<_>) = own.keys().partition(|path| present.contains_key(*path));
        for path in known {
            // Events are named by number, so only their content tells two archives apart.
            if own[path] != present[path]
                || path.as_ref().starts_with("events/") && self.get(path)? != target.get(path)?
            {
                return Err(StoreError::Setting(format!(
                    "the target already has a different {path}; give an empty bucket or prefix"
                )));
            }
        }
        // An event must never be there before its logs, nor before the events that it follows.
        missing.sort_by_key(|path| path.as_ref().starts_with("events/"));
        for path in &missing {
            self.get(path)?.map_or(Ok(false), |bytes| target.create(path, bytes))?;
        }
        Ok((missing.len(), own.len()))
    }

    /// Saving a log again repairs a damaged copy.
    pub fn put_log(&self, sha256: &str, raw: &[u8]) -> Result<(), StoreError> {
        match self.log(sha256) {
            Err(StoreError::Damaged { .. }) => {
                let compressed = zstd::bulk::compress(raw, ZSTD_LEVEL)?;
                self.runtime.block_on(self.objects.put(&log_path(sha256), compressed.into()))?;
                Ok(())
            }
            sound_or_unreachable => sound_or_unreachable.map(drop),
        }
    }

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
        // Every request asks for the next event, and the store would hand that to another thread.
        if self
            .folder
            .as_ref()
            .is_some_and(|folder| matches!(folder.join(path.as_ref()).try_exists(), Ok(false)))
        {
            return Ok(None);
        }
        self.get(&path)?
            .map(|json| serde_json::from_slice(&json).map_err(|problem| StoreError::damaged(path, problem)))
            .transpose()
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

    pub(crate) fn create(&self, path: &Path, bytes: Bytes) -> Result<bool, StoreError> {
        match self.runtime.block_on(self.objects.put_opts(path, bytes.clone().into(), PutMode::Create.into()))
        {
            // The client repeats a request whose answer was lost, and then finds its own object.
            Err(object_store::Error::AlreadyExists { .. }) => {
                Ok(self.is_remote() && self.get(path)? == Some(bytes))
            }
            other => Ok(other.map(|_| true)?),
        }
    }
}

fn log_path(sha256: &str) -> Path {
    Path::from(format!("logs/{sha256}.zst"))
}

fn event_path(number: u64) -> Path {
    Path::from(format!("events/{number:012}.json"))
}
