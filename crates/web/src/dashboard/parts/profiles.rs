//! What the pages about profiles share: their filters, and links to functions and examples.

use maud::{Markup, html};
use perftrail_model::{Example, FilterValues, Percentiles, ProfileFilter, labels_text};
use perftrail_profile::SampleType;

use super::forms::{self, Field};
use super::text;
use crate::dashboard::context::PageContext;
use crate::links::Params;
use crate::problem::Problem;

/// The percentiles that pages show, in the order of [`percentile_values`].
pub const PERCENTILE_NAMES: [&str; 4] = ["p50", "p75", "p95", "p99"];
/// The pages that look at all matching profiles, each with the title of its tab.
const TABS: [(&str, &str); 4] =
    [("functions", "Functions"), ("profile", "Flame graph"), ("labels", "Labels"), ("diff", "Compare")];

pub fn percentile_values(percentiles: &Percentiles) -> [i64; 4] {
    [percentiles.p50, percentiles.p75, percentiles.p95, percentiles.p99]
}

/// What the view's filters leave of production's profiles, and what else they could be set to.
pub struct ProfileScope {
    pub values: FilterValues,
    /// The sample type in use. None if no profile matches.
    pub sample_type: Option<SampleType>,
    /// The names of those that match but for their type, the default first.
    sample_types: Vec<String>,
    /// Each as `key=value`. They are costly to list, so this is empty until a field asks for suggestions.
    labels: Vec<String>,
}

impl ProfileScope {
    pub fn load(context: &PageContext) -> Result<Self, Problem> {
        let stored = context.service.profiles.open()?;
        let filter = &context.view.profiles;
        let any_type = ProfileFilter { sample_type: None, ..filter.clone() };
        let available = stored.sample_types(&context.project, &any_type)?;
        let position = match &filter.sample_type {
            Some(name) => SampleType::find_named(&available, name).first().copied(),
            None => Some(0),
        };
        let mut labels = Vec::new();
        if context.params.get("suggest").is_some_and(|key| key.ends_with("labels")) {
            for (key, values) in stored.labels(&context.project, filter)?.labels {
                labels.extend(values.into_iter().map(|value| labels_text(&[(key.clone(), value)].into())));
            }
        }
        Ok(Self {
            values: stored.filter_values(&context.project)?,
            sample_type: position.and_then(|position| available.get(position).cloned()),
            sample_types: available.into_iter().map(|sample_type| sample_type.name).collect(),
            labels,
        })
    }

    /// The form with the view's fields, after the page's `own_fields`. See [`forms::filters`] for `kept`.
    pub fn form(&self, context: &PageContext, kept: &[&str], own_fields: Markup) -> Markup {
        let fields = html! { (own_fields) (self.view_fields(context)) };
        html! { div.toolbar { (forms::filters(context, kept, fields)) } }
    }

    pub fn view_fields(&self, context: &PageContext) -> Markup {
        html! {
            (forms::time_fields(context))
            (Field::new(context, "release", "Release").choice("All", &self.values.releases))
            (self.source_fields(context, ""))
            (Field::new(context, "sample_type", "Sample type").choice("Default", &self.sample_types))
        }
    }

    /// The fields that filter by where a profile was taken. Each one's key starts with `prefix`.
    pub fn source_fields(&self, context: &PageContext, prefix: &str) -> Markup {
        let FilterValues { environments, services, transactions, .. } = &self.values;
        let blank_label = if prefix.is_empty() { "All" } else { "As above" };
        let choice = |name: &str, label: &str, values: &[String]| {
            Field::new(context, &format!("{prefix}{name}"), label).choice(blank_label, values)
        };
        html! {
            (choice("environment", "Environment", environments))
            (choice("service", "Service", services))
            (choice("transaction", "Transaction", transactions))
            (Field::new(context, &format!("{prefix}labels"), "Labels")
                .suggesting_on_demand("key=value", &self.labels))
        }
    }

    /// Says that no profile matches, and for which days there are some. The link keeps the parameters in `kept`.
    pub fn no_match(&self, context: &PageContext, kept: &[&str]) -> Markup {
        html! {
            section.empty {
                h2 { "No profile matches" }
                @if let Some((first, last)) = self.values.first_day.zip(self.values.last_day) {
                    p {
                        "Without these filters, there are profiles "
                        a href=[context.exact_link(context.page, context.params.only(kept))] {
                            "from " (text::date(first)) " to " (text::date(last))
                        }
                        "."
                    }
                }
            }
        }
    }
}

/// The heading of the page `current`, with tabs for the other ways to look at the same profiles.
pub fn title_with_tabs(context: &PageContext, current: &str, title: &str, subtitle: Markup) -> Markup {
    html! {
        div.title {
            h1 { (title) }
            p.faint { (subtitle) }
            nav.tabs.actions aria-label="These profiles" {
                @for (page, title) in TABS {
                    @let link = context.link(page, Params::default());
                    a href=[link] aria-current=[(page == current).then_some("page")] { (title) }
                }
            }
        }
    }
}

/// A function's name and package. The name links to the function's page under the same filters.
pub fn linked_function(context: &PageContext, package: &str, name: &str) -> Markup {
    text::function(package, name, context.link("function", Params::default().with_function(package, name)))
}

/// Where an example opens: in the explorer if its profile is stored here, and else wherever it is kept.
pub fn example_link(
    context: &PageContext,
    example: &Example,
    sample_type: &str,
    package: &str,
    name: &str,
) -> Option<String> {
    if !example.is_stored {
        return example.url.clone();
    }
    let params = Params::of("example", &example.id).with_function(package, name);
    context.link(
        "profile",
        params.or(&context.view.params.only(&["sample_type"])).or(&Params::of("sample_type", sample_type)),
    )
}
