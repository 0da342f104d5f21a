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
    /// Carry on without what is damaged, for good; `perftrail verify` says what that costs
    #[arg(long)]
    skip_damaged: bool,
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
    let Rebuilt { runs, profiles, damage, warnings } =
        rebuild(&folder.storage, runtime.handle().clone(), args.skip_damaged)?;
    folder.remember()?;
    output::warnings(warnings);
    let (path, runs) = (folder.storage.folder.display(), count(runs as usize, "run"));
    match profiles {
        Some(profiles) => output::status(format_args!(
            "Rebuilt the indexes of {path}: {runs} and {}",
            count(profiles as usize, "profile")
        )),
        None => output::status(format_args!(
            "Rebuilt the index of {path} with its {runs}, but not that of its profiles"
        )),
    }
    if damage.is_empty() {
        return Ok(Exit::Done);
    }
    damage.iter().for_each(output::error);
    output::status(
        "Restore these from a backup, or carry on without them: `perftrail rebuild --skip-damaged`",
    );
    Ok(Exit::Failure)
}
