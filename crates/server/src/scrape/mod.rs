//! Takes profiles of Go services that have no SDK.
//!
//! Targets come only from the operator's flags and files. No route can add one, or make the server fetch.

mod config;
mod endpoint;
mod scraper;

pub use self::config::{TargetConfig, read_targets};
pub use self::endpoint::{Endpoint, FetchLimits, PROFILES};
pub use self::scraper::start_scraping;
