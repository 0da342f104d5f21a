//! `perftrail explain`: the functions behind a slowdown.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::ArgGroup;
use perftrail_api::AsDocument;
use perftrail_measure::{Range, source_diff};
use perftrail_model::{Attachment, Example, ExplainQuery, Explanation};
use perftrail_profile::diff::{Diff, Patch};
use perftrail_profile::{Profile, StandaloneDiffError, standalone_diff};
use perftrail_service::read_profiles;
use perftrail_text::table::{Cell, Table, write_csv};

use crate::args::{InAppArgs, OutputArgs, max_rows};
use crate::exit::Exit;
use crate::filters::ProfileFilterArgs;
use crate::inputs::read_profile;
use crate::output::causes::add_diff;
use crate::output::{self, Page};
use crate::storage::StoreArgs;

/// People see this many functions, unless `--limit` says otherwise.
const SCREENFUL: u32 = 5;
const MAX_RATIO: f64 = 1e9;

/// The arguments of `perftrail explain`, which has three kinds of subject.
#[derive(clap::Args)]
#[command(group(ArgGroup::new("subject").required(true).args(["change", "profiles", "releases"])))]
pub struct Args {
    /// An id from `perftrail changes`
    #[arg(
        value_name = "CHANGE_ID",
        conflicts_with_all = ["environment", "service", "transaction", "labels", "sample_type"]
    )]
    change: Option<u64>,
    /// Two profiles in any format, or two folders of them; needs no store
    #[arg(
        long,
        num_args = 2,
        value_names = ["OLD", "NEW"],
        conflicts_with_all = ["environment", "service", "transaction", "labels"]
    )]
    profiles: Vec<PathBuf>,
    /// The stored profiles of two releases
    #[arg(long, num_args = 2, value_names = ["OLD", "NEW"])]
    releases: Vec<String>,
    /// Which of the change's series, counted from 0 [default: the worst that has a cause]
    #[arg(long, value_name = "N", requires = "change")]
    series: Option<usize>,
    /// The commits behind the two sides: marks the edited functions, and shows the lines
    #[arg(long, value_name = "OLD..NEW")]
    diff: Option<String>,
    /// With --profiles: how much slower NEW was measured to be, like 1.4 or +40%
    #[arg(long, conflicts_with_all = ["change", "releases"], value_parser = ratio, allow_hyphen_values = true)]
    ratio: Option<f64>,
    #[command(flatten)]
    in_app: InAppArgs,
    #[command(flatten)]
    filter: ProfileFilterArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let filter = args.filter.to_filter()?;
    let patch = args.diff.as_deref().map(read_diff).transpose()?;
    let mut explanation = if let [old, new] = &args.profiles[..] {
        compare_files([old, new], args, filter.sample_type.as_deref(), patch.as_deref())?
    } else {
        let query = ExplainQuery {
            run: None,
            change: args.change,
            series: args.series,
            baseline: args.releases.first().cloned(),
            experiment: args.releases.get(1).cloned(),
        };
        args.store.client()?.explain(&query, &filter, patch)?
    };
    let limit = max_rows(args.output.limit_for_people(SCREENFUL));
    let page = page(&explanation, limit);
    explanation.diff.functions.truncate(limit);
    let csv = |out: &mut dyn Write| write_rows(out, &explanation.diff);
    output::print_document(args.output.format, &AsDocument(&explanation), csv, || page)?;
    Ok(Exit::Done)
}

fn read_diff(range: &str) -> Result<String> {
    let Range { old, new } = Range::parse(range)?;
    source_diff(&old, &new)
}

fn ratio(text: &str) -> Result<f64, &'static str> {
    let ratio = match text.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| 1.0 + percent / 100.0),
        None => text.trim().trim_end_matches('x').parse(),
    };
    let is_plausible = |ratio: &f64| (1.0 / MAX_RATIO..=MAX_RATIO).contains(ratio);
    ratio.ok().filter(is_plausible).ok_or("write the new cost over the old one, like 1.4 or +40%")
}

