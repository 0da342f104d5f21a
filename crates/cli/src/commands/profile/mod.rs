//! `perftrail profile`: single profiles, as files or in the store.

mod add;
mod attach;
mod delete;
mod export;
mod targets;
mod top;
mod tree;

use anyhow::Result;
use clap::Subcommand;

use crate::exit::Exit;

/// The subcommands of `perftrail profile`.
#[derive(Subcommand)]
pub enum Command {
    /// Summarise a file by function; needs no store
    Top(top::Args),
    /// Store files, or take profiles of a running Go service
    Add(add::Args),
    /// Show the call tree of a stored profile, or of many merged
    Tree(tree::Args),
    /// Write a stored profile as it was sent, or as pprof or speedscope
    Export(export::Args),
    /// Delete stored profiles, from the archive too
    Delete(delete::Args),
    /// Confirm the clock after a jump, and delete what has expired by it
    Expire(delete::ExpireArgs),
    /// Show the state of the services that a server scrapes
    Targets(targets::Args),
}

pub fn run(command: &Command) -> Result<Exit> {
    match command {
        Command::Top(args) => top::run(args),
        Command::Add(args) => add::run(args),
        Command::Tree(args) => tree::run(args),
        Command::Export(args) => export::run(args),
        Command::Delete(args) => delete::run(args),
        Command::Expire(args) => delete::expire(args),
        Command::Targets(args) => targets::run(args),
    }
}
