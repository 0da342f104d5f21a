//! `perftrail examples`: the profiles behind one function.

use std::io::{self, Write};

use anstyle::Style;
use anyhow::{Result, bail};
use perftrail_profile::Unit;
use perftrail_service::profiles::Examples;
use perftrail_service::{Cursor, ExampleOrder, ExampleQuery};

use super::functions::FilterArgs;
use crate::args::{OutputArgs, StoreArgs, one_of};
use crate::client::Client;
use crate::output::usage::{plain, unit_cell};
use crate::output::{self, Page};
use crate::{Exit, with_query};
use perftrail_service::readable::amount;
use perftrail_text::table::{Cell, Table, write_csv};

#[derive(clap::Args)]
pub struct Args {
    /// A name, PACKAGE:NAME or a fingerprint
    function: String,
    /// Which come first; typical ones are nearest to the median
    #[arg(long, default_value = "worst", value_parser = one_of::<ExampleOrder>(&["worst", "typical", "latest"]))]
    order: ExampleOrder,
    /// Only profiles in which it is charged at least this: like 20ms or 4MiB, or a number in its unit
    #[arg(long, value_name = "AMOUNT", value_parser = bound)]
    min: Option<Bound>,
    /// Only profiles in which it is charged at most this
    #[arg(long, value_name = "AMOUNT", value_parser = bound)]
    max: Option<Bound>,
    /// Continue a list from its next_cursor
    #[arg(long)]
    cursor: Option<Cursor>,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(Clone, Copy)]
struct Bound {
    value: i64,
    unit: Option<Unit>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let client = Client::for_reading(&args.store)?;
    let [min, max] = [args.min, args.max].map(|bound| bound.map(|bound| bound.value));
    if min.zip(max).is_some_and(|(min, max)| min > max) {
        bail!("--min is above --max, so nothing can match");
    }
    let query = ExampleQuery {
        order: args.order,
        min,
        max,
        limit: args.output.limit_for_people(10),
        cursor: args.cursor,
    };
    let found: Examples =
        client.get(with_query!("examples", [("function", &args.function)], args.filter.filter(), &query))?;
    match found.unit {
        None => args.filter.explain_empty(&client)?,
        Some(unit)
            if [args.min, args.max]
                .iter()
                .any(|bound| bound.and_then(|bound| bound.unit).is_some_and(|given| given != unit)) =>
        {
            bail!(
                "these profiles are in {}, which --min or --max is not; change that, or --sample-type",
                unit.as_str()
            );
        }
        Some(_) if found.examples.is_empty() => {
            output::status("No matching profile has this function; widen the filters, --min or --max.")
        }
        Some(_) => {}
    }
    output::print_document(args.output.format, &found, |out| write_rows(out, &found), || page(&found))?;
    Ok(Exit::Done)
}

fn page(found: &Examples) -> Page {
    let mut page = Page::default();
    let (Some(unit), Some(first)) = (found.unit, found.examples.first()) else { return page };
    let function = &found.function;
    page.table(Table::new(&["Function", "Package", "Fingerprint"]).with_rows([[
        Cell::text(&function.name),
        Cell::text(&function.package),
        Cell::label(&function.fingerprint),
    ]]));
    page.heading(
        format!("Examples, by charged {}", plain(found.sample_type.as_deref().unwrap_or_default())),
        Style::new(),
    );
    let headings =
        ["Charged", "Longest", "Stretches", "Start (UTC)", "Transaction", "Release", "Thread", "Id"];
    page.table(Table::new(&headings).with_rows(found.examples.iter().map(|example| {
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
    })));
    let thread = first
        .thread_id
        .as_deref()
        .filter(|_| first.is_continuous)
        .map_or(String::new(), |id| format!(" --thread {}", plain(id)));
    page.line(format!(
        "Open the first with `perftrail profile tree {}{thread}`; `perftrail profile export ID` saves one.",
        first.id
    ));
    if let Some(cursor) = found.next_cursor {
        page.line(format!("There are more: raise --limit, or add `--cursor {cursor}`."));
    }
    page
}

fn write_rows(out: &mut dyn Write, found: &Examples) -> io::Result<()> {
    #[rustfmt::skip]
    let headings = [
        "id", "profile_id", "is_continuous", "start", "end", "thread_id", "transaction_name", "release", "environment", "service", "url",
        "min", "max", "sum", "count", "unit",
    ];
    write_csv(
        out,
        &headings,
        found.examples.iter().map(|example| {
            let mut cells = vec![
                Cell::text(&example.id),
                Cell::text(&example.profile_id),
                Cell::label(example.is_continuous),
                Cell::label(example.start),
                Cell::label(example.end),
            ];
            let texts = [
                &example.thread_id,
                &example.transaction_name,
                &example.release,
                &example.environment,
                &example.service,
                &example.url,
            ];
            cells.extend(texts.map(|text| Cell::maybe(text.as_ref(), Cell::text)));
            cells.extend([example.min, example.max, example.sum, example.count as i64].map(Cell::figure));
            cells.push(unit_cell(found.unit));
            cells
        }),
    )
}

/// Takes amounts as perftrail prints them.
fn bound(text: &str) -> Result<Bound, &'static str> {
    const EXPECTED: &str = "write a time like 20ms or 1.5s, a size like 4MiB, or a plain number";
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let (scale, unit) = match text.trim()[number.len()..].to_lowercase().as_str() {
        "" => (1.0, None),
        "k" => (1e3, None),
        "ns" => (1.0, Some(Unit::Ns)),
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
    number
        .trim()
        .parse::<f64>()
        .map(|number| Bound { value: (number * scale).round() as i64, unit })
        .map_err(|_| EXPECTED)
}
