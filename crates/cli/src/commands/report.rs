//! `perftrail report`: the inbox, comparisons and histories as a static site.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indexmap::IndexSet;
use perftrail_text::count;
use perftrail_web::{ASSETS, SitePage};

use crate::args::StoreArgs;
use crate::client::Client;
use crate::{Exit, output, with_query};

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write to; files of the same names are replaced
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let client = Client::for_reading(&args.store)?;
    let write = |name: &Path, text: &str| {
        let path = args.output.join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(&args.output))
            .and_then(|()| std::fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))
    };
    let (mut addresses, mut done, progress) =
        (IndexSet::from(["inbox".to_owned()]), 0, indicatif::ProgressBar::new(1));
    while let Some(address) = addresses.get_index(done) {
        let page: SitePage = client.get(with_query!("site", [("address", address)]))?;
        write(Path::new(Path::new(&page.file).file_name().context("the server named no file")?), &page.html)?;
        addresses.extend(page.links);
        done += 1;
        progress.set_length(addresses.len() as u64);
        progress.inc(1);
    }
    progress.finish_and_clear();
    ASSETS.iter().try_for_each(|(name, text)| write(&Path::new("assets").join(name), text))?;
    output::status(format_args!(
        "Wrote {}; the first is {}",
        count(done, "page"),
        args.output.join("index.html").display()
    ));
    Ok(Exit::Done)
}
