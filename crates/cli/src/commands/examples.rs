//! `perftrail examples`: the profiles behind one function.

use std::io::{self, Write};

use anstyle::Style;
use anyhow::{Result, bail};
use perftrail_api::AsDocument;
use perftrail_model::readable::amount;
use perftrail_model::{Cursor, Example, ExampleOrder, ExamplePage, ExampleQuery};
use perftrail_profile::Unit;
use perftrail_text::table::{Cell, Table, write_csv};

use crate::args::{OutputArgs, one_of};
use crate::exit::Exit;
use crate::filters::ProfileFilterArgs;
use crate::output::profiles::{sanitised, unit_cell};
use crate::output::{self, Page};
use crate::storage::StoreArgs;

/// People see this many examples, unless `--limit` says otherwise.
const SCREENFUL: u32 = 10;
const CSV_COLUMNS: [&str; 17] = [
    "id",
    "profile_id",
    "is_continuous",
    "start",
    "end",
    "thread_id",
    "transaction_name",
    "release",
    "environment",
    "service",
    "url",
    "min",
    "max",
    "sum",
    "count",
    "unit",
    "sample_type",
];

/// The arguments of `perftrail examples`.
#[derive(clap::Args)]
pub struct Args {
    /// A name, PACKAGE:NAME or a fingerprint
    function: String,
    /// Which come first; typical ones are nearest to the median
    #[arg(
        long,
        default_value = "worst",
        value_parser = one_of::<ExampleOrder>(&["worst", "typical", "latest"])
    )]
    order: ExampleOrder,
    /// Only profiles in which it is charged at least this: like 20ms or 4MiB, or a number in its unit
    #[arg(long, value_name = "AMOUNT", value_parser = parse_amount)]
    min: Option<Amount>,
    /// Only profiles in which it is charged at most this
    #[arg(long, value_name = "AMOUNT", value_parser = parse_amount)]
    max: Option<Amount>,
    /// Continue a list from its next_cursor
    #[arg(long)]
    cursor: Option<Cursor>,
    #[command(flatten)]
    filter: ProfileFilterArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

/// The value of `--min` or `--max`.
#[derive(Clone, Copy)]
struct Amount {
    /// In nanoseconds for a time, and in bytes for a size.
    value: i64,
    /// None for a plain number, which is taken to be in the unit of the profiles.
    unit: Option<Unit>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let client = args.store.client()?;
    if let (Some(min), Some(max)) = (args.min, args.max)
        && min.value > max.value
    {
        bail!("--min is above --max, so nothing can match");
    }
    let query = ExampleQuery {
        order: args.order,
        min: args.min.map(|min| min.value),
        max: args.max.map(|max| max.value),
        limit: args.output.limit_for_people(SCREENFUL),
        cursor: args.cursor,
    };
    let list = client.examples(&args.function, &args.filter.to_filter()?, &query)?;
    // The unit comes from the profiles, so without one there were none.
    if let Some(unit) = list.unit {
        check_units(args, unit)?;
        if list.examples.is_empty() {
            output::status("No matching profile has this function; widen the filters, --min or --max.");
        }
    } else {
        args.filter.explain_no_match(&client)?;
    }
    output::print_document(
        args.output.format,
        &AsDocument(&list),
        |out| write_rows(out, &list),
        || page(&list),
    )?;
    Ok(Exit::Done)
}

/// Refuses a time as a bound on sizes, and the reverse.
fn check_units(args: &Args, profiles_unit: Unit) -> Result<()> {
    for bound in [args.min, args.max].into_iter().flatten() {
        if bound.unit.is_some_and(|unit| unit != profiles_unit) {
            bail!(
                "these profiles are in {}, which --min or --max is not; change that, or --sample-type",
                profiles_unit.as_str()
            );
        }
    }
    Ok(())
}

