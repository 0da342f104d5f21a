//! `perftrail profile targets`: how scraping is going.

use std::io::Write;

use anyhow::Result;
use perftrail_api::AsDocument;
use perftrail_model::Target;
use perftrail_text::table::{Cell, Table, write_csv};

use crate::args::{OutputArgs, max_rows};
use crate::exit::Exit;
use crate::output;
use crate::storage::StoreArgs;

/// The arguments of `perftrail profile targets`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut targets = args.store.client()?.targets()?;
    if targets.is_empty() {
        output::status(
            "No targets. Only a running `perftrail serve --scrape` has any, so give its address with --server.",
        );
    }
    targets.truncate(max_rows(args.output.limit));
    let headings = ["url", "service", "environment", "state", "last_success", "error"];
    let csv = |out: &mut dyn Write| write_csv(out, &headings, targets.iter().map(cells));
    let headings = ["Target", "Service", "Environment", "State", "Last success", "Error"];
    let page = || Table::new(&headings).with_rows(targets.iter().map(cells)).into();
    output::print_document(args.output.format, &AsDocument(&targets), csv, page)?;
    Ok(Exit::Done)
}

fn cells(target: &Target) -> [Cell; 6] {
    [
        Cell::text(&target.url),
        Cell::text(&target.service),
        Cell::maybe(target.environment.as_ref(), Cell::text),
        Cell::label(target.state),
        Cell::maybe(target.last_success, |time| Cell::label(format!("{time:.0}"))),
        Cell::maybe(target.error.as_ref(), Cell::text),
    ]
}
