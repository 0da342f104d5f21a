//! The index of profiles on ClickHouse, which several servers share.
//!
//! ClickHouse has no transactions, and a retry may reach another server. So every row has an identity
//! by which readers count it once, and rollups are computed anew from the *parts* of touched hours.
//! A query reads the rollups that are current, and the parts of all other hours.

mod binary;
mod client;
mod counts;
mod examples;
mod functions;
mod joins;
mod rollups;
mod rows;
mod schema;
mod segments;
mod sources;
mod stored;
mod write;

use std::sync::atomic::{AtomicI64, Ordering};

use perftrail_profile::Function;
use sha2::{Digest, Sha256};

use self::binary::DateTime;
use self::client::Bindings;
pub use self::client::{Client, Settings};
pub use self::schema::{MIGRATIONS, Migration, Schema};
use crate::error::StoreError;

const NANOSECONDS_PER_HOUR: i64 = 3_600_000_000_000;
const DAY_SECONDS: i64 = 86_400;
/// How many ids one query binds, since they travel in its URL.
const MAX_BOUND: usize = 500;

pub struct ClickHouseIndex {
    client: Client,
    /// ClickHouse removes expired rows when it gets round to it, so queries leave them out themselves.
    today: AtomicI64,
}

impl ClickHouseIndex {
    /// Refuses a schema that is behind or ahead.
    pub fn open(client: Client) -> Result<Self, StoreError> {
        Schema::new(&client).check()?;
        Ok(Self { client, today: AtomicI64::new(0) })
    }

    /// Binds `project` and `today`.
    fn within(&self, project_id: u64) -> Bindings {
        Bindings::default()
            .number("project", project_id)
            .number("today", expiry(self.today.load(Ordering::Relaxed)).0)
    }
}

/// A day as a `DateTime`, which ends in 2106.
fn expiry(day: i64) -> DateTime {
    DateTime(date_time(day.saturating_mul(DAY_SECONDS)))
}

fn date_time(second: i64) -> u32 {
    second.clamp(0, 49_700 * DAY_SECONDS) as u32
}

/// Stored, so it must stay as it is.
fn hash(texts: &[&str]) -> u64 {
    let digest = texts
        .iter()
        .fold(Sha256::new(), |digest, text| {
            digest.chain_update((text.len() as u64).to_le_bytes()).chain_update(text)
        })
        .finalize();
    u64::from_le_bytes(std::array::from_fn(|index| digest[index]))
}

fn function_id(function: &Function) -> u64 {
    hash(&[&function.package, &function.name])
}

fn unless_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}
