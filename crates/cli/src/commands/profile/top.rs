//! `perftrail profile top`.

use std::path::PathBuf;

use anstyle::Style;
use anyhow::{Context, Result, anyhow, bail};
use perftrail_profile::{ReadOptions, Selection, Top, TopBuilder, read_in_parts, unpack};
use perftrail_text::count;

use crate::Exit;
use crate::args::{InAppArgs, OutputArgs, key_value};
use crate::output::usage::{USAGE_COLUMNS, package_cell, plain, share, unit_cell, usage_cells};
use crate::output::{self, Page};
use perftrail_service::readable::amount;
use perftrail_text::table::{Cell, Table, write_csv};

#[derive(clap::Args)]
pub struct Args {
    /// pprof, a Sentry profile or envelope, .cpuprofile, speedscope, folded stacks or `perf script` text; - for standard input
    file: PathBuf,
    /// Like cpu or alloc_space [default: the file's own]
    #[arg(long, value_name = "TYPE")]
    sample_type: Option<String>,
    /// Only pprof samples with this label; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    label: Vec<(String, String)>,
    #[command(flatten)]
    in_app: InAppArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (mut top, sample_types) = summarise(args).with_context(|| args.file.display().to_string())?;
    let all = top.functions.len();
    top.functions.truncate(args.output.limit_for_people(20).map_or(usize::MAX, |limit| limit as usize));
    let unit = top.sample_type.unit;
    let csv = |out: &mut dyn std::io::Write| {
        let rows = top.functions.iter().map(|function| {
            usage_cells(function).into_iter().chain([unit_cell(Some(unit))]).collect::<Vec<_>>()
        });
        write_csv(out, &[&USAGE_COLUMNS[..], &["unit"]].concat(), rows)
    };
    output::print_document(args.output.format, &top, csv, || {
        let mut page = Page::default();
        page.heading(
            format!(
                "{}: {} in {}",
                plain(&top.sample_type.name),
                amount(top.total, unit),
                count(all, "function")
            ),
            Style::new(),
        );
        page.table(Table::new(&["Self", "", "Total", "", "Charged", "Function", "Package"]).with_rows(
            top.functions.iter().map(|function| {
                let (usage, figure) = (function.usage, |value| Cell::figure(amount(value, unit)));
                let (name, package) =
                    (Cell::text(&function.name), package_cell(&function.package, &function.name));
                [
                    figure(usage.own),
                    share(usage.own, top.total),
                    figure(usage.total),
                    share(usage.total, top.total),
                    figure(usage.charged),
                    name,
                    package,
                ]
            }),
        ));
        if top.functions.len() < all {
            page.line(format!(
                "{} not shown; --limit shows more.",
                count(all - top.functions.len(), "function")
            ));
        }
        if sample_types.len() > 1 {
            page.line(format!("--sample-type takes {}.", sample_types.join(", ")));
        }
        page
    })?;
    Ok(Exit::Done)
}

/// Also returns the names of the file's sample types.
fn summarise(args: &Args) -> Result<(Top, Vec<String>)> {
    let content = unpack(&super::read_file(&args.file)?, &mut |_| true)?;
    let options = ReadOptions { labels: args.label.clone(), in_app: args.in_app.prefixes(), counts: None };
    let (mut top, mut first) = (TopBuilder::default(), None);
    let notices = read_in_parts(&content, &options, &mut |profile| {
        let (_, chosen) = first.get_or_insert_with(|| {
            (profile.sample_types.clone(), profile.sample_type_named(args.sample_type.as_deref()))
        });
        chosen
            .iter()
            .for_each(|&sample_type| top.add(profile, &Selection { sample_type, ..Selection::default() }));
    })?;
    let mut problems = notices.iter().filter(|notice| !notice.reason.is_routine());
    let Some((sample_types, chosen)) = first else {
        bail!(problems.next().map_or(
            "the envelope holds no profile; give one with a `profile` or `profile_chunk` item".to_owned(),
            ToString::to_string
        ));
    };
    problems.for_each(|notice| output::warning(format_args!("{}: {notice}", args.file.display())));

    let chosen = sample_types[chosen.map_err(|problem| anyhow!(problem))?].clone();
    Ok((top.finish(chosen), sample_types.iter().map(|found| plain(&found.name)).collect()))
}
