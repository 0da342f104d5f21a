//! What the pages about profiles share: their filters, and links to functions and examples.

use maud::{Markup, html};
use perftrail_model::{Example, FilterValues, Percentiles, ProfileFilter, parse_labels};

use super::{forms, text};
use crate::dashboard::context::PageContext;
use crate::links::{Params, example_params};
use crate::problem::Problem;

/// The parameters that select profiles. Links between the pages about profiles pass them on.
pub const FILTER_KEYS: [&str; 8] =
    ["since", "until", "release", "environment", "service", "transaction", "labels", "sample_type"];

/// The percentiles that pages show, in the order of [`percentile_values`].
pub const PERCENTILE_NAMES: [&str; 4] = ["p50", "p75", "p95", "p99"];

pub fn percentile_values(percentiles: &Percentiles) -> [i64; 4] {
    [percentiles.p50, percentiles.p75, percentiles.p95, percentiles.p99]
}

/// Reads the parameters in [`FILTER_KEYS`].
pub fn filter(params: &Params) -> Result<ProfileFilter, Problem> {
    let filter = ProfileFilter {
        since: params.time("since")?,
        until: params.time("until")?,
        release: params.get_owned("release"),
        environment: params.get_owned("environment"),
        service: params.get_owned("service"),
        transaction: params.get_owned("transaction"),
        sample_type: params.get_owned("sample_type"),
        ..ProfileFilter::default()
    };
    Ok(filter
        .with_labels(parse_labels(params.get("labels").unwrap_or_default()).map_err(Problem::bad_request)?))
}

/// Sets `since` and `until` to the filter's timestamps. A page takes ages such as `7d`, but the API does not.
pub fn with_absolute_times(params: Params, filter: &ProfileFilter) -> Params {
    params.maybe("since", filter.since).maybe("until", filter.until)
}

/// The fields of the parameters in [`FILTER_KEYS`].
pub fn filter_fields(context: &PageContext, values: &FilterValues, sample_types: &[String]) -> Markup {
    html! {
        (forms::time_fields(context))
        (forms::filter_select(context, "release", "Release", "All", &values.releases))
        (source_fields(context, values))
        (forms::filter_select(context, "sample_type", "Sample type", "Default", sample_types))
    }
}

/// The fields that filter by where a profile was taken.
pub fn source_fields(context: &PageContext, values: &FilterValues) -> Markup {
    html! {
        (forms::filter_select(context, "environment", "Environment", "All", &values.environments))
        (forms::filter_select(context, "service", "Service", "All", &values.services))
        (forms::filter_select(context, "transaction", "Transaction", "All", &values.transactions))
        label { "Labels" input name="labels" placeholder="key=value" value=[context.params.get("labels")]; }
    }
}

/// Says that no profile matches, and for which days there are some. The link keeps the parameters in `kept`.
pub fn no_match(context: &PageContext, values: &FilterValues, kept: &[&str]) -> Markup {
    html! {
        section.empty {
            h2 { "No profile matches" }
            @if let Some((first, last)) = values.first_day.zip(values.last_day) {
                p {
                    "There are profiles "
                    a href=[context.link(context.page, context.params.only(kept))] {
                        "from " (text::date(first)) " to " (text::date(last))
                    }
                    "."
                }
            }
        }
    }
}

/// A function's name and package. The name links to the function's page under the same filters.
pub fn linked_function(context: &PageContext, package: &str, name: &str) -> Markup {
    let params = context.params.only(&FILTER_KEYS).with_function(package, name);
    html! {
        a href=[context.link("function", params)] { (text::name(name_without_package(package, name))) }
        " "
        span.faint { (text::name(package)) }
    }
}

/// In Go, a function's name starts with its package, which pages show beside it anyway.
pub fn name_without_package<'a>(package: &str, name: &'a str) -> &'a str {
    if package.is_empty() {
        return name;
    }
    name.strip_prefix(package).and_then(|rest| rest.strip_prefix('.')).unwrap_or(name)
}

/// Where an example opens: in the viewer if its profile is stored here, and else wherever it is kept.
pub fn example_link(
    context: &PageContext,
    example: &Example,
    sample_type: &str,
    package: &str,
    name: &str,
) -> Option<String> {
    if example.is_stored {
        context.link("profile", example_params(example, sample_type, package, name))
    } else {
        example.url.clone()
    }
}
