//! `perftrail profile top`: the costliest functions of one file.

use std::io::{self, Write};
use std::path::PathBuf;

use anstyle::Style;
use anyhow::{Context, Result, bail};
use perftrail_api::AsDocument;
use perftrail_model::readable::{amount, short_name};
use perftrail_profile::{
    FileTop, FunctionUsage, LineUsage, Meaning, Notice, ReadOptions, SampleType, Top, top_of_file, unpack,
};
use perftrail_text::count;
use perftrail_text::table::{Cell, Table, write_csv};

use crate::args::{InAppArgs, OutputArgs, key_value, max_rows};
use crate::exit::Exit;
use crate::inputs::read_profile;
use crate::output::profiles::{USAGE_COLUMNS, package_cell, sanitised, share_cell, unit_cell, usage_cells};
use crate::output::{self, Page};

/// People see this many functions, unless `--limit` says otherwise.
const SCREENFUL: u32 = 20;

/// The arguments of `perftrail profile top`.
#[derive(clap::Args)]
pub struct Args {
    /// pprof, JFR, cProfile, callgrind, .cpuprofile, a Chrome trace, a Firefox or samply profile, speedscope,
    /// OTLP, Sentry's formats, folded stacks or `perf script` text; - for standard input
    file: PathBuf,
    /// Like cpu or alloc_space [default: the file's own]
    #[arg(long, value_name = "TYPE")]
    sample_type: Option<String>,
    /// Only samples with this label; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    label: Vec<(String, String)>,
    /// Rank lines of the source, and not functions
    #[arg(long)]
    lines: bool,
    #[command(flatten)]
    in_app: InAppArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    if super::add::url_of(&args.file).is_some() {
        bail!("`profile top` takes a file; give the address to `perftrail profile add`");
    }
    let FileTop { mut top, sample_types } =
        read_top(args).with_context(|| args.file.display().to_string())?;
    if args.lines {
        return print_lines(top, args);
    }
    let all_functions = top.functions.len();
    top.functions.truncate(max_rows(args.output.limit_for_people(SCREENFUL)));
    let page = || page(&top, all_functions, &sample_types);
    output::print_document(args.output.format, &AsDocument(&top), |out| write_rows(out, &top), page)?;
    Ok(Exit::Done)
}

/// Reads the file, and warns of what was skipped in it.
fn read_top(args: &Args) -> Result<FileTop> {
    let content = unpack(&read_profile(&args.file)?, &mut |_| true)?;
    let options = ReadOptions {
        labels: args.label.clone(),
        in_app: args.in_app.prefixes(),
        keeps_lines: args.lines,
        ..ReadOptions::default()
    };
    let warn = &mut |problem: &Notice| output::warning(format_args!("{}: {problem}", args.file.display()));
    Ok(top_of_file(&content, &options, args.sample_type.as_deref(), warn)?)
}

fn write_rows(out: &mut dyn Write, top: &Top) -> io::Result<()> {
    let rows = top.functions.iter().map(|function| {
        let mut cells = usage_cells(function);
        cells.extend([unit_cell(Some(top.sample_type.unit)), Cell::text(&top.sample_type.name)]);
        cells
    });
    write_csv(out, &[&USAGE_COLUMNS[..], &["unit", "sample_type"]].concat(), rows)
}

/// `all_functions` is how many there were before the limit.
fn page(top: &Top, all_functions: usize, sample_types: &[SampleType]) -> Page {
    let sample_type = sanitised(&top.sample_type.name);
    let total = amount(top.total, top.sample_type.unit);
    let rows = top.functions.iter().map(|function| function_cells(function, top));

    let mut page = Page::default();
    page.heading(format!("{sample_type}: {total} in {}", count(all_functions, "function")), Style::new());
    page.table(Table::new(&["Self", "", "Total", "", "Charged", "Function", "Package"]).with_rows(rows));
    if top.sample_type.meaning == Meaning::Total {
        page.line("These are totals since the process began. Stored profiles count only what was added since the last.");
    }
    let hidden = all_functions - top.functions.len();
    if hidden > 0 {
        page.line(format!("{} not shown; --limit shows more.", count(hidden, "function")));
    }
    if sample_types.len() > 1 {
        let names: Vec<_> = sample_types.iter().map(|sample_type| sanitised(&sample_type.name)).collect();
        page.line(format!("--sample-type takes {}.", names.join(", ")));
    }
    page
}

fn function_cells(function: &FunctionUsage, top: &Top) -> [Cell; 7] {
    let usage = function.usage;
    let amount_cell = |value| Cell::figure(amount(value, top.sample_type.unit));
    [
        amount_cell(usage.own),
        share_cell(usage.own, top.total),
        amount_cell(usage.total),
        share_cell(usage.total, top.total),
        amount_cell(usage.charged),
        Cell::text(&function.name),
        package_cell(&function.package, &function.name),
    ]
}

fn print_lines(mut top: Top, args: &Args) -> Result<Exit> {
    let (all_lines, unit) = (top.lines.len(), top.sample_type.unit);
    if all_lines == 0 {
        bail!(
            "{} has no line numbers; leave out --lines. The text of `perf script` has them with `-F +srcline`",
            args.file.display()
        );
    }
    let limit = max_rows(args.output.limit_for_people(SCREENFUL));
    top.lines.truncate(limit);
    top.functions.truncate(limit);
    let exact_cells = |LineUsage { package, name, file, line, own, total }: &LineUsage| {
        let [file, package, name] = [file, package, name].map(Cell::text);
        [
            file,
            Cell::figure(line),
            package,
            name,
            Cell::figure(own),
            Cell::figure(total),
            unit_cell(Some(unit)),
        ]
    };
    let headings = ["file", "line", "package", "name", "self", "total", "unit"];
    let csv = |out: &mut dyn Write| write_csv(out, &headings, top.lines.iter().map(exact_cells));
    output::print_document(args.output.format, &AsDocument(&top), csv, || page_of_lines(&top, all_lines))?;
    Ok(Exit::Done)
}

fn page_of_lines(top: &Top, all_lines: usize) -> Page {
    let unit = top.sample_type.unit;
    let rows = top.lines.iter().map(|usage| {
        [
            Cell::figure(amount(usage.own, unit)),
            share_cell(usage.own, top.total),
            Cell::figure(amount(usage.total, unit)),
            share_cell(usage.total, top.total),
            Cell::text(format!("{}:{}", usage.file, usage.line)),
            Cell::text(short_name(&usage.name)),
        ]
    });
    let (sample_type, total) = (sanitised(&top.sample_type.name), amount(top.total, unit));
    let mut page = Page::default();
    page.heading(format!("{sample_type}: {total} on {}", count(all_lines, "line")), Style::new());
    page.table(Table::new(&["Self", "", "Total", "", "Line", "Function"]).with_rows(rows));
    if all_lines > top.lines.len() {
        page.line(format!("{} not shown; --limit shows more.", count(all_lines - top.lines.len(), "line")));
    }
    page
}
