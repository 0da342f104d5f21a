//! What runs beside the routes, in a process that stays.
//!
//! - [`Listener`] accepts connections for the `web` crate's router until a signal comes.
//! - [`start_upkeep`] checks the archive, follows it with the indexes, and expires profiles.
//! - [`start_deliveries`] sends new regressions to a webhook, and saved comparisons to InfluxDB.
//! - [`start_scraping`] takes profiles of Go services on a schedule.
//! - [`Consumer`] takes in summaries of profiles from Kafka or from a file.
//! - [`local_client`] serves the same routes within a command's own process, where there is no server.
//!
//! All work that can fail for a while is repeated, and takes what is pending from the store, so an outage or
//! a restart loses nothing. Messages go to the log, never to a terminal. Internal to perftrail: no stable
//! Rust API.

mod allocator;
mod consume;
mod deliveries;
mod duty;
mod listen;
mod local;
mod scrape;
mod signals;
mod upkeep;

pub use self::consume::{Consumer, FileTotals, KafkaSource};
pub use self::deliveries::{Webhook, start_deliveries};
pub use self::listen::{Listener, needs_tokens_at};
pub use self::local::{OpenMode, local_client};
pub use self::scrape::{Endpoint, FetchLimits, PROFILES, TargetConfig, read_targets, start_scraping};
pub use self::upkeep::{DEFAULT_UPKEEP_INTERVAL, connect_to_index, start_upkeep};
