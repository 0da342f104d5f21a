//! `perftrail rebuild`.

use anyhow::Result;
use perftrail_text::count;
use tokio::runtime::Runtime;

use crate::storage::DataArgs;
use crate::{Exit, output};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let chosen = args.data.choose_anew()?;
    let folder = &chosen.storage.folder;
    if chosen.may_have_data() {
        chosen.create_folder()?;
    }
    let runtime = Runtime::new()?;
    let rebuilt = perftrail_service::rebuild(&chosen.storage, runtime.handle().clone())?;
    chosen.remember()?;
    let (runs, profiles) = (count(rebuilt.runs as usize, "run"), count(rebuilt.profiles as usize, "profile"));
    output::status(format_args!("Rebuilt the indexes of {}: {runs} and {profiles}", folder.display()));
    rebuilt.damage.iter().for_each(output::error);
    Ok(if rebuilt.damage.is_empty() { Exit::Done } else { Exit::Failure })
}
