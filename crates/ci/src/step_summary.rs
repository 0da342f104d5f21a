//! The summary that GitHub Actions shows on a job's page.

use std::fs::File;
use std::io::{self, Write};

use crate::environment::variable;

/// Names the file of Markdown that becomes the summary.
const FILE_VARIABLE: &str = "GITHUB_STEP_SUMMARY";

pub fn has_step_summary() -> bool {
    variable(FILE_VARIABLE).is_some()
}

/// Outside GitHub Actions, this does nothing.
pub fn append_step_summary(markdown: &str) -> io::Result<()> {
    let Some(path) = variable(FILE_VARIABLE) else { return Ok(()) };
    let mut file = File::options().append(true).create(true).open(path)?;
    writeln!(file, "{markdown}")
}
