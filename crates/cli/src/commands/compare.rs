//! `perftrail compare`: read, judge, save, print, publish, gate.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use perftrail_bench::{Comparison, Sides, WarningCode, compare};
use perftrail_influx::Points;
use perftrail_service::Side;

use crate::args::{Format, OutputArgs, StoreArgs};
use crate::client::Client;
use crate::gating::GateArgs;
use crate::inputs::Input;
use crate::metadata::MetadataArgs;
use crate::publish::{InfluxArgs, Publisher, print_lines};
use crate::saving::{ContextArgs, save};
use crate::view::ViewArgs;
use crate::{Exit, beside, output};

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 done; 1 the gate found a regression; 2 bad usage, bad input or an undelivered publish; \
    3 the gate could judge nothing, or met another verdict of --fail-on."
)]
pub struct Args {
    /// The old results: the output of a benchmark harness, a folder of them, or - for standard input
    baseline: PathBuf,
    /// The new results
    experiment: PathBuf,
    /// Keep the raw logs and the comparison in the store
    #[arg(long)]
    save: bool,
    #[command(flatten)]
    gate: GateArgs,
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

pub fn run(args: &Args) -> Result<Exit> {
    if [&args.baseline, &args.experiment] == [Path::new("-"); 2] {
        bail!("only one side can be standard input; give the other as a file");
    }
    let gate = args.gate.gate(None);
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

    let profiles = beside::load(inputs.each_ref().map(|input| &input.profiles[..]));
    let client = args.save.then(|| Client::for_writing(&args.store)).transpose()?;
    if let Some(client) = &client {
        let saved = save(client, Side::BOTH.into_iter().zip(inputs), &comparison.metadata, &context)?;
        // Only history comes from the store: it has other names for the files, and may have an earlier policy.
        let histories = HashMap::<_, _>::from_iter(saved.results.iter().map(|row| (row.key(), &row.history)));
        comparison.set_beside_history(|row| histories.get(&row.key()).copied()?.clone());
        comparison
            .warnings
            .extend(saved.warnings.into_iter().filter(|warning| warning.code == WarningCode::CachedBaseline));
        comparison =
            Comparison { metadata: saved.metadata, run_id: saved.run_id, url: saved.url, ..comparison };
    }
    beside::name_causes(&mut comparison, &profiles);
    match args.output.format {
        Format::Influx => comparison.warnings.iter().for_each(output::warning),
        _ => output::comparison::print(&comparison, &args.output, args.view.all, false, gate.as_ref())?,
    }
    let exit = args.gate.conclude(gate.as_ref(), &comparison);
    if wants_points {
        publish(args, &comparison, client.as_ref(), publisher)?;
    }
    exit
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
