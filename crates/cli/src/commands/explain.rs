//! `perftrail explain`: the functions behind a slowdown.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::ArgGroup;
use perftrail_profile::Profile;
use perftrail_profile::diff::{Basis, Differ, Source};
use perftrail_service::explain::{Explanation, Question, read_profiles};
use perftrail_service::readable::{diff_amount, diff_basis, short_name};
use perftrail_text::table::{Cell, Table, write_csv};

use super::functions::FilterArgs;
use crate::args::{InAppArgs, OutputArgs, StoreArgs};
use crate::client::Client;
use crate::output::{self, Page};
use crate::{Exit, with_query};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("subject").required(true).args(["change", "profiles", "releases"])))]
pub struct Args {
    /// An id from `perftrail changes`
    #[arg(value_name = "CHANGE_ID", conflicts_with_all = ["environment", "service", "transaction", "sample_type"])]
    change: Option<u64>,
    /// Two profiles in any format, or two folders of them; needs no store
    #[arg(long, num_args = 2, value_names = ["OLD", "NEW"], conflicts_with_all = ["environment", "service", "transaction"])]
    profiles: Vec<PathBuf>,
    /// The stored profiles of two releases
    #[arg(long, num_args = 2, value_names = ["OLD", "NEW"])]
    releases: Vec<String>,
    /// Which of the change's series, counted from 0 [default: the worst that has a cause]
    #[arg(long, value_name = "N", requires = "change")]
    series: Option<usize>,
    #[command(flatten)]
    in_app: InAppArgs,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let filter = args.filter.filter();
    let mut found = match &args.profiles[..] {
        [old, new] => compare_files([old, new], args, filter.sample_type.as_deref())?,
        _ => {
            let question = Question {
                change: args.change,
                series: args.series,
                baseline: args.releases.first().cloned(),
                experiment: args.releases.get(1).cloned(),
            };
            Client::for_reading(&args.store)?.get(with_query!("explanation", &question, &filter))?
        }
    };
    found.diff.functions.truncate(args.output.limit_for_people(5).map_or(usize::MAX, |limit| limit as usize));
    let rows =
        found.diff.functions.iter().map(|suspect| {
            let function = &suspect.function;
            let names = [
                Cell::figure(&function.fingerprint),
                Cell::text(&function.package),
                Cell::text(&function.name),
                Cell::label(suspect.is_cause),
            ];
            Vec::from_iter(names.into_iter().chain(
                [suspect.baseline, suspect.experiment, suspect.change, suspect.error].map(Cell::exact),
            ))
        });
    let headings =
        ["fingerprint", "package", "name", "is_cause", "baseline", "experiment", "change", "error"];
    output::print_document(
        args.output.format,
        &found,
        |out| write_csv(out, &headings, rows),
        || page(&found),
    )?;
    Ok(Exit::Done)
}

fn compare_files(paths: [&PathBuf; 2], args: &Args, sample_type: Option<&str>) -> Result<Explanation> {
    let [old, new] = paths.map(|path| read_all(path, &args.in_app.prefixes()));
    let sides = [old?, new?];
    let is_per_transaction = sides.iter().flatten().all(|profile| {
        profile.origin.transaction.is_some() && profile.origin.transaction == sides[0][0].origin.transaction
    });
    let mut differ = Differ::default();
    for (side, profiles) in sides.iter().enumerate() {
        for profile in profiles {
            // What is in use at the end says little about what a program allocates.
            let of_heap =
                || profile.sample_type_named(Some("alloc_space")).ok().filter(|_| sample_type.is_none());
            let index = of_heap()
                .map_or_else(|| profile.sample_type_named(sample_type), Ok)
                .map_err(|problem| anyhow!("{}: {problem}", paths[side].display()))?;
            let weight = if is_per_transaction { 1.0 / profiles.len() as f64 } else { 1.0 };
            differ.add(
                side,
                Source { weight, is_transaction: is_per_transaction, ..Source::whole(profile, index) },
            );
        }
    }
    Ok(differ.finish(if is_per_transaction { Basis::Transaction } else { Basis::TypicalFunction })?.0.into())
}

/// At least one.
fn read_all(path: &Path, in_app: &[String]) -> Result<Vec<Profile>> {
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        files = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        files.retain(|file| {
            file.is_file() && file.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
        });
        files.sort();
        anyhow::ensure!(
            !files.is_empty(),
            "{} has no files; give a profile, or a folder of them",
            path.display()
        );
    }
    let read = |file: &PathBuf| {
        super::profile::read_file(file)
            .and_then(|raw| Ok(read_profiles(&raw, in_app)?))
            .with_context(|| file.display().to_string())
    };
    Ok(files.iter().map(read).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn page(found: &Explanation) -> Page {
    let (mut page, diff) = (Page::default(), &found.diff);
    // A name must not end the code span that it stands in.
    let name = diff
        .cause()
        .map(|cause| perftrail_text::excerpt(short_name(&cause.function.name), 200))
        .unwrap_or_default();
    page.heading(found.summary.replacen(&name, &name.replace('`', "'"), 1), anstyle::Style::new());
    let shown =
        diff.functions.iter().enumerate().filter(|(rank, suspect)| *rank == 0 || suspect.change > 0.0);
    page.table(Table::new(&["Function", "Before", "After", "Change", "±", "Explains", "Where"]).with_rows(
        shown.map(|(_, suspect)| {
            let (function, amount) = (&suspect.function, |value| diff_amount(diff, value));
            let place = function.file.as_ref().map(|file| {
                format!("{file}{}", function.line.map_or(String::new(), |line| format!(":{line}")))
            });
            let share = suspect
                .share
                .filter(|_| suspect.is_cause)
                .map_or("unclear".to_owned(), |share| format!("{:.0}%", 100.0 * share));
            [
                Cell::text(format!(
                    "{}{}",
                    short_name(&function.name),
                    if suspect.is_new { " (new)" } else { "" }
                )),
                Cell::figure(amount(suspect.baseline)),
                Cell::figure(amount(suspect.experiment)),
                Cell::figure(format!(
                    "{}{}",
                    if suspect.change > 0.0 { "+" } else { "" },
                    amount(suspect.change)
                )),
                Cell::figure(amount(2.0 * suspect.error)),
                Cell::figure(share),
                Cell::maybe(place, Cell::text),
            ]
        }),
    ));
    page.line(diff_basis(diff));
    let mut sources = Vec::new();
    for (side, profiles, examples) in [
        ("before", &found.profiles.baseline, &found.examples.baseline),
        ("after", &found.profiles.experiment, &found.examples.experiment),
    ] {
        let subject =
            found.series.as_ref().map_or(String::new(), |series| format!("{} {}", series.name, series.unit));
        sources.extend(profiles.iter().map(|profile| {
            [
                Cell::label(side),
                Cell::text(&subject),
                Cell::text(format!("{} of run {}", profile.name, profile.run_id)),
            ]
        }));
        sources.extend(examples.iter().map(|example| {
            let origin = format!("production {}", example.release.as_deref().unwrap_or_default());
            [
                Cell::label(side),
                Cell::text(origin.trim()),
                Cell::text(example.url.as_ref().unwrap_or(&example.id)),
            ]
        }));
    }
    page.table(Table::new(&["Examples", "From", "Profile"]).with_rows(sources));
    page
}
