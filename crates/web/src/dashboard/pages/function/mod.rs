//! The page `function`: one function's cost over time, its distribution, examples, callers and callees.

mod benchmarks;
mod charts;
mod examples;
mod neighbours;

use axum::http::StatusCode;
use maud::{Markup, html};
use perftrail_model::readable::amount;
use perftrail_model::{FilterValues, Percentiles};
use perftrail_profile::CallTree;
use perftrail_service::UpdateScope;
use perftrail_service::{FunctionOverview, ServiceError};
use perftrail_text::grouped;

use self::examples::Selection;
use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::profiles::{self, FILTER_KEYS, PERCENTILE_NAMES, percentile_values};
use crate::dashboard::parts::{forms, text};
use crate::problem::Problem;

/// At most this many colons are tried as the end of the package, since each costs a query.
const MAX_NAME_SPLITS: usize = 8;

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let project = &context.project;
    let stored_profiles = context.service.profiles.open()?;
    let filter = profiles::filter(&context.params)?;
    let filter_values = stored_profiles.filter_values(project)?;
    let requested: String = context.params.required("function")?;
    // The page also lists the changes in benchmarks that this function caused.
    context.service.inbox_updater.update(project, UpdateScope::Benchmarks)?;
    let overview = stored_profiles.overview(project, &filter, &requested);
    let overview = match overview {
        Ok(Some(overview)) if !overview.series.points.is_empty() => overview,
        Ok(_) => return Ok(no_match_page(context, &requested, &filter_values)),
        Err(ServiceError::NotFound(reason)) => return benchmarks_only_page(context, &requested, &reason),
        Err(error) => return Err(error.into()),
    };
    let function = &overview.function;
    let selection = Selection::parse(&context.params)?;
    let example_filter = selection.narrow(filter);
    let (examples, next_cursor) =
        stored_profiles.examples_of(project, &example_filter, &overview, &selection.query)?;
    let (tree, neighbours) = stored_profiles.neighbours(project, &overview, &examples)?;
    let in_benchmarks =
        context.service.explainer.function_in_benchmarks(project, &function.package, &function.name)?;

    let body = html! {
        (title(context, &overview, &tree))
        (toolbar(context, &filter_values))
        (key_figures(&overview))
        div.columns.uneven {
            (charts::over_time(context, &overview, &selection))
            (charts::distribution(context, &overview, &selection))
        }
        (benchmarks::section(context, &in_benchmarks).unwrap_or_default())
        (examples::section(context, &overview, &selection, &examples, next_cursor))
        (neighbours::section(context, &tree, &neighbours))
    };
    Ok(Page::new(text::name(&function.name), body))
}

/// The page when the filters leave no profile with the function.
fn no_match_page(context: &PageContext, requested: &str, filter_values: &FilterValues) -> Page {
    let body = html! {
        div.title { h1 { (requested) } }
        (toolbar(context, filter_values))
        (profiles::no_match(context, filter_values, &["function"]))
    };
    Page::new(text::name(requested), body)
}

/// The page of a function that no production profile has. It fails with `reason` if no benchmark has either.
fn benchmarks_only_page(context: &PageContext, requested: &str, reason: &str) -> Result<Page, Problem> {
    // `requested` is `PACKAGE:NAME`, but both the package and the name may hold colons.
    for (colon, _) in requested.match_indices(':').take(MAX_NAME_SPLITS) {
        let package = &requested[..colon];
        let name = &requested[colon + 1..];
        let in_benchmarks =
            context.service.explainer.function_in_benchmarks(&context.project, package, name)?;
        let Some(section) = benchmarks::section(context, &in_benchmarks) else { continue };
        let body = html! {
            div.title { h1 { (profiles::name_without_package(package, name)) } p.faint { (package) } }
            p.faint { "No production profile has this function." }
            (section)
        };
        return Ok(Page::new(text::name(name), body));
    }
    Err(Problem::new(StatusCode::NOT_FOUND, reason))
}

/// The function's file and line are known only from `tree`, the merged profiles of its examples.
fn title(context: &PageContext, overview: &FunctionOverview, tree: &CallTree) -> Markup {
    let package = &overview.function.package;
    let name = &overview.function.name;
    let in_tree = tree.functions.iter().find(|other| other.package == *package && other.name == *name);
    // Where the package is the file, as in JavaScript, it is not repeated.
    let file = in_tree.and_then(|function| function.file.as_ref()).filter(|file| *file != package);
    let line = in_tree.and_then(|function| function.line);
    let flame_graph_params = context
        .params
        .only(&FILTER_KEYS)
        .with_function(package, name)
        .with("sample_type", &overview.sample_type.name);
    html! {
        div.title {
            h1 { (profiles::name_without_package(package, name)) }
            p.faint { (package) }
            @if let Some(file) = file { p.faint { code { (file) @if let Some(line) = line { ":" (line) } } } }
            a.button href=[context.link("profile", flame_graph_params)] { "Merged flame graph" }
        }
    }
}

fn toolbar(context: &PageContext, filter_values: &FilterValues) -> Markup {
    let fields = profiles::filter_fields(context, filter_values, &[]);
    html! { div.toolbar { (forms::filters(context, &["function"], fields)) } }
}

fn key_figures(overview: &FunctionOverview) -> Markup {
    let percentiles = Percentiles::from(&overview.series.overall);
    html! {
        dl.figures {
            div { dt { "Profiles" } dd { (grouped(percentiles.profiles)) } }
            @for (name, value) in PERCENTILE_NAMES.into_iter().zip(percentile_values(&percentiles)) {
                div { dt { (name) } dd { (amount(value, overview.sample_type.unit)) } }
            }
        }
    }
}
