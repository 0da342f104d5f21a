//! `perftrail bisect`: the commit, the function and the lines behind a slowdown.

mod answer;
mod inbox;

use std::time::Duration;

use anyhow::Result;
use perftrail_measure::{
    Bisection, Culprit, Ending, Interrupted, Options, Outcome, Range, Repository, Runner, bisect, git,
};

use self::answer::{Answer, ExplainedCulprit};
use self::inbox::InboxChange;
use crate::args::OutputArgs;
use crate::exit::Exit;
use crate::measuring::{as_inputs, explain_with_patch, patch_if_needed};
use crate::output;
use crate::progress::Terminal;
use crate::ranges::RangeArgs;
use crate::saving::PolicyArgs;
use crate::storage::StoreArgs;

const BUDGET: Duration = Duration::from_mins(15);

/// The arguments of `perftrail bisect`.
#[derive(clap::Args)]
#[command(
    mut_arg("budget", |arg| arg.help("Stop after this long, and give the range that is left [default: 15m, or 1h with a COMMAND]")),
    after_help = "It measures as `measure` does, and leaves your checkout alone. After Ctrl-C, or when the \
    budget has ended, the same command goes on from there.\n\n\
    Exit codes: 0 it names a commit; 2 bad usage, or a command failed; 3 only a range, or no change."
)]
pub struct Args {
    /// GOOD..BAD, or an id from `perftrail changes`, whose change then gets the answer
    #[arg(value_name = "RANGE_OR_CHANGE_ID")]
    subject: String,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    range: RangeArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    output::check_plain_format(args.output.format)?;
    match search_and_report(args) {
        Err(error) if error.is::<Interrupted>() => {
            output::status("Interrupted before the two ends were compared");
            Ok(Exit::Unjudged)
        }
        other => other,
    }
}

fn search_and_report(args: &Args) -> Result<Exit> {
    let (policy_text, policy) = args.policy.load()?;
    let change = args.subject.parse().ok().map(|id| InboxChange::load(&args.store, id)).transpose()?;
    let options =
        args.range.options(&policy, BUDGET, change.as_ref().is_some_and(InboxChange::is_counted))?;
    let (range, options) = match &change {
        Some(change) => {
            let filter = options.filter.or(change.filter.as_ref());
            (change.range()?, Options { filter, is_kept: true, ..options })
        }
        None => (Range::parse(&args.subject)?, options),
    };
    let runner = Runner::new(args.range.measuring.timeout)?;
    let terminal = Terminal::for_many_commits();
    let repository = Repository::open(&terminal)?;
    if git::has_uncommitted_changes() {
        output::warning("only commits are measured, so your uncommitted changes play no part");
    }
    let Bisection { good, ends, culprits, candidates, slopes, skipped, is_unfinished, ending } = {
        let bisection = bisect(&repository, &range, &options, &runner);
        terminal.clear();
        bisection?
    };

    let outcome = Outcome::of(&culprits, &candidates);
    let mut culprits = culprits.into_iter().map(explain).collect::<Result<Vec<_>>>()?;
    culprits.sort_by(|a, b| b.size().total_cmp(&a.size()));
    let answer =
        Answer { outcome, range: &range, good, ends, culprits, candidates, slopes, skipped, is_unfinished };
    // The search took long, so it is printed even if it cannot be saved.
    answer.print(args.output.format, options.threshold_percent)?;
    if is_unfinished {
        output::status("The same command goes on from here; a larger --budget gives it longer");
    }
    if let Some(change) = &change {
        change.save(&answer, &range, policy_text)?;
    }
    match ending {
        Ending::Failed(error) if outcome == Outcome::Found => output::warning(format_args!("{error:#}")),
        Ending::Failed(error) => return Err(error),
        Ending::Finished | Ending::Interrupted => {}
    }
    Ok(if outcome == Outcome::Found { Exit::Done } else { Exit::Unjudged })
}

fn explain(culprit: Culprit) -> Result<ExplainedCulprit> {
    let Culprit { commit, previous, merged_by, measurement } = culprit;
    let inputs = as_inputs(measurement.logs, &measurement.folders)?;
    let mut comparison = measurement.comparison;
    let patch = patch_if_needed(&comparison, &inputs, [&previous, &commit.id]);
    let diffs = explain_with_patch(&mut comparison, &inputs, patch.as_deref());
    let stated_metadata = measurement.stated_metadata;
    Ok(ExplainedCulprit { commit, previous, merged_by, comparison, stated_metadata, inputs, diffs, patch })
}
