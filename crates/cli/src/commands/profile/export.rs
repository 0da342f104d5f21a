//! `perftrail profile export`: a stored profile as a file for other tools.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use perftrail_service::profiles::Window;

use crate::args::StoreArgs;
use crate::client::{Client, encoded};
use crate::{Exit, output, with_query};

/// The arguments of `perftrail profile export`.
#[derive(clap::Args)]
pub struct Args {
    /// An id from `perftrail examples`
    id: String,
    /// The bytes as they were sent, or a conversion
    #[arg(long, default_value = "original", value_parser = ["original", "pprof", "speedscope"])]
    format: String,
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
    let window =
        Window { thread: args.thread.clone(), sample_type: args.sample_type.clone(), ..Window::default() };
    let path =
        with_query!(format!("profiles/{}/export", encoded(&args.id)), [("format", &args.format)], &window);
    let client = Client::for_reading(&args.store)?;
    let bytes = client.get_bytes(path)?;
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
