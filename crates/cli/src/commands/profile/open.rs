//! `perftrail profile tree` and `perftrail profile export`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anstyle::Style;
use anyhow::{Context, Result, bail};
use perftrail_profile::CallTree;
use perftrail_service::profiles::{MergedTree, OpenedProfile, Window};
use perftrail_text::{count, grouped};
use serde::Serialize;

use crate::args::{OutputArgs, StoreArgs};
use crate::client::{Client, encoded};
use crate::commands::functions::FilterArgs;
use crate::output::usage::{add_tree, depth_first, plain, unit_cell};
use crate::output::{self, Page};
use crate::{Exit, with_query};
use perftrail_service::readable::amount;
use perftrail_text::table::{Cell, write_csv};

#[derive(clap::Args)]
#[command(
    after_help = "With an ID, --since and --until open that time of a continuous profile, across its chunks, and JSON also has the \
    timeline. Without one, the latest profiles that match are merged: 100, or --limit."
)]
pub struct TreeArgs {
    /// An id from `perftrail examples`
    #[arg(conflicts_with_all = ["release", "environment", "service", "transaction"])]
    id: Option<String>,
    /// Only this thread [default: the transaction's, else all]
    #[arg(long, value_name = "THREAD_ID", requires = "id")]
    thread: Option<String>,
    /// List small calls too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Args)]
pub struct ExportArgs {
    /// An id from `perftrail examples`
    id: String,
    /// The bytes as they were sent, or a conversion
    #[arg(long, default_value = "original", value_parser = ["original", "pprof", "speedscope"])]
    format: String,
    /// Convert only this thread
    #[arg(long, value_name = "THREAD_ID")]
    thread: Option<String>,
    /// Convert this sample type [default: the profile's own]
    #[arg(long, value_name = "TYPE")]
    sample_type: Option<String>,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn tree(args: &TreeArgs) -> Result<Exit> {
    let (client, filter) = (Client::for_reading(&args.store)?, args.filter.filter());
    match &args.id {
        Some(id) => {
            let window = Window {
                thread: args.thread.clone(),
                since: filter.since,
                until: filter.until,
                sample_type: filter.sample_type,
            };
            let opened: OpenedProfile =
                client.get(with_query!(format!("profiles/{}/tree", encoded(id)), &window))?;
            let thread =
                opened.thread_id.as_deref().map_or(String::new(), |id| format!(" on thread {}", plain(id)));
            let chunks = if opened.tree.profiles > 1 {
                format!(", in {} chunks", opened.tree.profiles)
            } else {
                String::new()
            };
            print_tree(args, &opened, &opened.tree, format!("{thread} from {:.3}{chunks}", opened.start))
        }
        None => {
            let merged: MergedTree =
                client.get(with_query!("tree", &filter, [("limit", args.output.limit)]))?;
            let of_all = if merged.matching > merged.tree.profiles as u64 {
                format!(", the latest of {}", grouped(merged.matching))
            } else {
                String::new()
            };
            print_tree(
                args,
                &merged,
                &merged.tree,
                format!(" in {}{of_all}", count(merged.tree.profiles, "profile")),
            )
        }
    }
}

fn print_tree(args: &TreeArgs, document: &impl Serialize, tree: &CallTree, origin: String) -> Result<Exit> {
    if tree.truncated {
        output::warning(
            "the tree or its timeline is too large and was cut; choose fewer profiles, one thread or a shorter time",
        );
    }
    let csv = |out: &mut dyn std::io::Write| {
        write_csv(
            out,
            &["depth", "package", "name", "self", "total", "unit"],
            depth_first(tree).into_iter().map(|(node, depth)| {
                let (node, function) = (&tree.nodes[node], &tree.functions[tree.nodes[node].function]);
                let unit = unit_cell(Some(tree.sample_type.unit));
                [
                    Cell::figure(depth),
                    Cell::text(&function.package),
                    Cell::text(&function.name),
                    Cell::figure(node.own),
                    Cell::figure(node.total),
                    unit,
                ]
            }),
        )
    };
    output::print_document(args.output.format, document, csv, || {
        let mut page = Page::default();
        page.heading(
            format!(
                "{}: {}{origin}",
                plain(&tree.sample_type.name),
                amount(tree.total, tree.sample_type.unit)
            ),
            Style::new(),
        );
        add_tree(&mut page, tree, args.all);
        page
    })?;
    Ok(Exit::Done)
}

pub fn export(args: &ExportArgs) -> Result<Exit> {
    let window =
        Window { thread: args.thread.clone(), sample_type: args.sample_type.clone(), ..Window::default() };
    let path =
        with_query!(format!("profiles/{}/export", encoded(&args.id)), [("format", &args.format)], &window);
    let bytes = Client::for_reading(&args.store)?.get_bytes(path)?;
    match args.output.as_ref().filter(|file| file.as_os_str() != "-") {
        Some(file) => {
            std::fs::write(file, bytes).with_context(|| format!("cannot write {}", file.display()))?
        }
        None if std::io::stdout().is_terminal() => {
            bail!("a profile is not for a terminal; give --output FILE, or redirect it")
        }
        None => output::print(|out| out.write_all(&bytes))?,
    }
    Ok(Exit::Done)
}
