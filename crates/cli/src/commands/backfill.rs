//! `perftrail backfill`: measures and records past commits, so that there is a history on the first day.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use anstyle::Style;
use anyhow::{Result, bail};
use perftrail_api::{Client, documents};
use perftrail_bench::{Commit, Field, Metadata, readable};
use perftrail_measure::{
    BackfillOrder, Backfiller, Interrupted, Measurement, Range, Reporter, Repository, Runner, ancestry, git,
};
use perftrail_model::readable::outcome;
use perftrail_model::{Convert, Run, RunContext, RunFilter, Side};
use perftrail_text::count;
use perftrail_text::table::{Cell, write_csv};
use serde::Serialize;

use crate::args::{OutputArgs, non_empty};
use crate::exit::Exit;
use crate::inputs::Input;
use crate::metadata::{MetadataArgs, print_sources};
use crate::output::{self, Page};
use crate::progress::Terminal;
use crate::ranges::RangeArgs;
use crate::saving::{ContextArgs, send, with_lineage};
use crate::storage::StoreArgs;

const BUDGET: Duration = Duration::from_mins(30);

/// The arguments of `perftrail backfill`.
#[derive(clap::Args)]
#[command(
    mut_arg("budget", |arg| arg.help("Start no commit after this long [default: 30m, or 2h with a COMMAND]")),
    mut_arg("backfill", |arg| arg.hide(true)),
    mut_arg("profile", |arg| arg.hide(true)),
    mut_args(|arg| if ["commit", "commit_time", "baseline_commit"].contains(&arg.get_id().as_str()) { arg.hide(true).env(None) } else { arg }),
    after_help = "It measures a few commits over the whole range first, then those around each step, and then \
    the rest. Commits that are recorded already are left out, so the same command goes on where it stopped.\n\n\
    Exit codes: 0 done, or the budget has ended; 2 bad usage, or a failure; 3 interrupted."
)]
pub struct Args {
    /// OLD..NEW, like v1.0..main; it follows first parents
    #[arg(value_name = "RANGE")]
    commits: String,
    /// The revision that every commit is compared with [default: that of the recorded commits, else OLD]
    #[arg(long, value_name = "REF")]
    baseline: Option<String>,
    #[command(flatten)]
    range: RangeArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    context: ContextArgs,
    #[command(flatten)]
    metadata: MetadataArgs,
}

/// A backfill under way.
struct Backfill<'a> {
    args: &'a Args,
    client: Client,
    context: RunContext,
    line: &'a [Commit],
    order: BackfillOrder<'a>,
    baseline: String,
    saved: Vec<Run>,
    skipped: Vec<String>,
}

#[derive(Serialize)]
struct Document<'a> {
    baseline_commit: &'a str,
    /// The runs that this command saved.
    runs: Vec<documents::Run>,
    skipped: &'a [String],
    /// How many commits of the range are neither recorded nor skipped.
    left: usize,
}

pub fn run(args: &Args) -> Result<Exit> {
    output::check_plain_format(args.output.format)?;
    let (context, policy) = args.context.load()?;
    let options = args.range.options(&policy, BUDGET, false)?;
    let given = args.metadata.gather(&BTreeMap::new())?.metadata;
    if given.commit.is_some() || given.commit_time.is_some() || given.baseline_commit.is_some() {
        bail!("backfill takes the commits and their times from git; leave out those flags");
    }
    if options.profile_script.is_some() {
        bail!("backfill takes no profiles; leave out --profile, and give it to `perftrail bisect CHANGE_ID`");
    }
    let terminal = Terminal::for_many_commits();
    let range = Range::parse(&args.commits)?;
    let line = range.line(&terminal)?;
    let mut backfill = Backfill {
        args,
        client: args.store.client_for_saving()?,
        context: RunContext { is_backfill: true, ..context },
        line: &line,
        order: BackfillOrder::new(&line, options.threshold_percent),
        baseline: line[0].id.clone(),
        saved: Vec::new(),
        skipped: Vec::new(),
    };
    backfill.start()?;

    let runner = Runner::new(args.range.measuring.timeout)?;
    let repository = Repository::open(&terminal)?;
    let ending = match backfill.order.left() {
        0 => Ok(()),
        _ => Backfiller::new(&repository, &runner, &options, [&backfill.baseline, &range.new])
            .and_then(|mut backfiller| backfill.measure(&mut backfiller, options.budget, &terminal)),
    };
    terminal.clear();
    if ending.is_ok() || !backfill.saved.is_empty() {
        backfill.print()?;
    }
    match ending {
        Err(error) if error.is::<Interrupted>() => Ok(Exit::Unjudged),
        other => other.map(|()| Exit::Done),
    }
}

