//! A list that is searched, sorted and paged without a server: in a report, and on a static site.
//!
//! A browser is slow to lay out thousands of rows. So the element `#rows` holds only the first ones, and all
//! rows go into the file as text, from which `list.js` shows those that the reader asks for.

use std::collections::BTreeMap;

use maud::{Markup, PreEscaped, html};
use perftrail_text::grouped;
use serde::{Serialize, Serializer};

use super::text;

/// The script that a page with a listing must ask for.
pub const SCRIPT: &str = "list.js";
/// The key of the default order.
const DEFAULT_ORDER: &str = "";
/// This many rows show even without the script, which some hosts of CI artifacts block.
const ROWS_PER_PAGE: usize = 200;

/// All rows of a list, with the orders that they can be shown in.
pub struct Listing {
    rows: Vec<ListedRow>,
    /// For each key, the positions of the rows.
    orders: BTreeMap<&'static str, Vec<usize>>,
}

/// A row as the script gets it. In JSON it is an array, which keeps the file small.
pub struct ListedRow {
    html: String,
    /// The tab that lists it, besides that of all rows.
    tab: &'static str,
    /// The lower-case text that a search looks in.
    search_text: String,
}

impl ListedRow {
    pub fn new(markup: Markup, searched: &[&str]) -> Self {
        Self { html: markup.into_string(), tab: "", search_text: searched.join(" ").to_lowercase() }
    }

    pub fn in_tab(self, tab: &'static str) -> Self {
        Self { tab, ..self }
    }
}

impl Serialize for ListedRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.html, self.tab, &self.search_text).serialize(serializer)
    }
}

impl Listing {
    /// The rows' own order is the default, unless [`Self::with_order`] replaces it.
    pub fn new(rows: impl IntoIterator<Item = ListedRow>) -> Self {
        let rows = Vec::from_iter(rows);
        Self { orders: [(DEFAULT_ORDER, (0..rows.len()).collect())].into(), rows }
    }

    pub fn with_order(mut self, key: &'static str, positions: Vec<usize>) -> Self {
        self.orders.insert(key, positions);
        self
    }

    /// The content of `#rows`.
    pub fn first_rows(&self) -> Markup {
        let first = self.orders[DEFAULT_ORDER].iter().take(ROWS_PER_PAGE);
        html! { @for &position in first { (PreEscaped(&self.rows[position].html)) } }
    }

    /// What follows `#rows`: how many are shown, and the script's data.
    pub fn footer(&self) -> Markup {
        let data = serde_json::json!({"rows": self.rows, "orders": self.orders, "pageSize": ROWS_PER_PAGE});
        let [shown, all] = [self.rows.len().min(ROWS_PER_PAGE), self.rows.len()].map(|it| grouped(it as u64));
        html! {
            p.pager {
                span #shown.faint role="status" { (shown) " of " (all) }
                button #more hidden { "Show more" }
            }
            (text::script_data("listing", &data))
        }
    }
}

pub fn search_field() -> Markup {
    html! { div.filters { label.grow { "Search" input #list-search type="search"; } } }
}
