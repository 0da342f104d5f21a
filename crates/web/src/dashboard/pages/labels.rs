//! The page `labels`: how the cost of the matching profiles divides among the values of a label.

use maud::{Markup, html};
use perftrail_model::readable::{amount, short_name};
use perftrail_model::{FunctionGroup, FunctionList, FunctionQuery, labels_text};
use perftrail_profile::{SPAN_NAME, Unit};
use perftrail_service::ServiceError;
use perftrail_text::grouped;

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::forms::Field;
use crate::dashboard::parts::profiles::{self, ProfileScope};
use crate::dashboard::parts::text;
use crate::links::Params;
use crate::problem::Problem;

const FUNCTIONS_PER_VALUE: u32 = 3;

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let PageContext { service, project, view, .. } = context;
    let scope = ProfileScope::load(context)?;
    let stored_profiles = service.profiles.open()?;
    let mut keys: Vec<_> = stored_profiles.labels(project, &view.profiles)?.labels.into_keys().collect();
    if !scope.values.transactions.is_empty() {
        keys.push(SPAN_NAME.to_owned());
    }
    let key = context.params.get("by").or(keys.first().map(String::as_str));

    let content = match (&scope.sample_type, key) {
        (None, _) => scope.no_match(context, &[]),
        (_, None) => no_labels(),
        (Some(sample_type), Some(key)) => {
            let query = FunctionQuery {
                group_by: Some(key.to_owned()),
                limit: Some(FUNCTIONS_PER_VALUE),
                needs_only_sums: true,
                ..FunctionQuery::default()
            };
            match stored_profiles.functions(project, &view.profiles, &query) {
                Ok(list) => table(context, key, &list, sample_type.unit),
                Err(ServiceError::Invalid(reason)) => {
                    html! { section.empty { p { (text::sentence(&reason)) } } }
                }
                Err(error) => return Err(error.into()),
            }
        }
    };
    let options = keys.iter().map(|key| (key, if key == SPAN_NAME { "Transaction" } else { key }));
    let key_field =
        html! { @if !keys.is_empty() { (Field::new(context, "by", "Split by").select(options)) } };
    let subtitle =
        html! { @if let Some(sample_type) = &scope.sample_type { (text::name(&sample_type.name)) } };
    let body = html! {
        (profiles::title_with_tabs(context, "labels", "Labels", subtitle))
        (scope.form(context, &[], key_field))
        (content)
    };
    Ok(Page::new("Labels", body))
}

fn no_labels() -> Markup {
    html! {
        section.empty {
            h2 { "These profiles have no labels" }
            p { "Set them in the profiler, or give " code { "--label" } " to " code { "perftrail profile add" } "." }
        }
    }
}

fn table(context: &PageContext, key: &str, list: &FunctionList, unit: Unit) -> Markup {
    let groups = &list.groups;
    let rest = groups.iter().fold(list.whole, |rest, group| rest.saturating_sub(group.total));
    let Some(costliest) = groups.first() else { return no_labels() };
    // The parameter that keeps one value's samples, and its text.
    let filter_for = |group: &FunctionGroup| {
        if key == SPAN_NAME {
            return ("transaction", group.value.clone());
        }
        let mut labels = context.view.profiles.labels.clone();
        labels.insert(key.to_owned(), group.value.clone());
        ("labels", labels_text(&labels))
    };
    let row = |group: &FunctionGroup| {
        let (parameter, value) = filter_for(group);
        let filter = Params::of(parameter, &value);
        let sides = Params::of(&format!("baseline_{parameter}"), value)
            .with(&format!("experiment_{parameter}"), filter_for(costliest).1);
        html! {
            tr {
                td.name { a href=[context.link("functions", filter.clone())] { (text::name(&group.value)) } }
                td.figure {
                    (text::with_bar(group.total as f64 / costliest.total.max(1) as f64, &amount(group.total, unit)))
                }
                td.figure.wide { (grouped(group.profiles)) }
                td.name.wide { (top_functions(context, group, &filter, unit)) }
                td {
                    a href=[context.link("profile", filter)] { "Flame graph" }
                    @if group.value != costliest.value {
                        " · " a href=[context.link("diff", sides)] { "Compare with " (text::name(&costliest.value)) }
                    }
                }
            }
        }
    };
    html! {
        div.scroll { table {
            thead { tr {
                th { "Value" }
                th.figure { "In all" }
                th.figure.wide { "Profiles" }
                th.wide { "Charged most" }
                th { "Open" }
            } }
            tbody {
                @for group in groups { (row(group)) }
                @if rest > 0 {
                    tr { td.faint { "None of these" } td.figure { (amount(rest, unit)) } td.wide {} td.wide {} td {} }
                }
            }
        } }
    }
}

fn top_functions(context: &PageContext, group: &FunctionGroup, filter: &Params, unit: Unit) -> Markup {
    html! {
        ul.chips {
            @for function in group.functions.iter().map(|stats| &stats.function).filter(|it| it.usage.charged != 0) {
                @let link = context.link("function", filter.clone().with_function(&function.package, &function.name));
                li {
                    a href=[link] { (text::name(short_name(&function.name))) }
                    " " span.faint { (amount(function.usage.charged, unit)) }
                }
            }
        }
    }
}
