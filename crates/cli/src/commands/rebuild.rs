//! `perftrail rebuild`.

use anyhow::Result;
use perftrail_text::count;
use tokio::runtime::Runtime;

use crate::args::DataArgs;
use crate::{Exit, output};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let folder = args.data.folder()?;
    let runtime = Runtime::new()?;
    let rebuilt = perftrail_service::rebuild(&folder, runtime.handle().clone())?;
    let (runs, events) = (count(rebuilt.runs as usize, "run"), count(rebuilt.events as usize, "event"));
    output::status(format_args!("Rebuilt the index of {}: {runs}, from {events}", folder.display()));
    rebuilt.damage.iter().for_each(output::error);
    Ok(if rebuilt.damage.is_empty() { Exit::Done } else { Exit::Failure })
}
