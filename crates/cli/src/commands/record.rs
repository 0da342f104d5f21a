//! `perftrail record`: one commit's results, without a baseline.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use perftrail_bench::{
    ActionHistory, ActionRun, Comparison, Field, Metadata, Sides, Verdict, compare, read_action_history,
};
use perftrail_service::{RunContext, Side};

use crate::args::{Format, OutputArgs, StoreArgs};
use crate::client::Client;
use crate::inputs::Input;
use crate::metadata::{MetadataArgs, repository_name};
use crate::saving::{ContextArgs, save, send};
use crate::{Exit, output};

#[derive(clap::Args)]
pub struct Args {
    /// Results, folders of them, or github-action-benchmark's data.js; - for standard input
    #[arg(required = true)]
    results: Vec<PathBuf>,
    /// For data.js: the import path of Go benchmarks that name none
    #[arg(long, value_name = "PATH")]
    go_package: Option<String>,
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
    let input = Input::join(&args.results)?;
    if let [log] = &input.logs[..]
        && let Some(history) = read_action_history(log, args.go_package.as_deref().unwrap_or_default())
    {
        return record_history(
            history.map_err(|problem| anyhow!("{}: {problem}", input.label))?,
            args,
            context,
        );
    }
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
        return output::comparison::print(&saved, &args.output, false, false, None).map(|()| Exit::Done);
    }
    saved.warnings.iter().for_each(output::warning);
    for row in saved.results.iter().filter(|row| row.verdict == Verdict::Failed) {
        output::warning(format_args!("{} failed: {}", row.name, row.note.as_deref().unwrap_or_default()));
    }
    output::print(|out| writeln!(out, "Recorded {}", perftrail_text::count(saved.summary.added, "result")))?;
    Ok(Exit::Done)
}

/// A run for each commit. Repeating it changes nothing.
fn record_history(history: ActionHistory, args: &Args, context: RunContext) -> Result<Exit> {
    let mut gathered = args.metadata.gather(&Default::default())?;
    gathered.offer(
        Field::Repository,
        history.repository_url.as_deref().and_then(repository_name),
        "data.js",
    )?;
    gathered.add_surroundings()?;
    let (client, shared, mut new) = (Client::for_writing(&args.store)?, gathered.metadata.stream_key(), 0);
    let context = RunContext {
        repository_url: context.repository_url.clone().or(history.repository_url),
        is_backfill: true,
        ..context
    };
    let all = history.runs.len();
    history.advice.iter().for_each(output::warning);
    for ActionRun { suite, commit, commit_time, run_time, log } in history.runs {
        let mut metadata = Metadata {
            commit: Some(commit.clone()),
            commit_time: Some(commit_time),
            run_time: Some(run_time),
            ..shared.clone()
        };
        metadata.tags.extend(suite.map(|suite| ("suite".to_owned(), suite)));
        let input = Input { label: String::new(), logs: vec![log], profiles: Vec::new() };
        new += usize::from(
            send(&client, [(Side::Experiment, input)], &metadata, &context)
                .with_context(|| format!("stopped at commit {commit}; running it again is safe"))?
                .1,
        );
    }
    let stream = shared.describe();
    output::status(format_args!(
        "Recorded {} of {all} as {stream}. New runs with the same values carry on from them.",
        perftrail_text::count(new, "new run")
    ));
    Ok(Exit::Done)
}
