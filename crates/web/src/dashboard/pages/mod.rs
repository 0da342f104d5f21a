//! The pages, a module each, and the table that finds one by its name.

mod benchmark;
mod benchmarks;
mod change;
pub mod comparison;
mod function;
mod functions;
mod inbox;
mod log;
mod profile;
mod releases;
mod runs;
mod samples;
mod setup;

use axum::http::StatusCode;

use super::context::PageContext;
use super::layout::Page;
use crate::problem::Problem;

type PageFunction = fn(&PageContext) -> Result<Page, Problem>;

/// Each page's name in `/projects/{project}/{page}`, and the function that renders it.
const PAGES: &[(&str, PageFunction)] = &[
    ("inbox", inbox::page),
    ("change", change::page),
    ("compare", comparison::page),
    ("samples", samples::page),
    ("log", log::page),
    ("benchmarks", benchmarks::page),
    ("benchmark", benchmark::page),
    ("functions", functions::page),
    ("function", function::page),
    ("profile", profile::page),
    ("releases", releases::page),
    ("runs", runs::page),
    ("setup", setup::page),
];

/// Renders the content of the page that `context` names.
pub fn render(context: &PageContext) -> Result<Page, Problem> {
    if !context.offers(context.page) {
        return Err(Problem::profiles_only());
    }
    match PAGES.iter().find(|(name, _)| *name == context.page) {
        Some((_, page)) => page(context),
        None => Err(Problem::new(StatusCode::NOT_FOUND, "there is no such page; choose one above")),
    }
}
