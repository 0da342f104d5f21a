//! `perftrail record`: one commit's results, without a baseline.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use perftrail_bench::{Comparison, Sides, Verdict, compare};
use perftrail_service::Side;

use crate::args::{Format, OutputArgs, StoreArgs};
use crate::client::Client;
use crate::inputs::Input;
use crate::metadata::MetadataArgs;
use crate::saving::{ContextArgs, save};
use crate::{Exit, output};

#[derive(clap::Args)]
pub struct Args {
    /// Logs or folders of logs; - for standard input
    #[arg(required = true)]
    results: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    context: ContextArgs,
    #[command(flatten)]
    metadata: MetadataArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    output::check_plain_format(args.output.format)?;
    let (context, _) = args.context.load()?;
    let (mut logs, mut labels, mut names, mut profiles) =
        (Vec::new(), Vec::new(), HashSet::new(), Vec::new());
    for path in &args.results {
        let input = Input::open(path, true)?;
        for mut log in input.logs {
            // Files of several folders may share a name.
            while !names.insert(log.name.clone()) {
                log.name = format!("{}/{}", labels.len() + 1, log.name);
            }
            logs.push(log);
        }
        labels.push(input.label);
        profiles.extend(input.profiles);
    }
    let input = Input { label: labels.join(", "), logs, profiles };
    let sides = Sides::without_baseline(&input.label, &input.logs)?;
    let mut gathered = args.metadata.gather(&sides.stated_metadata())?;
    gathered.metadata.baseline_commit = None;
    gathered.complete(false)?;
    gathered.report();

    let warnings = compare(sides).warnings;
    let saved = Comparison {
        warnings,
        ..save(&Client::for_writing(&args.store)?, [(Side::Experiment, input)], &gathered.metadata, &context)?
    };
    if args.output.format != Format::Text {
        return output::comparison::print(&saved, &args.output, false, false).map(|()| Exit::Done);
    }
    saved.warnings.iter().for_each(output::warning);
    for row in saved.results.iter().filter(|row| row.verdict == Verdict::Failed) {
        output::warning(format_args!("{} failed: {}", row.name, row.note.as_deref().unwrap_or_default()));
    }
    output::print(|out| writeln!(out, "Recorded {}", perftrail_text::count(saved.summary.added, "result")))?;
    Ok(Exit::Done)
}