fn page(list: &ExamplePage) -> Page {
    let mut page = Page::default();
    let (Some(unit), Some(first)) = (list.unit, list.examples.first()) else { return page };
    let function = &list.function;
    page.table(Table::new(&["Function", "Package", "Fingerprint"]).with_rows([[
        Cell::text(&function.name),
        Cell::text(&function.package),
        Cell::label(&function.fingerprint),
    ]]));

    let sample_type = sanitised(list.sample_type.as_deref().unwrap_or_default());
    page.heading(format!("Examples, by charged {sample_type}"), Style::new());
    let headings =
        ["Charged", "Longest", "Stretches", "Start (UTC)", "Transaction", "Release", "Thread", "Id"];
    let rows = list.examples.iter().map(|example| readable_cells(example, unit));
    page.table(Table::new(&headings).with_rows(rows));

    let thread = match &first.thread_id {
        Some(id) if first.is_continuous => format!(" --thread {}", sanitised(id)),
        _ => String::new(),
    };
    page.line(format!(
        "Open the first with `perftrail profile tree {}{thread}`; `perftrail profile export ID` saves one.",
        first.id
    ));
    if let Some(cursor) = list.next_cursor {
        page.line(format!("There are more: raise --limit, or add `--cursor {cursor}`."));
    }
    page
}

fn readable_cells(example: &Example, unit: Unit) -> [Cell; 8] {
    [
        Cell::figure(amount(example.sum, unit)),
        Cell::figure(amount(example.max, unit)),
        Cell::figure(example.count),
        Cell::label(example.start.strftime("%Y-%m-%d %H:%M:%S")),
        Cell::maybe(example.transaction_name.as_ref(), Cell::text),
        Cell::maybe(example.release.as_ref(), Cell::text),
        Cell::maybe(example.thread_id.as_ref(), Cell::text),
        Cell::text(&example.id),
    ]
}

fn write_rows(out: &mut dyn Write, list: &ExamplePage) -> io::Result<()> {
    write_csv(out, &CSV_COLUMNS, list.examples.iter().map(|example| exact_cells(example, list)))
}

fn exact_cells(example: &Example, list: &ExamplePage) -> [Cell; CSV_COLUMNS.len()] {
    [
        Cell::text(&example.id),
        Cell::text(&example.profile_id),
        Cell::label(example.is_continuous),
        Cell::label(example.start),
        Cell::label(example.end),
        Cell::maybe(example.thread_id.as_ref(), Cell::text),
        Cell::maybe(example.transaction_name.as_ref(), Cell::text),
        Cell::maybe(example.release.as_ref(), Cell::text),
        Cell::maybe(example.environment.as_ref(), Cell::text),
        Cell::maybe(example.service.as_ref(), Cell::text),
        Cell::maybe(example.url.as_ref(), Cell::text),
        Cell::figure(example.min),
        Cell::figure(example.max),
        Cell::figure(example.sum),
        Cell::figure(example.count),
        unit_cell(list.unit),
        Cell::maybe(list.sample_type.as_ref(), Cell::text),
    ]
}

/// Takes amounts as perftrail prints them.
fn parse_amount(text: &str) -> Result<Amount, &'static str> {
    const EXPECTED: &str = "write a time like 20ms or 1.5s, a size like 4MiB, or a plain number";
    let text = text.trim();
    let number = text.trim_end_matches(char::is_alphabetic);
    let suffix = text[number.len()..].to_lowercase();
    let (scale, unit) = match suffix.as_str() {
        "" => (1.0, None),
        "k" => (1e3, None),
        "ns" => (1.0, Some(Unit::Ns)),
        // The micro sign and the Greek letter look alike.
        "us" | "µs" | "μs" => (1e3, Some(Unit::Ns)),
        "ms" => (1e6, Some(Unit::Ns)),
        "s" => (1e9, Some(Unit::Ns)),
        "min" => (60e9, Some(Unit::Ns)),
        "b" => (1.0, Some(Unit::Bytes)),
        "kb" => (1e3, Some(Unit::Bytes)),
        "mb" => (1e6, Some(Unit::Bytes)),
        "gb" => (1e9, Some(Unit::Bytes)),
        "kib" => (1024.0, Some(Unit::Bytes)),
        "mib" => (1_048_576.0, Some(Unit::Bytes)),
        "gib" => (1_073_741_824.0, Some(Unit::Bytes)),
        _ => return Err(EXPECTED),
    };
    let number: f64 = number.trim().parse().map_err(|_| EXPECTED)?;
    Ok(Amount { value: (number * scale).round() as i64, unit })
}
