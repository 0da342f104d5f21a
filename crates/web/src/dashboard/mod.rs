//! The dashboard: pages that are rendered on the server, and a few small scripts that enhance them.
//!
//! # How a page works
//!
//! Every page is at `/projects/{project}/{page}` and holds its whole state in its query. Its links are
//! relative, so it works below any prefix of a proxy.
//!
//! 1. [`handlers::show`] builds a [`context::PageContext`]: the project, the query and its
//!    [`view::View`], the caller and the service. The rest runs on a blocking thread, so pages are plain functions.
//! 2. [`pages::render`] calls the page's function. That reads its parameters, asks the service for its
//!    data, and only then turns the data into markup, with the shared [`parts`] and [`charts`].
//! 3. [`layout::frame`] puts the navigation around the markup, or around the error if the page failed.
//! 4. [`present`] adds the security headers. They forbid inline scripts and `style` attributes.
//!
//! The same functions render the static site of `perftrail report` ([`site`]). So a page makes its links
//! with [`context::PageContext::link`], which knows the pages that exist there and their file names, and
//! which on a server carries the view to the next page.
//!
//! # Adding a page
//!
//! 1. **File.** Write `pages/NAME.rs` with `pub fn page(context: &PageContext) -> Result<Page, Problem>`.
//!    `pages/runs.rs` is a short model. A script goes in `crates/web/assets` and in `assets.rs`, and the
//!    page asks for it with `Page::with_script`. A page that shows changes first calls
//!    `inbox_updater.update`, as `pages/inbox.rs` does, or it would be out of date after a backfill.
//! 2. **Route.** Declare the module in `pages/mod.rs`, and add it to `PAGES` there.
//! 3. **Navigation.** Add its name to one of the `SECTIONS` in `sections.rs`, or add a section. Only a
//!    section's first page is linked from there, so any other needs a link from some page.
//! 4. **Static report.** To have `perftrail report` write it, add it to `SITE_PAGES` in `site_links.rs`,
//!    with the parameters that it may have there. It is written if another page of the site links to it.
//! 5. **Test.** Add its address to `no_setting_of_a_page_breaks_the_server` in
//!    `crates/cli/tests/it/dashboard.rs`, and test its content in that file. What needs a browser is tested
//!    in `browser/`, which `scripts/browser.sh` runs.
//! 6. **Manual.** Describe it in `docs/dashboard.md`.

mod assets;
mod charts;
mod context;
mod download;
mod handlers;
mod layout;
mod middleware;
mod oidc;
mod pages;
mod parts;
mod sections;
mod session;
pub mod site;
mod site_links;
mod standalone;
mod view;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};

pub use self::assets::ASSETS;
pub use self::middleware::present;
pub use self::standalone::{Report, comparison_report};
use crate::access::{OIDC_CALLBACK, OIDC_START, SIGN_IN, SIGN_OUT};
use crate::app::App;

/// Anyone may post the form for signing in.
const MAX_SIGN_IN_BYTES: usize = 64 << 10;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(handlers::home))
        .route("/assets/{name}", get(assets::serve))
        .route(
            SIGN_IN,
            get(session::form).post(session::sign_in).layer(DefaultBodyLimit::max(MAX_SIGN_IN_BYTES)),
        )
        .route(OIDC_START, get(oidc::start))
        .route(OIDC_CALLBACK, get(oidc::callback))
        .route(SIGN_OUT, post(session::sign_out))
        .route("/projects/{project}/triage", post(handlers::triage))
        .route("/projects/{project}/{page}", get(handlers::show))
}