impl Backfill<'_> {
    /// Refuses what could not be saved, chooses the baseline, and leaves out what is recorded.
    fn start(&mut self) -> Result<()> {
        let newest = &self.line[self.line.len() - 1].id;
        let stream = self.metadata(newest, &BTreeMap::new())?.metadata;
        let recorded = self.recorded(&stream)?;
        self.baseline = match non_empty(&self.args.baseline) {
            Some(revision) => git::known_commit(revision, "the baseline", "give another --baseline")?,
            None => shared_baseline(&recorded).unwrap_or(self.baseline.clone()),
        };
        print_sources(&self.metadata(newest, &BTreeMap::new())?);
        self.leave_out(&recorded)?;
        output::status(format_args!(
            "Backfilling {} of {} against {}; any run of a commit counts as its record",
            self.order.left(),
            count(self.line.len(), "commit"),
            readable::commit(&self.baseline)
        ));
        Ok(())
    }

    /// The latest run of each of the line's commits that this history has, by the commit's position.
    fn recorded(&self, stream: &Metadata) -> Result<BTreeMap<usize, Run>> {
        let positions: HashMap<_, _> = self.line.iter().map(|commit| &commit.id).zip(0..).collect();
        let filter = RunFilter {
            repository: stream.repository.clone(),
            branch: stream.branch.clone(),
            ..RunFilter::default()
        };
        let runs = self.client.runs(&filter)?.runs.into_iter().rev();
        let of_stream = runs.filter(|run| run.metadata.stream_key() == stream.stream_key());
        let position_of = |run: &Run| {
            let hash = run.commit.as_ref().map(|commit| &commit.id).or(run.metadata.commit.as_ref());
            positions.get(hash?).copied()
        };
        Ok(of_stream.filter_map(|run| Some((position_of(&run)?, run))).collect())
    }

    fn leave_out(&mut self, recorded: &BTreeMap<usize, Run>) -> Result<()> {
        for (&position, run) in recorded {
            let is_comparable =
                run.metadata.baseline_commit.as_ref() == Some(&self.baseline) && !run.imported;
            let comparison = is_comparable.then(|| self.client.comparison(run.id)).transpose()?;
            self.order.mark_done(position, comparison.as_ref());
        }
        Ok(())
    }

    fn measure(&mut self, backfiller: &mut Backfiller, budget: Duration, terminal: &Terminal) -> Result<()> {
        let started = Instant::now();
        while let Some(position) = self.order.next()
            && (self.saved.len() + self.skipped.len() == 0 || started.elapsed() < budget)
        {
            let commit = &self.line[position];
            let Some(measurement) = backfiller.measure(&commit.id)? else {
                self.skipped.push(commit.id.clone());
                self.order.mark_done(position, None);
                continue;
            };
            if measurement.comparison.summary.added > 0 {
                terminal.warning(
                    "some benchmarks do not run at the baseline, so they get no ratios and their steps go unseen; \
                     a later --baseline has more of them",
                );
            }
            let run = self.save(position, measurement)?;
            terminal.say(&format!(
                "  {} is run {}, with {} left: {}",
                readable::commit(&commit.id),
                run.id,
                self.order.left(),
                commit.short_subject()
            ));
            if self.saved.is_empty() {
                // The logs may name the machine otherwise than the system does.
                self.leave_out(&self.recorded(&run.metadata)?)?;
            }
            self.saved.push(run);
        }
        Ok(())
    }

    fn save(&mut self, position: usize, measurement: Measurement) -> Result<Run> {
        let metadata = self.metadata(&self.line[position].id, &measurement.stated_metadata)?.metadata;
        let [baseline, experiment] = measurement.logs.map(Input::of_logs);
        let inputs = [(Side::Baseline, &baseline), (Side::Experiment, &experiment)];
        let saved = send(&self.client, &inputs, &metadata, &with_lineage(&self.context, &metadata))?;
        self.order.mark_done(position, Some(&measurement.comparison));
        Ok(self.client.run(saved.value.run_id.unwrap_or_default())?)
    }

    fn metadata(
        &self,
        commit: &str,
        from_logs: &BTreeMap<Field, String>,
    ) -> Result<perftrail_ci::SourcedMetadata> {
        let of_machine =
            from_logs.iter().filter(|(field, _)| [Field::Goos, Field::Goarch, Field::Cpu].contains(field));
        let mut sourced =
            self.args.metadata.gather(&of_machine.map(|(field, value)| (*field, &**value)).collect())?;
        sourced.offer(Field::Branch, self.branch(), "the range")?;
        sourced.offer(Field::Commit, Some(commit), "git")?;
        sourced.offer(Field::BaselineCommit, Some(&self.baseline), "git")?;
        sourced.offer(Field::BenchmarksCommit, self.line.last().map(|newest| &newest.id), "git")?;
        sourced.complete(true, None)?;
        Ok(sourced)
    }

    /// The branch that the range ends in, if it names one.
    fn branch(&self) -> Option<&str> {
        let (_, new) = self.args.commits.trim().split_once("..")?;
        let name = new.strip_prefix("origin/").unwrap_or(new);
        Some(name).filter(|name| *name != "HEAD" && !ancestry::tips_of(name).is_empty())
    }

    fn print(&self) -> Result<()> {
        let left = self.order.left();
        let document = Document {
            baseline_commit: &self.baseline,
            runs: self.saved.convert(),
            skipped: &self.skipped,
            left,
        };
        let rows = self.saved.iter().map(|run| {
            let commit = run.metadata.commit.as_deref().unwrap_or_default();
            [Cell::figure(run.id), Cell::text(commit), Cell::label(outcome(run))]
        });
        let rows = rows.chain(
            self.skipped.iter().map(|commit| [Cell::default(), Cell::text(commit), Cell::label("skipped")]),
        );
        let page = || {
            let mut page = Page::default();
            let (saved, skipped) = (count(self.saved.len(), "commit"), self.skipped.len());
            page.heading(
                format!("Recorded {saved}; {skipped} could not be measured, and {left} are left"),
                Style::new(),
            );
            let again = if left > 0 { "The same command goes on from here. " } else { "" };
            page.line(format!(
                "{again}`perftrail changes` shows the steps, and `perftrail history NAME` a benchmark."
            ));
            page
        };
        let csv = |out: &mut dyn std::io::Write| write_csv(out, &["run_id", "commit", "outcome"], rows);
        output::print_document(self.args.output.format, &document, csv, page)
    }
}

/// The baseline that most of the recorded commits have, if git knows it. With another, their ratios could
/// not be compared with the new ones.
fn shared_baseline(recorded: &BTreeMap<usize, Run>) -> Option<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for baseline in recorded.values().filter_map(|run| run.metadata.baseline_commit.as_deref()) {
        *counts.entry(baseline).or_default() += 1;
    }
    let (baseline, runs) = counts.into_iter().max_by_key(|(_, runs)| *runs)?;
    (runs > 1 && 2 * runs > recorded.len()).then(|| git::commit_hash(baseline))?
}
