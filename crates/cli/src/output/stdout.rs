//! A command's result, on standard output.

use std::io::{self, BufWriter, Write};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result, bail};
use perftrail_text::table::{Cell, Table, write_csv};
use serde::Serialize;

use super::page::Page;
use crate::args::Format;

const ONLY_FOR_COMPARISONS: &str = "that --format is for comparisons; use text, json, csv or markdown here";

const BUFFER_BYTES: usize = 1 << 16;

/// A closed pipe is no failure: the command goes on to publish, and to its exit code.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}

/// Prints a document in the chosen format: `csv` writes its exact values, and `page` is for people.
pub fn print_document(
    format: Format,
    document: &impl Serialize,
    csv: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    page: impl FnOnce() -> Page,
) -> Result<()> {
    match format {
        Format::Json => print(|out| {
            serde_json::to_writer(&mut *out, document)?;
            writeln!(out)
        }),
        Format::Csv => print(csv),
        Format::Markdown => print(|out| page().write_markdown(out)),
        Format::Text => {
            let has_colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
            print(|out| page().write_text(out, has_colour))
        }
        Format::Influx | Format::Html | Format::Junit => bail!(ONLY_FOR_COMPARISONS),
    }
}

/// Prints a document whose rows are the same for people and in CSV, where only the headings differ.
pub fn print_table<const COLUMNS: usize>(
    format: Format,
    document: &impl Serialize,
    csv_headings: [&str; COLUMNS],
    headings: [&'static str; COLUMNS],
    rows: impl Iterator<Item = [Cell; COLUMNS]> + Clone,
) -> Result<()> {
    let csv_rows = rows.clone();
    let page = || Table::new(&headings).with_rows(rows).into();
    print_document(format, document, |out| write_csv(out, &csv_headings, csv_rows), page)
}

/// Refuses the formats that only comparisons have. A command can call this before it changes anything.
pub fn check_plain_format(format: Format) -> Result<()> {
    if matches!(format, Format::Influx | Format::Html | Format::Junit) {
        bail!(ONLY_FOR_COMPARISONS);
    }
    Ok(())
}