fn compare_files(
    paths: [&Path; 2],
    args: &Args,
    sample_type: Option<&str>,
    patch: Option<&str>,
) -> Result<Explanation> {
    let in_app = args.in_app.prefixes();
    let [old, new] = paths.map(|path| read_side(path, &in_app));
    match standalone_diff(&[old?, new?], sample_type, args.ratio, patch.map(Patch::parse).as_ref()) {
        Ok(diff) => Ok(diff.into()),
        Err(StandaloneDiffError::NoSampleType { side, problem }) => {
            bail!("{}: {problem}", paths[side].display())
        }
        Err(error) => Err(error.into()),
    }
}

/// The profiles in a file, or in the files of a folder. There is at least one.
fn read_side(path: &Path, in_app: &[String]) -> Result<Vec<Profile>> {
    let files = if path.is_dir() { visible_files(path)? } else { vec![path.to_owned()] };
    if files.is_empty() {
        bail!("{} has no files; give a profile, or a folder of them", path.display());
    }
    let mut profiles = Vec::new();
    for file in files {
        let name = || file.display().to_string();
        let raw = read_profile(&file).with_context(name)?;
        profiles.extend(read_profiles(&raw, in_app, true).with_context(name)?);
    }
    Ok(profiles)
}

/// The files directly in a folder that are not hidden, sorted by name.
fn visible_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if entry.path().is_file() && !entry.file_name().as_encoded_bytes().starts_with(b".") {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

fn write_rows(out: &mut dyn Write, diff: &Diff) -> io::Result<()> {
    let headings = [
        "fingerprint",
        "package",
        "name",
        "is_cause",
        "baseline",
        "experiment",
        "change",
        "error",
        "is_edited",
        "sample_type",
    ];
    let rows = diff.functions.iter().map(|suspect| {
        [
            Cell::figure(&suspect.function.fingerprint),
            Cell::text(&suspect.function.package),
            Cell::text(&suspect.function.name),
            Cell::label(suspect.is_cause),
            Cell::exact(suspect.baseline),
            Cell::exact(suspect.experiment),
            Cell::exact(suspect.change),
            Cell::exact(suspect.error),
            Cell::maybe(suspect.is_edited, Cell::label),
            Cell::text(&diff.sample_type.name),
        ]
    });
    write_csv(out, &headings, rows)
}

fn page(explanation: &Explanation, limit: usize) -> Page {
    let Explanation { profiles, examples, .. } = explanation;
    let mut sources = source_rows(explanation, "before", &profiles.baseline, &examples.baseline);
    sources.extend(source_rows(explanation, "after", &profiles.experiment, &examples.experiment));

    let mut page = Page::default();
    add_diff(&mut page, &explanation.diff, None, limit);
    page.table(Table::new(&["Examples", "From", "Profile"]).with_rows(sources));
    page
}

/// A row for each of one side's profiles that the user could open: the benchmark's, then production's.
fn source_rows(
    explanation: &Explanation,
    side: &str,
    attachments: &[Attachment],
    examples: &[Example],
) -> Vec<[Cell; 3]> {
    let benchmark = explanation.series.as_ref().map(|series| format!("{} {}", series.name, series.unit));
    let benchmark = benchmark.unwrap_or_default();
    let mut rows = Vec::new();
    for attachment in attachments {
        let profile = format!("{} of run {}", attachment.name, attachment.run_id);
        rows.push([Cell::label(side), Cell::text(&benchmark), Cell::text(profile)]);
    }
    for example in examples {
        let origin = format!("production {}", example.release.as_deref().unwrap_or_default());
        let profile = example.url.as_ref().unwrap_or(&example.id);
        rows.push([Cell::label(side), Cell::text(origin.trim()), Cell::text(profile)]);
    }
    rows
}
