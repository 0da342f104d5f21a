//! Results go to standard output, everything else to standard error.

pub mod comparison;
mod junit;
mod page;
pub mod pull_request;

pub mod usage;

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result, bail};
use perftrail_text::{inert, printable};
use serde::Serialize;

pub use self::page::Page;
use crate::args::Format;

pub const BAD: Style = AnsiColor::Red.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();

/// A closed pipe is no failure: the command goes on to publish, and to its exit code.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}

pub fn print_json(document: &impl Serialize) -> Result<()> {
    print(|out| {
        serde_json::to_writer(&mut *out, document)?;
        writeln!(out)
    })
}

/// Prints a document in the chosen format: `csv` writes its exact values, `page` is for people.
pub fn print_document(
    format: Format,
    document: &impl Serialize,
    csv: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    page: impl FnOnce() -> Page,
) -> Result<()> {
    match format {
        Format::Json => print_json(document),
        Format::Csv => print(csv),
        Format::Markdown => print(|out| page().write_markdown(out)),
        Format::Text => print(|out| {
            page()
                .write_text(out, anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never)
        }),
        Format::Influx | Format::Html | Format::Junit => check_plain_format(format),
    }
}

pub fn check_plain_format(format: Format) -> Result<()> {
    if matches!(format, Format::Influx | Format::Html | Format::Junit) {
        bail!("that --format is for comparisons; use text, json, csv or markdown here");
    }
    Ok(())
}

/// A server's log: JSON, unless a person is watching.
pub fn start_log() {
    let log = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false);
    if io::stderr().is_terminal() { log.init() } else { log.json().flatten_event(true).init() }
}

/// Shows what the service would put in a server's log, such as damage found while catching up.
pub fn show_service_warnings() {
    let log = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(tracing::Level::WARN)
        .without_time()
        .with_target(false);
    // Fails only when it has been set up already.
    let _ = log.try_init();
}

pub fn status(message: impl Display) {
    report("", Style::new(), message);
}

pub fn warning(message: impl Display) {
    report("warning: ", DOUBTFUL.bold(), message);
}

pub fn error(message: impl Display) {
    report("error: ", BAD.bold(), message);
}

fn report(label: &str, style: Style, message: impl Display) {
    // With standard error gone there is nowhere left to complain.
    let _ = writeln!(
        anstream::stderr(),
        "{style}{label}{style:#}{}",
        Vec::from_iter(message.to_string().split('\n').map(|line| inert(&printable(line)))).join("\n    ")
    );
}
