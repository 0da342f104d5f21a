//! Functions, their costs and call trees, for people and for spreadsheets.

use perftrail_profile::{CallTree, FunctionUsage, Unit};
use perftrail_service::readable::amount;
use perftrail_text::{count, excerpt};

use super::Page;
use perftrail_text::table::{Cell, FAINT, Table};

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

pub fn share(value: i64, total: i64) -> Cell {
    Cell::maybe((total > 0).then(|| format!("{:.1}%", 100.0 * value as f64 / total as f64)), Cell::figure)
}

/// A sample type's name comes from a file, so a heading keeps only its harmless characters.
pub fn plain(name: &str) -> String {
    excerpt(name, 40).replace(|c: char| !c.is_alphanumeric() && !"_-:.".contains(c), " ")
}

pub fn unit_cell(unit: Option<Unit>) -> Cell {
    Cell::maybe(unit.map(Unit::as_str), Cell::label)
}

/// Go's names hold their package already.
pub fn package_cell(package: &str, name: &str) -> Cell {
    Cell::text(if name.strip_prefix(package).is_some_and(|rest| rest.starts_with('.')) {
        ""
    } else {
        package
    })
    .styled(FAINT)
}

/// The exact values under [`USAGE_COLUMNS`].
pub fn usage_cells(FunctionUsage { fingerprint, package, name, usage }: &FunctionUsage) -> Vec<Cell> {
    let mut cells =
        vec![Cell::figure(fingerprint), Cell::text(package), Cell::text(name), Cell::label(usage.in_app)];
    cells.extend([usage.own, usage.total].map(|value| Cell::maybe(usage.known(value), Cell::figure)));
    cells.extend([usage.charged, usage.waiting, usage.count as i64, usage.min, usage.max].map(Cell::figure));
    cells
}

/// Each node with its depth, callers first and the heaviest first.
pub fn depth_first(tree: &CallTree) -> Vec<(usize, usize)> {
    // The last entry holds the roots.
    let mut children = vec![Vec::new(); tree.nodes.len() + 1];
    let mut lightest_first = Vec::from_iter(0..tree.nodes.len());
    lightest_first.sort_by_key(|&node| tree.nodes[node].total.abs());
    lightest_first
        .into_iter()
        .for_each(|node| children[tree.nodes[node].parent.unwrap_or(tree.nodes.len())].push(node));

    let mut pending: Vec<_> = children[tree.nodes.len()].iter().map(|&root| (root, 0)).collect();
    let next = || {
        pending
            .pop()
            .inspect(|&(node, depth)| pending.extend(children[node].iter().map(|&child| (child, depth + 1))))
    };
    std::iter::from_fn(next).collect()
}

pub fn add_tree(page: &mut Page, tree: &CallTree, all: bool) {
    let unit = tree.sample_type.unit;
    let mut shown = depth_first(tree);
    shown
        .retain(|&(node, _)| all || tree.nodes[node].total.abs() as f64 >= NOTABLE_SHARE * tree.total as f64);
    page.table(Table::new(&["Total", "", "Self", "Function"]).with_rows(shown.iter().map(
        |&(node, depth)| {
            let (node, function) = (&tree.nodes[node], &tree.functions[tree.nodes[node].function]);
            let name = Cell::text(format!("{}{}", "· ".repeat(depth.min(MAX_INDENT)), function.name));
            let own = Cell::maybe((node.own != 0).then(|| amount(node.own, unit)), Cell::figure);
            [
                Cell::figure(amount(node.total, unit)),
                share(node.total, tree.total),
                own,
                if function.in_app { name } else { name.styled(FAINT) },
            ]
        },
    )));
    if shown.len() < tree.nodes.len() {
        page.line(format!(
            "{} under 0.5% not shown; --all lists them.",
            count(tree.nodes.len() - shown.len(), "call")
        ));
    }
}
