//! The handlers of the API, with a file for each topic.
//!
//! To add a route, put its documents in the `api` crate, write its handler here, and list it in the file's
//! `routes`. The handler's comment and its `utoipa::path` make its entry in the OpenAPI document.
//! `access::needed_scope` says which token it needs.

mod admin;
mod attachments;
mod changes;
mod deletions;
mod explain;
mod functions;
mod history;
mod ingest;
mod otlp;
mod pyroscope;
mod pyroscope_form;
mod run_form;
mod runs;
mod saved;

use utoipa_axum::router::OpenApiRouter;

use crate::app::App;

/// The routes that a server with `--profiles-only` refuses.
pub fn about_benchmarks() -> OpenApiRouter<App> {
    runs::routes()
        .merge(history::routes())
        .merge(changes::routes())
        .merge(attachments::routes())
        .merge(deletions::routes_about_benchmarks())
}

pub fn of_every_server() -> OpenApiRouter<App> {
    functions::routes()
        .merge(explain::routes())
        .merge(ingest::routes())
        .merge(pyroscope::routes())
        .merge(otlp::routes())
        .merge(admin::routes())
        .merge(deletions::routes())
}
