//! The tables of a function's callers and callees.

use maud::{Markup, html};
use perftrail_profile::{CallTree, Neighbours};
use perftrail_text::count;

use crate::dashboard::context::PageContext;
use crate::dashboard::parts::{profiles, text};

const MAX_ROWS: usize = 8;

/// Each caller's and callee's share of the function's total, within the merged profiles of `tree`.
pub fn section(context: &PageContext, tree: &CallTree, neighbours: &Neighbours) -> Markup {
    // A row names its function by a position in the tree. The one row without any gets `no_function`.
    let table = |title: &str, no_function: &str, rows: &[(Option<usize>, i64)]| {
        html! {
            section {
                h2 { (title) }
                div.scroll { table { tbody {
                    @for (position, value) in rows.iter().take(MAX_ROWS) {
                        tr {
                            td.name {
                                @if let Some(position) = position {
                                    @let function = &tree.functions[*position];
                                    (profiles::linked_function(context, &function.package, &function.name))
                                } @else {
                                    span.faint { (no_function) }
                                }
                            }
                            td.figure { (text::share(*value as f64 / neighbours.total as f64)) }
                        }
                    }
                } } }
            }
        }
    };
    html! {
        @if neighbours.total > 0 {
            div.columns {
                (table("Called by", "Nothing: it is a root", &neighbours.callers))
                (table("Spends it in", "Its own code", &neighbours.callees))
            }
            p.faint { "Callers and callees are from " (count(tree.profiles, "example")) " at the top of the list below." }
        }
    }
}
