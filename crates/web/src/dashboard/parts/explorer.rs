//! The profile explorer's empty controls, which its script fills with flame graphs and tables.

use maud::{Markup, html};

/// The script that a page with an explorer must ask for.
pub const SCRIPT: &str = "explorer.js";

/// Each view's value of the parameter `view`, and its title. The script shows those that a profile has.
const VIEWS: [(&str, &str); 6] = [
    ("chart", "Flame chart"),
    ("graph", "Flame graph"),
    ("inverted", "Inverted"),
    ("sandwich", "Sandwich"),
    ("table", "Table"),
    ("lines", "Lines"),
];
/// The files that the script makes of the current view.
const EXPORTS: [(&str, &str); 3] =
    [("png", "This picture, as PNG"), ("folded", "These stacks, folded"), ("csv", "This table, as CSV")];
const KEYBOARD_HELP: &str = "Frames. The arrow keys move, Enter zooms in and Escape zooms out.";

/// What an explorer shows, and where it leads.
pub struct Source {
    pub tree: Tree,
    /// The address of any function's page, but for the parameter `function`.
    pub function_page: Option<String>,
    pub lines_url: Option<String>,
    /// The files that the server makes of the whole profile.
    pub downloads: Vec<Download>,
}

/// Where the script gets its call tree.
pub enum Tree {
    Url(String),
    /// The element `#tree`, which needs no server.
    Embedded(Markup),
}

/// An entry of the menu of exports.
pub struct Download {
    pub title: &'static str,
    pub url: String,
    pub file_name: String,
}

pub fn section(source: &Source) -> Markup {
    let tree_url = if let Tree::Url(url) = &source.tree { Some(url) } else { None };
    html! {
        section #explorer.card data-tree=[tree_url] data-lines=[&source.lines_url]
            data-function-page=[&source.function_page] {
            (toolbar(&source.downloads))
            p #status role="status" { "Loading…" }
            noscript { p.notice { "Flame graphs need JavaScript." } }
            div.panes {
                div #flame hidden {
                    div.frames tabindex="0" role="application" aria-label=(KEYBOARD_HELP) { div { canvas {} } }
                    div.tip hidden {}
                    p #frame aria-live="polite" {}
                }
                div #table hidden { table { thead {} tbody {} } }
            }
        }
        @if let Tree::Embedded(data) = &source.tree { (data) }
    }
}

fn toolbar(downloads: &[Download]) -> Markup {
    html! {
        div.toolbar {
            nav.tabs aria-label="View" {
                @for (view, title) in VIEWS { a href="#" data-view=(view) hidden { (title) } }
            }
            div.controls {
                select #threads aria-label="Thread" hidden {}
                div.finder {
                    input #search type="search" aria-label="Search functions and files" placeholder="Search  /";
                    output #matches {}
                    button #previous type="button" aria-label="Previous match" { "↑" }
                    button #next type="button" aria-label="Next match" { "↓" }
                }
                button #reset type="button" { "Reset zoom" }
                details.menu {
                    summary { "Export" }
                    ul {
                        @for (format, title) in EXPORTS {
                            li { button type="button" data-export=(format) { (title) } }
                        }
                        @for Download { title, url, file_name } in downloads {
                            li { a href=(url) download=(file_name) { (title) } }
                        }
                    }
                }
            }
        }
    }
}
