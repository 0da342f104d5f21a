//! Text as people save, type and read it.
//!
//! - [`Lines`] turns a file's bytes into clean lines. Every text format is read through it, so that
//!   compression, encodings, colours and CI prefixes are dealt with once, in bounded memory.
//! - [`parse_instant`], [`parse_time_bound`] and [`parse_duration`] read times as people type them.
//! - [`table::Table`] writes the same rows for a terminal or as Markdown, and [`table::write_csv`] as CSV.
//! - [`printable`], [`excerpt`] and [`inert`] make text from a user or a file safe to print.
//!
//! This crate knows no benchmark or profile format. Internal to perftrail: no stable Rust API.

mod display;
mod lines;
pub mod table;
mod time;

pub use display::{count, excerpt, grouped, inert, printable, with_causes};
pub use lines::{Lines, MAX_LINE_BYTES, MAX_TEXT_BYTES, TextError, check_size, text_size};
pub use time::{TimeError, parse_duration, parse_instant, parse_time_bound};
