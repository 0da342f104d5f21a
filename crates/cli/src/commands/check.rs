//! `perftrail check`: a pull request's results against the history of its merge base.

use std::path::PathBuf;

use anyhow::{Result, bail};
use perftrail_bench::{Comparison, Sides, WarningCode, compare};
use perftrail_service::Side;
use perftrail_service::explain::{AttachmentList, Target, read_profiles};
use perftrail_service::history::{Ancestry, Checked};

use crate::args::{Format, OutputArgs, StoreArgs, non_empty};
use crate::client::Client;
use crate::gating::{DEFAULT_THRESHOLD, GateArgs};
use crate::inputs::Input;
use crate::metadata::MetadataArgs;
use crate::metadata::base::{Base, SHALLOW_REMEDY, is_shallow, merge_base, with_ancestors};
use crate::saving::{self, ContextArgs};
use crate::view::ViewArgs;
use crate::{Exit, beside, output};

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 passed; 1 a regression; 2 bad usage or input; 3 no comparable history, or another verdict of --fail-on."
)]
pub struct Args {
    /// Results or folders of them; - for standard input
    #[arg(required = true)]
    results: Vec<PathBuf>,
    /// The branch to find the merge base with, unless --baseline-commit is given [default: the pull request's, else the default branch]
    #[arg(long, env = "PERFTRAIL_BASE_BRANCH", value_name = "BRANCH")]
    base_branch: Option<String>,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    gate: GateArgs,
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
    if args.output.format == Format::Influx {
        bail!("a check has no points to publish; choose another --format");
    }
    let (gate, (context, _), input) =
        (args.gate.gate(Some(DEFAULT_THRESHOLD)), args.context.load()?, Input::join(&args.results)?);
    let sides = Sides::without_baseline(&input.label, &input.logs)?;
    let mut gathered = args.metadata.gather(&sides.stated_metadata())?;
    gathered.add_surroundings()?;
    let Base { commit, branch } = match gathered.metadata.baseline_commit.take() {
        Some(commit) => Base { commit, branch: args.base_branch.clone() },
        None => merge_base(non_empty(&args.base_branch), "--baseline-commit")?,
    };
    gathered.report();
    let ancestry = serde_json::to_string(&Ancestry { commits: with_ancestors(&commit), branch })?;
    let form = saving::with_logs(
        saving::form(&gathered.metadata, &context)?.text("ancestry", ancestry),
        Side::Experiment,
        &input.logs,
    )?;
    let client = Client::for_reading(&args.store)?;
    let (Checked { mut comparison, baseline_run_ids }, _) = client.post_form("check", form)?;
    // Only here do the files have the user's names.
    comparison.warnings.retain(|warning| {
        matches!(
            warning.code,
            WarningCode::NoHistory | WarningCode::OlderBaseline | WarningCode::ShortHistory
        )
    });
    if let Some(warning) =
        comparison.warnings.iter_mut().find(|warning| warning.code == WarningCode::NoHistory && is_shallow())
    {
        warning.message += &format!("; also, {SHALLOW_REMEDY}");
    }
    comparison.warnings.extend(compare(sides).warnings);
    args.view.apply(&mut comparison)?;
    name_causes(&mut comparison, &input, &client, &baseline_run_ids)
        .unwrap_or_else(|error| output::warning(format_args!("no cause is named: {error:#}")));
    output::comparison::print(&comparison, &args.output, args.view.all, false, gate.as_ref())?;
    args.gate.conclude(gate.as_ref(), &comparison)
}

fn name_causes(
    comparison: &mut Comparison,
    input: &Input,
    client: &Client,
    baseline_runs: &[u64],
) -> Result<()> {
    let mut profiles = beside::load([&[], &input.profiles]);
    for id in baseline_runs.iter().filter(|_| comparison.summary.regressed > 0 && !input.profiles.is_empty())
    {
        for own in client
            .get::<AttachmentList>(&format!("runs/{id}/profiles"))?
            .profiles
            .into_iter()
            .filter(|own| own.side == Side::Experiment)
        {
            let read = read_profiles(
                &client.get_bytes(&format!("runs/{id}/profiles/{}", own.sha256))?,
                &own.in_app,
            )?;
            profiles[0].push((
                Target { pkg: Some(own.pkg), benchmark: Some(own.benchmark), ..Target::default() },
                read,
            ));
        }
    }
    beside::name_causes(comparison, &profiles);
    Ok(())
}
