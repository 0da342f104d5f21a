//! Status messages, warnings, errors and the server's log, on standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anstyle::Style;
use perftrail_text::{inert, printable};

use super::page::{BAD, DOUBTFUL};

/// Starts a server's log: JSON, unless a person is watching.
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
    print_message("", Style::new(), message);
}

pub fn warning(message: impl Display) {
    print_message("warning: ", DOUBTFUL.bold(), message);
}

pub fn warnings(messages: impl IntoIterator<Item = impl Display>) {
    for message in messages {
        warning(message);
    }
}

pub fn error(message: impl Display) {
    print_message("error: ", BAD.bold(), message);
}

/// A message may quote users' text, so no line of it gets to command a terminal or a CI system.
fn print_message(label: &str, style: Style, message: impl Display) {
    let lines: Vec<_> = message.to_string().split('\n').map(|line| inert(&printable(line))).collect();
    // With standard error gone there is nowhere left to complain.
    let _ = writeln!(anstream::stderr(), "{style}{label}{style:#}{}", lines.join("\n    "));
}
