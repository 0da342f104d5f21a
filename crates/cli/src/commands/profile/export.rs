//! `perftrail profile export`: a stored profile as a file for other tools.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use perftrail_model::{ExportFormat, ProfileWindow};

use crate::args::one_of;
use crate::exit::Exit;
use crate::output;
use crate::storage::StoreArgs;

/// The arguments of `perftrail profile export`.
#[derive(clap::Args)]
pub struct Args {
    /// An id from `perftrail examples`
    id: String,
    /// The bytes as they were sent, or a conversion
    #[arg(
        long,
        default_value = "original",
        value_parser = one_of::<ExportFormat>(&["original", "pprof", "speedscope"])
    )]
    format: ExportFormat,
    /// Convert only this thread
    #[arg(long, value_name = "THREAD_ID")]
    thread: Option<String>,
    /// Convert this sample type [default: the profile's own]
    #[arg(long, value_name = "TYPE")]
    sample_type: Option<String>,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let window = ProfileWindow {
        thread: args.thread.clone(),
        sample_type: args.sample_type.clone(),
        ..ProfileWindow::default()
    };
    let bytes = args.store.client()?.export(&args.id, args.format, &window)?;
    match args.output.as_ref().filter(|file| file.as_os_str() != "-") {
        Some(file) => {
            std::fs::write(file, bytes).with_context(|| format!("cannot write {}", file.display()))?
        }
        None if std::io::stdout().is_terminal() => {
            bail!("a profile is not for a terminal; give --output FILE, or redirect it")
        }
        None => output::print(|out| out.write_all(&bytes))?,
    }
    Ok(Exit::Done)
}
