//! Text as people save, type and read it.
//!
//! Every text format is read through [`Lines`], so that compression, encodings, colours and CI
//! prefixes are dealt with once, in bounded memory. Internal to perftrail: no stable Rust API.

mod display;
mod lines;
pub mod table;
mod time;

pub use display::{count, excerpt, grouped, inert, printable, with_causes};
pub use lines::{Lines, MAX_LINE_BYTES, MAX_TEXT_BYTES, TextError, check_size};
pub use time::{TimeError, parse_duration, parse_instant, parse_time_bound};
