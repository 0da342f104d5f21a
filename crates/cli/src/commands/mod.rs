//! A file for each command, with its flags (`Args`), what it does (`run`), and how its result looks.
//!
//! To add a command, write its file here (`detect.rs` is a short model), and give it a variant of `Command`
//! and an arm of the match in `main.rs`. Then add it to the snapshot of flags, and to `docs/reference.md`.

pub mod admin;
pub mod backfill;
pub mod bisect;
pub mod changes;
pub mod check;
pub mod compare;
pub mod consume;
pub mod demo;
pub mod detect;
pub mod examples;
pub mod explain;
pub mod functions;
pub mod history;
pub mod influx;
pub mod measure;
pub mod migrate;
pub mod profile;
pub mod rebuild;
pub mod record;
pub mod reference;
pub mod report;
pub mod runs;
pub mod serve;
pub mod verify;
