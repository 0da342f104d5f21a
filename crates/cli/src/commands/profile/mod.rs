//! `perftrail profile`: single profiles, as files or in the store.

mod add;
mod attach;
mod open;
mod top;

use std::io::{IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use clap::Subcommand;
use perftrail_profile::{MAX_PROFILE_BYTES, ProfileError};

use crate::Exit;

#[derive(Subcommand)]
pub enum Command {
    /// Summarise a file by function; needs no store
    Top(top::Args),
    /// Store files
    Add(add::Args),
    /// Show the call tree of a stored profile, or of many merged
    Tree(open::TreeArgs),
    /// Write a stored profile as it was sent, or as pprof or speedscope
    Export(open::ExportArgs),
}

pub fn run(command: &Command) -> Result<Exit> {
    match command {
        Command::Top(args) => top::run(args),
        Command::Add(args) => add::run(args),
        Command::Tree(args) => open::tree(args),
        Command::Export(args) => open::export(args),
    }
}

pub fn read_file(path: &Path) -> Result<Bytes> {
    let (source, size): (Box<dyn Read>, u64) = match path.to_str() {
        Some("-") if std::io::stdin().is_terminal() => {
            bail!("nothing is piped in; pipe a profile, or give its path")
        }
        Some("-") => (Box::new(std::io::stdin()), 0),
        _ if path.is_dir() => bail!("it is a folder; give the files in it"),
        _ => (Box::new(std::fs::File::open(path).context("cannot open it")?), path.metadata()?.len()),
    };
    let limit = MAX_PROFILE_BYTES as u64;
    let mut bytes = Vec::with_capacity(size.min(limit) as usize);
    if size > limit || source.take(limit + 1).read_to_end(&mut bytes)? > MAX_PROFILE_BYTES {
        bail!(ProfileError::TooLarge);
    }
    Ok(bytes.into())
}
