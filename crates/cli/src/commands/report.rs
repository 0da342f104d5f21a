//! `perftrail report`: the inbox, comparisons and histories as a static site.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use perftrail_text::count;
use perftrail_web::ASSETS;

use crate::exit::Exit;
use crate::output;
use crate::storage::StoreArgs;

/// The arguments of `perftrail report`.
#[derive(clap::Args)]
pub struct Args {
    /// The folder to write to; files of the same names are replaced
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let client = args.store.client()?;
    let progress = ProgressBar::new(1);
    let pages = client.crawl_site(|page, known_pages| {
        progress.set_length(known_pages as u64);
        progress.inc(1);
        // Only the name is used, so that no server can write outside the folder.
        let name = Path::new(&page.file).file_name().context("the server named no file")?;
        write(&args.output, Path::new(name), &page.html)
    })?;
    progress.finish_and_clear();
    for (name, text) in ASSETS.iter() {
        write(&args.output.join("assets"), Path::new(name), text)?;
    }
    let first = args.output.join("index.html");
    output::status(format_args!("Wrote {}; the first is {}", count(pages, "page"), first.display()));
    Ok(Exit::Done)
}

fn write(folder: &Path, name: &Path, text: &str) -> Result<()> {
    let path = folder.join(name);
    std::fs::create_dir_all(folder)
        .and_then(|()| std::fs::write(&path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}
