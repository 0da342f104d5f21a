//! Prints what has been deleted.

use anyhow::Result;
use perftrail_api::AsDocument;
use perftrail_model::Deletion;
use perftrail_text::table::{Cell, write_csv};

use super::page::Page;
use super::stdout::{print_document, print_table};
use crate::args::Format;

const CSV_HEADINGS: [&str; 6] = ["time", "by", "kind", "project", "profiles", "runs"];

/// People get a status line instead.
pub fn print_one(format: Format, deletion: &Deletion) -> Result<()> {
    print_document(
        format,
        &AsDocument(deletion),
        |out| write_csv(out, &CSV_HEADINGS, [cells(deletion)]),
        Page::default,
    )
}

pub fn print_all(format: Format, deletions: Vec<Deletion>) -> Result<()> {
    if deletions.is_empty() {
        super::status(format_args!("Nothing has been deleted"));
    }
    let headings = ["Time", "By", "Deleted", "Project", "Profiles", "Runs"];
    print_table(format, &AsDocument(&deletions), CSV_HEADINGS, headings, deletions.iter().map(cells))
}

fn cells(deletion: &Deletion) -> [Cell; 6] {
    [
        Cell::label(format!("{:.0}", deletion.time)),
        Cell::maybe(deletion.by.as_ref(), Cell::text),
        Cell::label(deletion.kind),
        Cell::text(&deletion.project),
        Cell::figure(deletion.profiles),
        Cell::figure(deletion.runs),
    ]
}
