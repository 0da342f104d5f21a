//! Checksums for the archive's JSON objects.
//!
//! A sealed object ends with the key `checksum`: the SHA-256 of its name and of all bytes before that key. So
//! an object that is stored under another's name is noticed too.

use object_store::path::Path;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::Archive;
use crate::error::StoreError;

const ENDING_BYTES: usize = r#","checksum":""}"#.len() + 64;
pub const BAD_CHECKSUM: &str = "its checksum does not match";

/// `value` must be written as an object with at least one key.
pub fn seal(path: &Path, value: &impl Serialize) -> Result<Vec<u8>, StoreError> {
    let mut json = serde_json::to_vec(value)?;
    json.pop();
    json.extend(ending(path, &json).into_bytes());
    Ok(json)
}

pub fn is_sealed(path: &Path, json: &[u8]) -> bool {
    let (content, found) = json.split_at(json.len().saturating_sub(ENDING_BYTES));
    found == ending(path, content).as_bytes()
}

fn ending(path: &Path, content: &[u8]) -> String {
    let checksum = hex::encode(Sha256::new().chain_update(path.as_ref()).chain_update(content).finalize());
    format!(r#","checksum":"{checksum}"}}"#)
}

impl Archive {
    pub(super) fn put_sealed(&self, path: &Path, value: &impl Serialize) -> Result<(), StoreError> {
        self.put(path, seal(path, value)?.into())
    }

    pub(super) fn get_sealed<T: DeserializeOwned>(&self, path: &Path) -> Result<Option<T>, StoreError> {
        let Some(json) = self.get(path)? else { return Ok(None) };
        if !is_sealed(path, &json) {
            return Err(StoreError::damaged(path, BAD_CHECKSUM));
        }
        serde_json::from_slice(&json).map(Some).map_err(|problem| StoreError::damaged(path, problem))
    }
}
