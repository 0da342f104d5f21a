//! `perftrail record`: one commit's results, without a baseline.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use perftrail_bench::{
    ActionHistory, ActionRun, Comparison, Field, Metadata, Sides, Verdict, compare, read_action_history,
};
use perftrail_ci::repository_name;
use perftrail_model::{RunContext, Saved, Side};
use perftrail_text::count;

use crate::args::{Format, OutputArgs};
use crate::exit::Exit;
use crate::inputs::{Input, print_contents};
use crate::metadata::{MetadataArgs, print_sources};
use crate::output;
use crate::saving::{ContextArgs, save, send, user_labels};
use crate::storage::StoreArgs;

/// The arguments of `perftrail record`.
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
    let input = Input::load_all(&args.results)?;
    if let [log] = &input.logs[..]
        && let Some(history) = read_action_history(log, args.go_package.as_deref().unwrap_or_default())
    {
        let history = history.map_err(|problem| anyhow!("{}: {problem}", input.label))?;
        record_history(args, history, context)?;
    } else {
        record_commit(args, input, &context)?;
    }
    Ok(Exit::Done)
}

fn record_commit(args: &Args, input: Input, context: &RunContext) -> Result<()> {
    // The logs are read here for the metadata that they state. The service reads them again to store them.
    let read = || Sides::without_baseline(&input.label, &input.logs);
    let sides = read()?;
    print_contents(&sides, [&input]);
    let mut sourced = args.metadata.gather(&sides.stated_metadata())?;
    // A log or a variable may name a baseline, but a recorded run has none.
    sourced.metadata.baseline_commit = None;
    let has_baseline = false;
    sourced.complete(has_baseline, sides.project_name())?;
    print_sources(&sourced);
    drop(sides);

    let client = args.store.client_for_saving()?;
    let inputs = [(Side::Experiment, &input)];
    let Saved { value: mut recorded, is_new } = save(&client, &inputs, &sourced.metadata, context)?;
    if is_new {
        recorded.relabel_warnings(&user_labels(&inputs));
    } else {
        // The store's warnings are those of the first save, whose files may have had other names.
        recorded.warnings = compare(read()?).warnings;
    }
    print_recorded(&recorded, &args.output)
}

/// Without a baseline there are no verdicts to read, so people get only a count and what went wrong.
fn print_recorded(saved: &Comparison, args: &OutputArgs) -> Result<()> {
    if args.format != Format::Text {
        return output::comparison::print(saved, args, &output::comparison::Options::default());
    }
    output::warnings(&saved.warnings);
    for row in saved.results.iter().filter(|row| row.verdict == Verdict::Failed) {
        output::warning(format_args!("{} failed: {}", row.name, row.note.as_deref().unwrap_or_default()));
    }
    output::print(|out| writeln!(out, "Recorded {}", count(saved.summary.added, "result")))
}

/// Saves github-action-benchmark's history as a run for each commit. Repeating it changes nothing.
fn record_history(args: &Args, history: ActionHistory, context: RunContext) -> Result<()> {
    let mut sourced = args.metadata.gather(&BTreeMap::new())?;
    let repository = history.repository_url.as_deref().and_then(repository_name);
    sourced.offer(Field::Repository, repository, "data.js")?;
    sourced.add_environment()?;
    let stream = sourced.metadata.stream_key();
    let client = args.store.client_for_saving()?;
    let mut context = RunContext {
        repository_url: context.repository_url.or(history.repository_url),
        is_backfill: true,
        ..context
    };
    output::warnings(&history.advice);
    if history.pull_request_entries > 0 {
        output::warning(format_args!(
            "skipped {} of pull requests, which are no part of the branch's history",
            count(history.pull_request_entries, "run")
        ));
    }

    let all_runs = history.runs.len();
    let mut new_runs = 0;
    for ActionRun { suite, commit, commit_time, run_time, log } in history.runs {
        let mut metadata = Metadata {
            commit: Some(commit.id.clone()),
            commit_time: Some(commit_time),
            run_time: Some(run_time),
            ..stream.clone()
        };
        if let Some(suite) = suite {
            metadata.tags.insert("suite".to_owned(), suite);
        }
        let input = Input::of_logs(vec![log]);
        let stopped = format!("stopped at commit {}; running it again is safe", commit.id);
        context.lineage.commits = vec![commit];
        let saved = send(&client, &[(Side::Experiment, &input)], &metadata, &context).context(stopped)?;
        new_runs += usize::from(saved.is_new);
    }
    output::status(format_args!(
        "Recorded {} of {all_runs} as {}. New runs with the same values carry on from them.",
        count(new_runs, "new run"),
        stream.describe()
    ));
    Ok(())
}
