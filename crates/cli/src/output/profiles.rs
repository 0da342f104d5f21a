//! Functions, their costs and call trees, for people and for spreadsheets.

use std::io::{self, Write};

use perftrail_model::readable::amount;
use perftrail_profile::{CallTree, FunctionUsage, Unit};
use perftrail_text::table::{Cell, FAINT, Table, write_csv};
use perftrail_text::{count, excerpt};

use super::page::Page;

/// The CSV headings of [`usage_cells`].
pub const USAGE_COLUMNS: [&str; 11] = [
    "fingerprint",
    "package",
    "name",
    "in_app",
    "self",
    "total",
    "charged",
    "waiting",
    "count",
    "min",
    "max",
];
/// A tree for people leaves out calls below this share.
const NOTABLE_SHARE: f64 = 0.005;
/// Deeper calls are not indented further.
const MAX_INDENT: usize = 60;
const MAX_SANITISED_CHARS: usize = 40;

/// The value as a percentage of the total.
pub fn share_cell(value: i64, total: i64) -> Cell {
    if total <= 0 {
        return Cell::default();
    }
    Cell::figure(format!("{:.1}%", 100.0 * value as f64 / total as f64))
}

/// Keeps only the harmless characters of a name from a profile, such as that of a sample type or a thread,
/// so that it can stand in a [`Page`]'s heading or line.
pub fn sanitised(name: &str) -> String {
    excerpt(name, MAX_SANITISED_CHARS).replace(|c: char| !c.is_alphanumeric() && !"_-:.".contains(c), " ")
}

pub fn unit_cell(unit: Option<Unit>) -> Cell {
    Cell::maybe(unit.map(Unit::as_str), Cell::label)
}

/// A function's package, unless its name starts with that already, as Go's names do.
pub fn package_cell(package: &str, name: &str) -> Cell {
    let is_in_name = name.strip_prefix(package).is_some_and(|rest| rest.starts_with('.'));
    Cell::text(if is_in_name { "" } else { package }).styled(FAINT)
}

/// The exact values under [`USAGE_COLUMNS`].
pub fn usage_cells(FunctionUsage { fingerprint, package, name, usage }: &FunctionUsage) -> Vec<Cell> {
    let mut cells =
        vec![Cell::figure(fingerprint), Cell::text(package), Cell::text(name), Cell::label(usage.in_app)];
    cells.extend([usage.own, usage.total].map(|value| Cell::maybe(usage.known(value), Cell::figure)));
    cells.extend([usage.charged, usage.waiting, usage.count as i64, usage.min, usage.max].map(Cell::figure));
    cells
}

/// Adds the tree as an indented table. Without `all`, small calls are left out.
pub fn add_tree(page: &mut Page, tree: &CallTree, all: bool) {
    let mut lines = tree_lines(tree);
    if !all {
        lines.retain(|line| tree.nodes[line.node].total.abs() as f64 >= NOTABLE_SHARE * tree.total as f64);
    }
    let rows = lines.iter().map(|line| tree_cells(tree, line));
    page.table(Table::new(&["Total", "", "Self", "Function"]).with_rows(rows));
    if tree.is_estimate {
        page.line("The file has only callers and callees, so this tree is an estimate. Each function's own figures are exact.");
    }
    let hidden = tree.nodes.len() - lines.len();
    if hidden > 0 {
        page.line(format!("{} under 0.5% not shown; --all lists them.", count(hidden, "call")));
    }
}

pub fn write_tree_csv(out: &mut dyn Write, tree: &CallTree) -> io::Result<()> {
    let rows = tree_lines(tree).into_iter().map(|line| {
        let node = &tree.nodes[line.node];
        let function = &tree.functions[node.function];
        [
            Cell::figure(line.depth),
            Cell::text(&function.package),
            Cell::text(&function.name),
            Cell::figure(node.own),
            Cell::figure(node.total),
            unit_cell(Some(tree.sample_type.unit)),
        ]
    });
    write_csv(out, &["depth", "package", "name", "self", "total", "unit"], rows)
}

/// One line of a printed call tree.
struct TreeLine {
    /// An index into the tree's nodes.
    node: usize,
    depth: usize,
}

/// Lists the nodes depth first: a caller, and then its callees from the heaviest down.
fn tree_lines(tree: &CallTree) -> Vec<TreeLine> {
    // The stack below reverses the order, so each list has the lightest first.
    let mut lightest_first: Vec<_> = (0..tree.nodes.len()).collect();
    lightest_first.sort_by_key(|&node| tree.nodes[node].total.abs());
    let mut stack = Vec::new();
    let mut children = vec![Vec::new(); tree.nodes.len()];
    for node in lightest_first {
        match tree.nodes[node].parent {
            Some(parent) => children[parent].push(node),
            None => stack.push(TreeLine { node, depth: 0 }),
        }
    }

    let mut lines = Vec::new();
    while let Some(line) = stack.pop() {
        stack.extend(children[line.node].iter().map(|&node| TreeLine { node, depth: line.depth + 1 }));
        lines.push(line);
    }
    lines
}

fn tree_cells(tree: &CallTree, line: &TreeLine) -> [Cell; 4] {
    let node = &tree.nodes[line.node];
    let function = &tree.functions[node.function];
    let amount_cell = |value| Cell::figure(amount(value, tree.sample_type.unit));
    let name = Cell::text(format!("{}{}", "· ".repeat(line.depth.min(MAX_INDENT)), function.name));
    [
        amount_cell(node.total),
        share_cell(node.total, tree.total),
        if node.own == 0 { Cell::default() } else { amount_cell(node.own) },
        if function.in_app { name } else { name.styled(FAINT) },
    ]
}
