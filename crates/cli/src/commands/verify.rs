//! `perftrail verify`.

use anyhow::Result;
use perftrail_service::{Damage, DataFolder, Verified, verify};
use perftrail_text::count;
use perftrail_text::table::{Cell, write_csv};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::args::{OutputArgs, max_rows};
use crate::exit::Exit;
use crate::output::{self, Page};
use crate::storage::DataArgs;

/// People get this many findings, unless they ask for more.
const SCREENFUL: u32 = 20;

/// The arguments of `perftrail verify`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    data: DataArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    output::check_plain_format(args.output.format)?;
    let folder = DataFolder::locate(&args.data.to_options())?;
    // A backup may be checked from a machine that has no folder yet.
    if folder.may_have_data() {
        folder.create()?;
    }
    let runtime = Runtime::new()?;
    let verified = verify(&folder.storage, runtime.handle().clone())?;
    let shown =
        &verified.damage[..verified.damage.len().min(max_rows(args.output.limit_for_people(SCREENFUL)))];
    let rows = shown.iter().map(|it| [&it.object, &it.problem, &it.cost].map(Cell::text));
    output::print_document(
        args.output.format,
        &document(&verified, shown),
        |out| write_csv(out, &["object", "problem", "cost"], rows),
        || page(shown),
    )?;

    let finding = match verified.damage.len() {
        0 => "nothing is damaged".to_owned(),
        found if found > shown.len() => {
            format!("found {}, which --limit or --format json lists", count(found, "fault"))
        }
        found => format!("found {}", count(found, "fault")),
    };
    output::status(format_args!(
        "Checked {}, {}, {} and the indexes: {finding}",
        count(verified.events as usize, "event"),
        count(verified.logs as usize, "log"),
        count(verified.segments as usize, "segment"),
    ));
    Ok(if verified.damage.is_empty() { Exit::Done } else { Exit::Failure })
}

fn document(Verified { events, logs, segments, records, .. }: &Verified, damage: &[Damage]) -> Value {
    let damage = damage.iter().map(|it| json!({"object": it.object, "problem": it.problem, "cost": it.cost}));
    json!({"events": events, "logs": logs, "segments": segments, "records": records, "damage": Vec::from_iter(damage)})
}

fn page(damage: &[Damage]) -> Page {
    let mut page = Page::default();
    damage.iter().for_each(|finding| page.line(finding));
    page
}
