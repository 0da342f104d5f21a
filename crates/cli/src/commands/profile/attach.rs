//! `perftrail profile add --run`: attaches profiles of benchmarks to a saved run.

use std::path::PathBuf;

use anyhow::{Context, Result};
use perftrail_api::{AsDocument, Client};
use perftrail_model::{ProfileTarget, Side};
use perftrail_text::table::Cell;

use crate::args::{Format, InAppArgs, one_of};
use crate::inputs::read_profile;
use crate::output;

/// The flags of `profile add` that say which run, and which of its benchmarks, the profiles are of.
#[derive(clap::Args)]
pub struct AttachArgs {
    /// Attach to this benchmark run, instead of counting as production
    #[arg(long, value_name = "ID", conflicts_with_all = ["release", "environment", "service", "at"])]
    pub run: Option<u64>,
    /// The side of the run that was profiled [default: experiment]
    #[arg(long, requires = "run", value_parser = one_of::<Side>(&["baseline", "experiment"]))]
    side: Option<Side>,
    /// The package that was profiled, or the end of its path [default: all]
    #[arg(long, requires = "run")]
    pkg: Option<String>,
    /// The benchmark that was profiled [default: all, told apart by their functions]
    #[arg(long, requires = "run", value_name = "NAME")]
    benchmark: Option<String>,
}

/// Stops at the first file that cannot be attached.
pub fn run(
    client: &Client,
    run_id: u64,
    args: &AttachArgs,
    files: &[PathBuf],
    in_app: &InAppArgs,
    format: Format,
) -> Result<()> {
    output::check_plain_format(format)?;
    let mut attachments = Vec::new();
    for file in files {
        let target = ProfileTarget {
            side: args.side,
            pkg: args.pkg.clone(),
            benchmark: args.benchmark.clone(),
            name: file.file_name().map(|name| name.to_string_lossy().into_owned()),
            in_app: in_app.to_parameter(),
        };
        let path = || file.display().to_string();
        let raw = read_profile(file).with_context(path)?;
        let attachment = client.attach(run_id, &target, raw).with_context(path)?;
        attachments.push(attachment);
    }
    let rows = attachments.iter().map(|attachment| {
        [
            Cell::figure(attachment.run_id),
            Cell::label(attachment.side),
            Cell::text(&attachment.pkg),
            Cell::text(&attachment.benchmark),
            Cell::text(&attachment.name),
        ]
    });
    let csv_headings = ["run_id", "side", "pkg", "benchmark", "name"];
    output::print_table(
        format,
        &AsDocument(&attachments),
        csv_headings,
        ["Run", "Side", "Package", "Benchmark", "File"],
        rows,
    )
}
