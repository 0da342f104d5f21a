//! The pages, a module each, and the table that finds one by its name.

mod benchmark;
mod benchmarks;
mod change;
mod comparison;
mod diff;
mod function;
mod functions;
mod inbox;
mod labels;
mod log;
mod profile;
mod runs;
mod samples;
mod setup;
pub mod triage;

use axum::http::StatusCode;
use axum::response::Response;

use super::context::PageContext;
use super::layout::Page;
use super::sections::Section;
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
    ("labels", labels::page),
    ("diff", diff::page),
    // The name that `diff` had while it compared only releases.
    ("releases", diff::page),
    ("runs", runs::page),
    ("setup", setup::page),
];

type DownloadFunction = fn(&PageContext) -> Result<Response, Problem>;

/// The same for files. Each takes the parameters of the page that links to it.
const DOWNLOADS: &[(&str, DownloadFunction)] = &[
    ("compare.csv", comparison::download_csv),
    ("functions.csv", functions::download_csv),
    ("tree.json", profile::tree),
    ("lines.json", profile::lines),
    ("profile.pb.gz", profile::pprof),
    ("profile.speedscope.json", profile::speedscope),
];

/// None unless `context` names a file. That has no form to mark a bad filter in, so it refuses one.
pub fn download(context: &PageContext) -> Option<Result<Response, Problem>> {
    let (_, download) = DOWNLOADS.iter().find(|(name, _)| *name == context.page && context.offers(name))?;
    Some(match context.bad_fields.first() {
        Some((key, problem)) => Err(Problem::new(problem.status, format!("`{key}`: {}", problem.detail))),
        None => download(context),
    })
}

/// Renders the content of the page that `context` names.
pub fn render(context: &PageContext) -> Result<Page, Problem> {
    if Section::of(context.page).is_some() && !context.offers(context.page) {
        return Err(Problem::profiles_only());
    }
    match PAGES.iter().find(|(name, _)| *name == context.page) {
        Some((_, page)) => page(context),
        None => Err(Problem::new(StatusCode::NOT_FOUND, "there is no such page; choose one above")),
    }
}
