//! `perftrail profile add`: stores files as production profiles, or with `--run` as a benchmark's.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use perftrail_api::Client;
use perftrail_api::Documented;
use perftrail_api::documents::{AddOptions, Notice};
use perftrail_model::Receipt;
use perftrail_text::table::{Cell, Table, write_csv};
use perftrail_text::{count, parse_instant};
use serde::Serialize;

use super::attach::{self, AttachArgs};
use crate::args::{InAppArgs, OutputArgs, RetentionArgs, non_empty_owned};
use crate::exit::Exit;
use crate::inputs::read_profile;
use crate::output::{self, Page};
use crate::storage::StoreArgs;

/// An `--at` may be this far ahead without a warning, since the date may be that of another time zone.
const TOLERATED_FUTURE: SignedDuration = SignedDuration::from_hours(24);

/// The arguments of `perftrail profile add`.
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
    attach: AttachArgs,
    #[command(flatten)]
    in_app: InAppArgs,
    #[command(flatten)]
    retention: RetentionArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

/// The receipts of all files together, which is the command's JSON.
#[derive(Default, Serialize)]
struct Added {
    profiles: Vec<AddedProfile>,
    /// How many transactions the files held.
    spans: usize,
    skipped: Vec<Notice>,
}

#[derive(Serialize)]
struct AddedProfile {
    file: String,
    id: String,
    /// Whether the store had the profile already.
    duplicate: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let Some(run_id) = args.attach.run else { return add_to_production(args) };
    let client = args.store.client()?;
    attach::run(&client, run_id, &args.attach, &args.files, &args.in_app, args.output.format)?;
    Ok(Exit::Done)
}

fn add_to_production(args: &Args) -> Result<Exit> {
    let client = args.store.client_for_saving()?;
    let options = AddOptions {
        release: non_empty_owned(&args.release),
        environment: non_empty_owned(&args.environment),
        service: non_empty_owned(&args.service),
        at: args.at,
        in_app: args.in_app.to_parameter(),
        retention_days: args.retention.retention_days,
    };
    if args.at.is_some_and(|at| at > Timestamp::now() + TOLERATED_FUTURE) {
        output::warning("--at is in the future, so these profiles will count as the latest until then");
    }

    let mut added = Added::default();
    let mut exit = Exit::Done;
    for file in &args.files {
        let name = file.display().to_string();
        match upload(&client, file, &options) {
            Ok(receipt) => {
                warn_of_skipped(&name, &receipt);
                added.add(&name, receipt);
            }
            // One bad file does not hold back the others.
            Err(error) => {
                output::error(format_args!("{name}: {error:#}"));
                exit = Exit::Failure;
            }
        }
    }

    output::print_document(args.output.format, &added, |out| added.write_rows(out), || added.page())?;
    output::status(format_args!("Stored {} in {}", added.summary(), client.location));
    Ok(exit)
}

fn upload(client: &Client, file: &Path, options: &AddOptions) -> Result<Receipt> {
    let raw = read_profile(file)?;
    Ok(client.add_profile(options, raw)?)
}

/// Routine omissions are only worth telling when they explain why a file yielded nothing.
fn warn_of_skipped(file: &str, receipt: &Receipt) {
    let yielded_nothing = receipt.profiles.is_empty() && receipt.spans == 0;
    for notice in &receipt.skipped {
        if yielded_nothing || !notice.reason.is_routine() {
            output::warning(format_args!("{file}: {notice}"));
        }
    }
}

impl Added {
    fn add(&mut self, file: &str, receipt: Receipt) {
        for item in receipt.profiles {
            self.profiles.push(AddedProfile {
                file: file.to_owned(),
                id: item.id,
                duplicate: item.duplicate,
            });
        }
        self.spans += receipt.spans;
        self.skipped.extend(receipt.skipped.iter().map(Documented::to_document));
    }

    /// Like `2 new profiles and 1 transaction`.
    fn summary(&self) -> String {
        let mut summary =
            count(self.profiles.iter().filter(|profile| !profile.duplicate).count(), "new profile");
        if self.spans > 0 {
            summary += &format!(" and {}", count(self.spans, "transaction"));
        }
        summary
    }

    fn write_rows(&self, out: &mut dyn Write) -> io::Result<()> {
        let cells = |profile: &AddedProfile| {
            [Cell::text(&profile.id), Cell::text(&profile.file), Cell::label(profile.duplicate)]
        };
        write_csv(out, &["id", "file", "duplicate"], self.profiles.iter().map(cells))
    }

    fn page(&self) -> Page {
        let rows = self.profiles.iter().map(|profile| {
            let remark = if profile.duplicate { "already stored, with its first settings" } else { "" };
            [Cell::text(&profile.id), Cell::text(&profile.file), Cell::label(remark)]
        });
        Table::new(&["Id", "File", ""]).with_rows(rows).into()
    }
}
