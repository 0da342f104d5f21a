//! `perftrail rebuild`.

use anyhow::Result;
use perftrail_service::{DataFolder, Rebuilt, rebuild};
use perftrail_text::count;
use tokio::runtime::Runtime;

use crate::exit::Exit;
use crate::output;
use crate::storage::DataArgs;

/// The arguments of `perftrail rebuild`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let folder = DataFolder::locate_for_moving(&args.data.to_options())?;
    // A new machine has no folder yet, only the address of a bucket.
    if folder.may_have_data() {
        folder.create()?;
    }
    let runtime = Runtime::new()?;
    let Rebuilt { runs, profiles, damage } = rebuild(&folder.storage, runtime.handle().clone())?;
    folder.remember()?;
    output::status(format_args!(
        "Rebuilt the indexes of {}: {} and {}",
        folder.storage.folder.display(),
        count(runs as usize, "run"),
        count(profiles as usize, "profile")
    ));
    for message in &damage {
        output::error(message);
    }
    Ok(if damage.is_empty() { Exit::Done } else { Exit::Failure })
}
