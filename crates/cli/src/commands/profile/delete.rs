//! `perftrail profile delete` and `perftrail profile expire`.

use anyhow::{Result, bail};
use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;
use perftrail_api::AsDocument;
use perftrail_model::{ProfileSelection, distinct_labels};
use perftrail_text::count;
use perftrail_text::table::{Cell, write_csv};

use crate::args::{OutputArgs, key_value, time_bound};
use crate::exit::Exit;
use crate::output::{self, Page};
use crate::storage::StoreArgs;

/// The arguments of `perftrail profile delete`. No filter comes from the environment or may be empty, since one
/// that a script forgot to set would widen the selection.
#[derive(clap::Args)]
pub struct Args {
    /// The profiles' ids, as `profile add` and `examples` show them
    ids: Vec<String>,
    /// Only those that start from this time on: an age like 7d, a date, or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time_bound)]
    since: Option<Timestamp>,
    /// Only those that start up to this time
    #[arg(long, value_name = "TIME", value_parser = time_bound)]
    until: Option<Timestamp>,
    /// Only of this release
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    release: Option<String>,
    /// Only of this environment
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    environment: Option<String>,
    /// Only of this service
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    service: Option<String>,
    /// Only with this label on the whole profile; repeatable
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = key_value)]
    labels: Vec<(String, String)>,
    /// Delete what the filters select. Without it and without ids, they are only counted
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

/// The arguments of `perftrail profile expire`.
#[derive(clap::Args)]
pub struct ExpireArgs {
    /// The clock is right. Without it, the profiles are only counted
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    output::check_plain_format(args.output.format)?;
    let selection = ProfileSelection {
        ids: args.ids.iter().map(|id| id.trim().to_owned()).collect(),
        since: args.since,
        until: args.until,
        release: args.release.clone(),
        environment: args.environment.clone(),
        service: args.service.clone(),
        labels: distinct_labels(args.labels.clone()).map_err(anyhow::Error::msg)?,
    };
    let is_confirmed = args.yes || !args.ids.is_empty();
    let deletion = args.store.client()?.delete_profiles(&selection, is_confirmed)?;
    let profiles =
        format!("{} of project {}", count(deletion.profiles as usize, "profile"), deletion.project);
    if !is_confirmed && deletion.profiles > 0 {
        bail!("this would delete {profiles} for good; give --yes to do so");
    }
    output::deletions::print_one(args.output.format, &deletion)?;
    output::status(format_args!("Deleted {profiles}"));
    Ok(Exit::Done)
}

pub fn expire(args: &ExpireArgs) -> Result<Exit> {
    output::check_plain_format(args.output.format)?;
    let expiry = args.store.client()?.expire(args.yes)?;
    let profiles = count(expiry.profiles as usize, "profile");
    if !args.yes && expiry.profiles > 0 {
        bail!(
            "the clock says {:.0}, by which {profiles} would be deleted for good; give --yes if that time is right",
            expiry.now
        );
    }
    let cells = [Cell::label(expiry.now), Cell::figure(expiry.profiles)];
    output::print_document(
        args.output.format,
        &AsDocument(&expiry),
        |out| write_csv(out, &["now", "profiles"], [cells]),
        Page::default,
    )?;
    output::status(format_args!("Deleted {profiles} that had expired by {:.0}", expiry.now));
    Ok(Exit::Done)
}
