//! `perftrail profile add`.

use std::path::PathBuf;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use perftrail_profile::Notice;
use perftrail_service::profiles::Receipt;
use perftrail_text::{count, parse_instant};
use perftrail_web::AddOptions;
use serde::Serialize;

use crate::args::{InAppArgs, OutputArgs, RetentionArgs, StoreArgs, non_empty};
use crate::client::Client;
use crate::{Exit, output, with_query};
use perftrail_text::table::{Cell, Table, write_csv};

#[derive(clap::Args)]
pub struct Args {
    /// Profiles in any format of `profile top`; - for standard input
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The release that was profiled [default: the file's own]
    #[arg(long)]
    release: Option<String>,
    /// Like production [default: the file's own]
    #[arg(long)]
    environment: Option<String>,
    /// The service that was profiled
    #[arg(long)]
    service: Option<String>,
    /// When it started: a date, or RFC 3339 [default: the file's own time, else now]
    #[arg(long, value_name = "TIME", value_parser = parse_instant)]
    at: Option<Timestamp>,
    #[command(flatten)]
    attach: super::attach::Args,
    #[command(flatten)]
    in_app: InAppArgs,
    #[command(flatten)]
    retention: RetentionArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(Default, Serialize)]
struct Added {
    profiles: Vec<AddedProfile>,
    spans: usize,
    skipped: Vec<Notice>,
}

#[derive(Serialize)]
struct AddedProfile {
    file: String,
    id: String,
    duplicate: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    if let Some(run_id) = args.attach.run {
        return super::attach::run(
            &Client::for_reading(&args.store)?,
            run_id,
            &args.attach,
            &args.files,
            &args.in_app.prefixes(),
            args.output.format,
        );
    }
    let client = Client::for_writing(&args.store)?;
    let [release, environment, service] =
        [&args.release, &args.environment, &args.service].map(|text| non_empty(text).map(str::to_owned));
    let in_app = Some(args.in_app.prefixes().join(",")).filter(|prefixes| !prefixes.is_empty());
    let options = AddOptions {
        release,
        environment,
        service,
        at: args.at,
        in_app,
        retention_days: args.retention.retention_days,
    };
    let path = with_query!("profiles", &options);

    if args.at.is_some_and(|at| at > Timestamp::now() + SignedDuration::from_hours(24)) {
        output::warning("--at is in the future, so these profiles will count as the latest until then");
    }
    let (mut added, mut exit) = (Added::default(), Exit::Done);
    // One bad file does not hold back the others.
    for (file, name) in args.files.iter().map(|file| (file, file.display().to_string())) {
        match super::read_file(file).and_then(|bytes| client.post_bytes::<Receipt>(path, bytes)) {
            Ok(Receipt { profiles, spans, skipped }) => {
                let is_worth_telling =
                    |notice: &&Notice| !notice.reason.is_routine() || profiles.is_empty() && spans == 0;
                skipped
                    .iter()
                    .filter(is_worth_telling)
                    .for_each(|notice| output::warning(format_args!("{name}: {notice}")));
                added.profiles.extend(profiles.into_iter().map(|item| AddedProfile {
                    file: name.clone(),
                    id: item.id,
                    duplicate: item.duplicate,
                }));
                added.spans += spans;
                added.skipped.extend(skipped);
            }
            Err(error) => {
                output::error(format_args!("{name}: {error:#}"));
                exit = Exit::Failure;
            }
        }
    }

    let rows = |state: fn(bool) -> Cell| {
        added
            .profiles
            .iter()
            .map(move |item| [Cell::text(&item.id), Cell::text(&item.file), state(item.duplicate)])
    };
    let page = || {
        Table::new(&["Id", "File", ""])
            .with_rows(rows(|duplicate| {
                Cell::label(if duplicate { "already stored, with its first settings" } else { "" })
            }))
            .into()
    };
    output::print_document(
        args.output.format,
        &added,
        |out| write_csv(out, &["id", "file", "duplicate"], rows(Cell::label)),
        page,
    )?;
    let new = count(added.profiles.iter().filter(|item| !item.duplicate).count(), "new profile");
    let spans =
        if added.spans > 0 { format!(" and {}", count(added.spans, "transaction")) } else { String::new() };
    output::status(format_args!("Stored {new}{spans} in {}", client.location));
    Ok(exit)
}
