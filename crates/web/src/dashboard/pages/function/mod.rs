//! The page `function`: one function's cost over time, its distribution, examples, callers and callees.

mod benchmarks;
mod charts;
mod examples;
mod neighbours;

use maud::{Markup, html};
use perftrail_model::Percentiles;
use perftrail_model::readable::amount;
use perftrail_profile::CallTree;
use perftrail_service::{FunctionOverview, ServiceError, UpdateScope};
use perftrail_text::{count, grouped};

use self::examples::Selection;
use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::profiles::{PERCENTILE_NAMES, ProfileScope, percentile_values};
use crate::dashboard::parts::text;
use crate::links::Params;
use crate::problem::Problem;

/// At most this many colons are tried as the end of the package, since each costs a query.
const MAX_NAME_SPLITS: usize = 8;

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let PageContext { service, project, view, .. } = context;
    let stored_profiles = service.profiles.open()?;
    let scope = ProfileScope::load(context)?;
    let requested: String = context.params.required("function")?;
    // The page also lists the changes in benchmarks that this function caused.
    service.inbox_updater.update(project, UpdateScope::Benchmarks)?;
    if scope.sample_type.is_none() {
        return page_without_profiles(context, &scope, &requested);
    }
    let overview = match stored_profiles.overview(project, &view.profiles, &requested) {
        Ok(Some(overview)) if !overview.series.points.is_empty() => overview,
        Ok(_) | Err(ServiceError::NotFound(_)) => return page_without_profiles(context, &scope, &requested),
        Err(error) => return Err(error.into()),
    };
    let function = &overview.function;
    let selection = Selection::parse(context)?;
    let example_filter = selection.narrow(view.profiles.clone());
    let (examples, next_cursor) =
        stored_profiles.examples_of(project, &example_filter, &overview, &selection.query)?;
    let (tree, neighbours) = stored_profiles.neighbours(project, &overview, &examples)?;
    let in_benchmarks =
        service.explainer.function_in_benchmarks(project, &function.package, &function.name)?;

    let body = html! {
        (title(context, &overview, &tree))
        (scope.form(context, &["function"], html! {}))
        (key_figures(&overview))
        @if let Some(trend) = &overview.caller_trend {
            (charts::total_over_time(&overview, trend))
        } @else {
            div.columns.uneven {
                (charts::over_time(context, &overview, &selection))
                (charts::distribution(context, &overview, &selection))
            }
        }
        (neighbours::section(context, &tree, &neighbours))
        (examples::section(context, &overview, &selection, &examples, next_cursor))
        (benchmarks::section(context, &in_benchmarks)?.unwrap_or_default())
    };
    Ok(Page::new(text::name(&function.name), body))
}

/// Any frame of a flame graph links here, so this is no error. The function may be one of benchmarks only, be
/// outside the filters, or be one that summaries leave out.
fn page_without_profiles(
    context: &PageContext,
    scope: &ProfileScope,
    requested: &str,
) -> Result<Page, Problem> {
    // `requested` is `PACKAGE:NAME`, but both the package and the name may hold colons.
    let splits =
        requested.match_indices(':').map(|(colon, _)| (&requested[..colon], &requested[colon + 1..]));
    let (mut package, mut name) = splits.clone().next().unwrap_or(("", requested));
    let mut in_benchmarks = html! {};
    for split in splits.take(MAX_NAME_SPLITS) {
        let found = context.service.explainer.function_in_benchmarks(&context.project, split.0, split.1)?;
        if let Some(section) = benchmarks::section(context, &found)? {
            (package, name) = split;
            in_benchmarks = section;
            break;
        }
    }
    let body = html! {
        div.title { h1 { (text::name_without_package(package, name)) } p.faint { (package) } }
        @if scope.values.first_day.is_none() {
            p.faint { "No production profile has this function." }
        } @else {
            (scope.form(context, &["function"], html! {}))
            @if scope.sample_type.is_some() { (not_in_summaries(context, requested)) }
            @else { (scope.no_match(context, &["function"])) }
        }
        (in_benchmarks)
    };
    Ok(Page::new(text::name(name), body))
}

fn not_in_summaries(context: &PageContext, requested: &str) -> Markup {
    let function = Params::of("function", requested);
    html! {
        section.empty {
            h2 { "No summary of these profiles has this function" }
            p { "A profile's summary leaves out its root, and all but its 1,000 heaviest functions." }
            p {
                a href=[context.link("profile", function.clone().with("view", "sandwich"))] {
                    "Look for it in their flame graph"
                }
                @if context.view.params.iter().next().is_some() {
                    ", or " a href=[context.exact_link("function", function)] { "clear the filters" }
                }
                "."
            }
        }
    }
}

/// The function's file and line are known only from `tree`, the merged profiles of its examples.
fn title(context: &PageContext, overview: &FunctionOverview, tree: &CallTree) -> Markup {
    let package = &overview.function.package;
    let name = &overview.function.name;
    let in_tree = tree.functions.iter().find(|other| other.package == *package && other.name == *name);
    // Where the package is the file, as in JavaScript, it is not repeated.
    let file = in_tree.and_then(|function| function.file.as_ref()).filter(|file| *file != package);
    let line = in_tree.and_then(|function| function.line);
    let explorer_link = |view: &str| {
        let params = Params::default().with_function(package, name).with("view", view);
        context.link("profile", params.with("sample_type", &overview.sample_type.name))
    };
    html! {
        div.title {
            h1 { (text::name_without_package(package, name)) }
            p.faint { (package) }
            @if let Some(file) = file { p.faint { code { (file) @if let Some(line) = line { ":" (line) } } } }
            div.actions {
                a.button href=[explorer_link("")] { "Merged flame graph" }
                a.button href=[explorer_link("sandwich")] { "Sandwich" }
                a.button href=[explorer_link("lines")] { "Lines" }
            }
        }
    }
}

fn key_figures(overview: &FunctionOverview) -> Markup {
    let percentiles = Percentiles::from(&overview.series.overall);
    let unit = overview.sample_type.unit;
    let basis = overview.snapshots.map(|all| format!(", mean of {}", count(all as usize, "snapshot")));
    let basis = basis.unwrap_or_default();
    html! {
        dl.figures.card {
            div { dt { "Charged" (basis) } dd { (amount(overview.charged, unit)) } }
            // Of profiles that arrived as summaries, only the charged amount is known.
            @if overview.total >= overview.charged {
                div { dt { "Total" (basis) } dd { (amount(overview.total, unit)) } }
            }
            div { dt { "Profiles" } dd { (grouped(percentiles.profiles)) } }
            @if overview.caller_trend.is_none() {
                @for (name, value) in PERCENTILE_NAMES.into_iter().zip(percentile_values(&percentiles)) {
                    div { dt { (name) } dd { (amount(value, unit)) } }
                }
            }
        }
    }
}
