//! `perftrail influx`: moves runs between the store and InfluxDB.

mod import;
mod push;

use anyhow::Result;
use clap::Subcommand;

use crate::exit::Exit;

/// The subcommands of `perftrail influx`.
#[derive(Subcommand)]
pub enum Command {
    /// Publish saved runs. Repeating it is safe: points are replaced, never doubled
    Push(push::Args),
    /// Take in the `benchmark-result` points of a server or a file. Repeating it is safe
    Import(import::Args),
}

pub fn run(command: &Command) -> Result<Exit> {
    match command {
        Command::Push(args) => push::run(args),
        Command::Import(args) => import::run(args),
    }
}
