//! `perftrail profile add --run`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use perftrail_service::Side;
use perftrail_service::explain::{AttachmentList, Target};
use perftrail_text::table::{Cell, Table, write_csv};

use crate::args::{Format, one_of};
use crate::client::Client;
use crate::{Exit, output, saving};

#[derive(clap::Args)]
#[group(id = "attaching")]
pub struct Args {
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

pub fn run(
    client: &Client,
    run_id: u64,
    args: &Args,
    files: &[PathBuf],
    in_app: &[String],
    format: Format,
) -> Result<Exit> {
    output::check_plain_format(format)?;
    let attach = |file: &PathBuf| {
        let name = file.file_name().map(|name| name.to_string_lossy().into_owned());
        let in_app = Some(in_app.join(",")).filter(|prefixes| !prefixes.is_empty());
        let target = Target {
            side: args.side,
            pkg: args.pkg.clone(),
            benchmark: args.benchmark.clone(),
            name,
            in_app,
        };
        super::read_file(file)
            .and_then(|raw| saving::attach(client, run_id, &target, raw))
            .with_context(|| file.display().to_string())
    };
    let list = AttachmentList { profiles: files.iter().map(attach).collect::<Result<_>>()? };
    let rows = || {
        list.profiles.iter().map(|own| {
            [
                Cell::figure(own.run_id),
                Cell::label(own.side.as_str()),
                Cell::text(&own.pkg),
                Cell::text(&own.benchmark),
                Cell::text(&own.name),
            ]
        })
    };
    let page = || Table::new(&["Run", "Side", "Package", "Benchmark", "File"]).with_rows(rows()).into();
    output::print_document(
        format,
        &list,
        |out| write_csv(out, &["run_id", "side", "pkg", "benchmark", "name"], rows()),
        page,
    )
    .map(|()| Exit::Done)
}
