//! `perftrail compare`: read, judge, save, print, publish, gate.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use perftrail_bench::{Comparison, Gate, GateOutcome, Sides, Verdict, WarningCode, compare};
use perftrail_influx::Points;
use perftrail_service::{Publication, Side};
use perftrail_text::{count, excerpt};
use regex::Regex;

use crate::args::{Format, OutputArgs, StoreArgs};
use crate::client::Client;
use crate::inputs::Input;
use crate::metadata::MetadataArgs;
use crate::publish::{InfluxArgs, Publisher, print_lines};
use crate::saving::{ContextArgs, save};
use crate::{Exit, output};

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 done; 1 the gate found a regression; 2 bad usage, bad input or an undelivered publish; \
    3 the gate could judge nothing, or met another verdict of --fail-on."
)]
pub struct Args {
    /// The old results: a `go test -bench` log, a folder of logs, or - for standard input
    baseline: PathBuf,
    /// The new results
    experiment: PathBuf,
    /// Keep the raw logs and the comparison in the store
    #[arg(long)]
    save: bool,
    /// Gate: fail on a regression larger than this
    #[arg(long, env = "PERFTRAIL_THRESHOLD", value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// Gate: fail on these verdicts [default with --threshold: regressed,failed]
    #[arg(long, env = "PERFTRAIL_FAIL_ON", value_name = "VERDICTS", value_delimiter = ',')]
    fail_on: Vec<Verdict>,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    influx: InfluxArgs,
    #[command(flatten)]
    context: ContextArgs,
    #[command(flatten)]
    metadata: MetadataArgs,
}

/// Which results of a comparison to show.
#[derive(clap::Args)]
pub struct ViewArgs {
    /// Only benchmarks whose Name or pkg.Name matches; saved logs stay whole
    #[arg(long, value_name = "REGEX", value_parser = pattern)]
    filter: Option<Regex>,
    /// List the unchanged results too
    #[arg(long)]
    pub all: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    if [&args.baseline, &args.experiment] == [Path::new("-"); 2] {
        bail!("only one side can be standard input; give the other as a file");
    }
    if args.threshold.is_some() && args.gate().is_some_and(|gate| !gate.fail_on.contains(&Verdict::Regressed))
    {
        output::warning("--threshold has no effect, since --fail-on does not list `regressed`");
    }
    let publisher = args.influx.publisher()?;
    let (context, policy) = args.context.load()?;
    let wants_points = publisher.is_some() || args.output.format == Format::Influx;
    let inputs = [Input::open(&args.baseline, args.save)?, Input::open(&args.experiment, args.save)?];
    let sides = Sides::read((&inputs[0].label, &inputs[0].logs), (&inputs[1].label, &inputs[1].logs))?;

    let mut gathered = args.metadata.gather(&sides.stated_metadata())?;
    if args.save || wants_points {
        gathered.complete(true)?;
        if !args.save {
            gathered.default_run_time_to_now()?;
        }
        gathered.report();
    }
    gathered.add_defaults()?;
    let mut comparison = Comparison { metadata: gathered.metadata, ..compare(sides) };
    policy.apply(&mut comparison);
    args.view.apply(&mut comparison)?;

    let client = args.save.then(|| Client::for_writing(&args.store)).transpose()?;
    if let Some(client) = &client {
        let saved = save(client, Side::BOTH.into_iter().zip(inputs), &comparison.metadata, &context)?;
        // The store has judged by history too, but only here do the files have the user's names.
        let from_history =
            saved.warnings.iter().filter(|warning| warning.code == WarningCode::CachedBaseline).cloned();
        comparison =
            Comparison { warnings: comparison.warnings.into_iter().chain(from_history).collect(), ..saved };
        args.view.apply(&mut comparison)?;
    }
    match args.output.format {
        Format::Influx => comparison.warnings.iter().for_each(output::warning),
        _ => output::comparison::print(&comparison, &args.output, args.view.all, false)?,
    }
    if wants_points {
        publish(args, &comparison, client.as_ref(), publisher)?;
    }
    Ok(args.gate().map_or(Exit::Done, |gate| apply_gate(&gate, &comparison)))
}

impl Args {
    fn gate(&self) -> Option<Gate> {
        let fail_on =
            if self.fail_on.is_empty() { Gate::DEFAULT_FAIL_ON.to_vec() } else { self.fail_on.clone() };
        (self.threshold.is_some() || !self.fail_on.is_empty())
            .then(|| Gate { threshold_percent: self.threshold.unwrap_or(0.0), fail_on })
    }
}

impl ViewArgs {
    pub fn apply(&self, comparison: &mut Comparison) -> Result<()> {
        let Some(filter) = &self.filter else { return Ok(()) };
        let example = comparison.results.first().map(|row| excerpt(&row.name, 80)).unwrap_or_default();
        comparison.retain_matching(filter);
        if comparison.results.is_empty() {
            bail!("--filter `{filter}` matches no benchmark; their names are like `{example}`");
        }
        Ok(())
    }

    pub fn add_stored_points(&self, client: &Client, run_id: u64, points: &mut Points) -> Result<()> {
        let Publication { time, run_ids, mut comparison } =
            client.get(&format!("runs/{run_id}/publication"))?;
        if run_ids.len() > 1 {
            output::status(format_args!(
                "The points pool the samples of {} of these commits",
                count(run_ids.len(), "run")
            ));
        }
        self.apply(&mut comparison)?;
        points.add(&comparison, time);
        Ok(())
    }
}

fn publish(
    args: &Args,
    comparison: &Comparison,
    client: Option<&Client>,
    publisher: Option<Publisher>,
) -> Result<()> {
    let mut points = Points::default();
    match client.zip(comparison.run_id) {
        Some((client, id)) => args.view.add_stored_points(client, id, &mut points)?,
        None => points.add(comparison, comparison.metadata.commit_time.unwrap_or_default()),
    }
    points.warnings().iter().for_each(output::warning);
    match publisher {
        Some(publisher) if args.output.format != Format::Influx => {
            publisher.deliver(&mut points).map_err(|error| match comparison.run_id {
                Some(id) => {
                    anyhow!("{error}. The run is saved: `perftrail influx push {id}` repeats the publish")
                }
                None => error,
            })
        }
        unused => {
            unused.inspect(|_| {
                output::warning(
                    "nothing was sent to --influx-host: --format influx prints the points instead",
                )
            });
            print_lines(&points, args.output.limit)
        }
    }
}

fn apply_gate(gate: &Gate, comparison: &Comparison) -> Exit {
    let (exit, reason) = match gate.evaluate(&comparison.results) {
        GateOutcome::Passed => return Exit::Done,
        GateOutcome::Regressions(found) if gate.threshold_percent == 0.0 => {
            (Exit::Regression, count(found, "regression"))
        }
        GateOutcome::Regressions(found) => {
            (Exit::Regression, format!("{} beyond {}%", count(found, "regression"), gate.threshold_percent))
        }
        GateOutcome::OtherVerdicts(met) => (
            Exit::Unjudged,
            met.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect::<Vec<_>>().join(", "),
        ),
        GateOutcome::NothingJudged => (Exit::Unjudged, "no result could be judged".to_owned()),
    };
    output::status(format_args!("The gate failed: {reason}"));
    exit
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse::<f64>().ok();
    number
        .filter(|number| number.is_finite() && *number >= 0.0)
        .ok_or("write a percentage of 0 or more, like 5 or 2.5")
}

fn pattern(text: &str) -> Result<Regex, regex::Error> {
    Regex::new(text)
}
