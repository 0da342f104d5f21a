//! Comparisons as points in the schema of Go's performance dashboard, and their delivery to InfluxDB.
//!
//! Nothing here knows of storage. Internal to perftrail: no stable Rust API.

mod client;
mod line;
mod points;
mod read;

pub use client::{Api, Client, Patience, Target, TargetError, WriteError};
pub use points::Points;
pub use read::{ReadPoint, parse_line};
