//! The profile viewer's empty controls, which its script fills with a flame graph, a flame chart or a table.

use maud::{Markup, html};

use super::profiles::FILTER_KEYS;
use crate::dashboard::context::PageContext;

/// The script that a page with a viewer must ask for.
pub const SCRIPT: &str = "profile.js";

/// Each view's value of the parameter `view`, and its title. The script shows those that a profile has.
const VIEWS: [(&str, &str); 3] = [("chart", "Flame chart"), ("graph", "Flame graph"), ("table", "Table")];
const KEYBOARD_HELP: &str = "Frames. The arrow keys move, Enter zooms in and Escape zooms out.";

/// A viewer for the call tree that the API serves at `tree_url`.
pub fn section(context: &PageContext, tree_url: &str) -> Markup {
    let function_page = context.link("function", context.params.only(&FILTER_KEYS));
    html! {
        section #viewer data-source=(tree_url) data-function-page=[function_page] {
            div.toolbar {
                nav.tabs aria-label="View" {
                    @for (view, title) in VIEWS { a href="#" data-view=(view) hidden { (title) } }
                }
                div.filters {
                    label #threads hidden { "Thread" select {} }
                    label.grow { "Search" input #search type="search"; }
                    button #reset type="button" { "Reset zoom" }
                }
            }
            p #status.faint role="status" { "Loading…" }
            noscript { p.notice { "Flame graphs need JavaScript." } }
            div #flame.card hidden {
                div.frames tabindex="0" role="application" aria-label=(KEYBOARD_HELP) { div { canvas {} } }
                p #frame aria-live="polite" {}
            }
            div #table.scroll hidden {
                table {
                    thead { tr {
                        th { "Function" }
                        @for (key, title) in [("self", "Self"), ("total", "Total")] {
                            th.figure colspan="2" { a href="#" data-sort=(key) { (title) } }
                        }
                    } }
                    tbody {}
                }
            }
        }
    }
}
