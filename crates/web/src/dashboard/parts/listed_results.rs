//! All results of a comparison as a [`Listing`], with its tabs and its search.

use maud::{Markup, html};
use perftrail_bench::readable::Packages;
use perftrail_bench::{Comparison, Row};

use super::listing::{self, ListedRow, Listing};
use super::results::{self, RowExtras};

/// `extras` is called with each row and its position in the comparison.
pub fn section(
    comparison: &Comparison,
    packages: &Packages,
    extras: impl Fn(usize, &Row) -> RowExtras,
) -> Markup {
    let is_recorded = results::is_recorded(comparison);
    let listed = |(index, row): (usize, &Row)| {
        let markup = results::row(row, packages, is_recorded, extras(index, row));
        let tab = if row.derived_from.is_some() { "" } else { row.verdict.as_str() };
        ListedRow::new(markup, &[&row.pkg, &row.name, &row.unit]).in_tab(tab)
    };
    let mut listing = Listing::new(comparison.results.iter().enumerate().map(listed));
    for key in results::sort_keys() {
        listing = listing.with_order(key, sorted_positions(&comparison.results, key));
    }
    let sort_heading = |class: &str, title: &str, key: &str| {
        html! { th class=(class) { a href="#" data-order=(key) { (title) } } }
    };
    let tabs = results::verdict_tabs(comparison);
    html! {
        div.toolbar {
            @if tabs.len() > 1 {
                nav.tabs aria-label="Verdict" {
                    @for (value, label) in tabs { a href="#" data-verdict=(value) { (label) } }
                }
            }
            (listing::search_field())
        }
        div.recorded[is_recorded] { (results::table(sort_heading, listing.first_rows())) }
        (listing.footer())
    }
}

fn sorted_positions(rows: &[Row], key: &str) -> Vec<usize> {
    let mut sorted: Vec<&Row> = rows.iter().collect();
    results::sort(&mut sorted, key);
    sorted.into_iter().filter_map(|row| rows.element_offset(row)).collect()
}
