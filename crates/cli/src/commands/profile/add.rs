//! `perftrail profile add`: stores files as production profiles, or with `--run` as a benchmark's.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use perftrail_api::Client;
use perftrail_api::Documented;
use perftrail_api::documents::{AddOptions, LabelList, Notice};
use perftrail_model::{Receipt, distinct_labels};
use perftrail_profile::MAX_PROFILE_BYTES;
use perftrail_server::{Endpoint, FetchLimits, PROFILES};
use perftrail_text::table::{Cell, Table, write_csv};
use perftrail_text::{count, parse_instant};
use serde::Serialize;

use super::attach::{self, AttachArgs};
use crate::args::{InAppArgs, OutputArgs, RetentionArgs, key_value, non_empty_owned};
use crate::exit::Exit;
use crate::inputs::read_profile;
use crate::output::{self, Page};
use crate::storage::StoreArgs;

/// For how long the CPU of a service is profiled, unless the URL says.
const CPU_SECONDS: u64 = 10;
const FETCH_LIMITS: FetchLimits =
    FetchLimits { timeout: Duration::from_secs(60), max_bytes: MAX_PROFILE_BYTES as u64 };

/// The arguments of `perftrail profile add`.
#[derive(clap::Args)]
pub struct Args {
    /// Profiles in any format of `profile top`, or the URL of one or of a Go service; - for standard input
    #[arg(required = true, value_name = "FILE_OR_URL")]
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
    /// A label for the whole profile, like instance=web-1; repeatable
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = key_value, conflicts_with = "run")]
    labels: Vec<(String, String)>,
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
    if args.files.iter().any(|file| url_of(file).is_some()) {
        bail!("only files can be attached to a run; download the profile first");
    }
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
        labels: LabelList(distinct_labels(args.labels.clone()).map_err(anyhow::Error::msg)?),
        retention_days: args.retention.retention_days,
    };

    let mut added = Added::default();
    let mut exit = Exit::Done;
    for input in inputs(&args.files)? {
        let name = input.name();
        match input.upload(&client, &options) {
            Ok(receipt) => {
                warn_of_skipped(&name, &receipt);
                if receipt.index_lags {
                    output::warning(format_args!(
                        "{name}: it is safe in the archive, but is not indexed yet"
                    ));
                }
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

/// Where one profile comes from.
enum Input<'a> {
    File(&'a Path),
    Url(Endpoint),
}

pub fn url_of(argument: &Path) -> Option<&str> {
    argument.to_str().filter(|text| text.starts_with("http://") || text.starts_with("https://"))
}

fn inputs(arguments: &[PathBuf]) -> Result<Vec<Input<'_>>> {
    let mut inputs = Vec::new();
    for argument in arguments {
        match url_of(argument) {
            Some(url) => {
                inputs.extend(Endpoint::all_at(url, &PROFILES, CPU_SECONDS)?.into_iter().map(Input::Url))
            }
            None => inputs.push(Input::File(argument)),
        }
    }
    Ok(inputs)
}

impl Input<'_> {
    fn name(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Url(endpoint) => endpoint.shown(),
        }
    }

    fn upload(&self, client: &Client, options: &AddOptions) -> Result<Receipt> {
        let endpoint = match self {
            Self::File(path) => return Ok(client.add_profile(options, read_profile(path)?)?),
            Self::Url(endpoint) => endpoint,
        };
        let mut options = options.clone();
        if endpoint.is_of_a_process() {
            options.labels.0.entry("instance".to_owned()).or_insert(endpoint.instance());
        }
        if endpoint.seconds() > 0 {
            output::status(format_args!("Profiling {} for {} s", endpoint.instance(), endpoint.seconds()));
        }
        Ok(client.add_profile(&options, endpoint.fetch(&endpoint.client()?, FETCH_LIMITS)?)?)
    }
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
