//! A file for each command.

pub mod compare;
pub mod influx;
pub mod rebuild;
pub mod runs;
