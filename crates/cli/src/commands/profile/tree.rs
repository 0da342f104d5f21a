//! `perftrail profile tree`: the call tree of one stored profile, or of many merged.

use anstyle::Style;
use anyhow::Result;
use perftrail_api::{AsDocument, Client, Documented};
use perftrail_model::ProfileWindow;
use perftrail_model::readable::amount;
use perftrail_profile::CallTree;
use perftrail_text::{count, grouped};

use crate::args::OutputArgs;
use crate::exit::Exit;
use crate::filters::ProfileFilterArgs;
use crate::output::profiles::{add_tree, sanitised, write_tree_csv};
use crate::output::{self, Page};
use crate::storage::StoreArgs;

/// The arguments of `perftrail profile tree`.
#[derive(clap::Args)]
#[command(after_help = "With an ID, --since and --until open that time of a continuous profile, \
    across its chunks, and JSON also has the timeline. \
    Without one, the latest profiles that match are merged: 100, or --limit.")]
pub struct Args {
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
    filter: ProfileFilterArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let client = args.store.client()?;
    match &args.id {
        Some(id) => print_one(&client, args, id)?,
        None => print_merged(&client, args)?,
    }
    Ok(Exit::Done)
}

fn print_one(client: &Client, args: &Args, id: &str) -> Result<()> {
    let filter = args.filter.to_filter()?;
    let window = ProfileWindow {
        keeps_lines: false,
        thread: args.thread.clone(),
        since: filter.since,
        until: filter.until,
        sample_type: filter.sample_type,
    };
    let opened = client.open_example(id, &window)?;
    let mut origin = format!("from {:.3}", opened.start);
    if let Some(thread) = &opened.thread_id {
        origin = format!("on thread {} {origin}", sanitised(thread));
    }
    if opened.tree.profiles > 1 {
        origin += &format!(", in {} chunks", opened.tree.profiles);
    }
    print_tree(args, &opened, &opened.tree, &origin)
}

fn print_merged(client: &Client, args: &Args) -> Result<()> {
    let filter = args.filter.to_filter()?;
    let merged = client.merged_tree(&filter, args.output.limit)?;
    let mut origin = format!("in {}", count(merged.tree.profiles, "profile"));
    if merged.matching > merged.tree.profiles as u64 {
        origin += &format!(", the latest of {}", grouped(merged.matching));
    }
    print_tree(args, &merged, &merged.tree, &origin)
}

/// `origin` ends the heading, and says which profiles the tree was made of.
fn print_tree(args: &Args, answer: &impl Documented, tree: &CallTree, origin: &str) -> Result<()> {
    if tree.truncated {
        output::warning(
            "the tree or its timeline is too large and was cut; \
             choose fewer profiles, one thread or a shorter time",
        );
    }
    let page = || {
        let sample_type = sanitised(&tree.sample_type.name);
        let total = amount(tree.total, tree.sample_type.unit);
        let mut page = Page::default();
        page.heading(format!("{sample_type}: {total} {origin}"), Style::new());
        add_tree(&mut page, tree, args.all);
        page
    };
    output::print_document(args.output.format, &AsDocument(answer), |out| write_tree_csv(out, tree), page)
}
