//! The page `releases`: which functions got slower in production from one release to another.

use indexmap::IndexSet;
use maud::{Markup, html};
use perftrail_model::{ExplainQuery, FilterValues, ProfileFilter};

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::explanation::Diagnosis;
use crate::dashboard::parts::profiles::{self, FILTER_KEYS};
use crate::dashboard::parts::{forms, viewer};
use crate::problem::Problem;

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let params = &context.params;
    let stored_profiles = context.service.profiles.open()?;
    let filter_values = stored_profiles.filter_values(&context.project)?;
    let filter = profiles::filter(params)?;
    // Where no service has two releases, the project's latest two are compared. The latest is listed first.
    let [baseline, experiment] = match stored_profiles.latest_two_releases(&context.project, &filter)? {
        Some(names) => names.map(Some),
        None => [1, 0].map(|position| filter_values.releases.get(position).cloned()),
    };
    let question = ExplainQuery {
        baseline: params.get_owned("baseline").or(baseline),
        experiment: params.get_owned("experiment").or(experiment),
        ..ExplainQuery::default()
    };
    let diagnosis = match question.baseline {
        Some(_) => Some(Diagnosis::load(context, &question, &filter)?),
        None => None,
    };

    let any_type = ProfileFilter { sample_type: None, ..filter.clone() };
    let sample_types: Vec<_> =
        stored_profiles.sample_types(&context.project, &any_type)?.into_iter().map(|it| it.name).collect();
    let api_params = profiles::with_absolute_times(params.only(&FILTER_KEYS), &filter)
        .maybe("baseline", question.baseline.as_ref())
        .maybe("experiment", question.experiment.as_ref());
    let body = html! {
        div.title { h1 { "Two releases" } }
        @if let Some(diagnosis) = diagnosis {
            div.toolbar { (filter_form(context, &question, &filter_values, &sample_types)) }
            (diagnosis.section(context, &api_params))
        } @else {
            section.empty {
                h2 { "This needs profiles of two releases" }
                p {
                    "Give " code { "--release" } " to " code { "perftrail profile add" }
                    ", or set the release in the SDK."
                }
            }
        }
    };
    Ok(Page::new("Two releases", body).with_script(viewer::SCRIPT))
}

fn filter_form(
    context: &PageContext,
    question: &ExplainQuery,
    values: &FilterValues,
    sample_types: &[String],
) -> Markup {
    let baselines = release_options(question.baseline.as_ref(), &values.releases);
    let experiments = release_options(question.experiment.as_ref(), &values.releases);
    let fields = html! {
        (forms::select(context, "baseline", "Baseline", baselines))
        (forms::select(context, "experiment", "Experiment", experiments))
        (profiles::source_fields(context, values))
        (forms::filter_select(context, "sample_type", "Sample type", "Default", sample_types))
    };
    forms::filters(context, &[], fields)
}

/// The current release comes first, so that the list shows it even when the address does not name it.
fn release_options<'a>(current: Option<&'a String>, releases: &'a [String]) -> Vec<(&'a String, &'a String)> {
    let names: IndexSet<&String> = current.into_iter().chain(releases).collect();
    names.into_iter().map(|name| (name, name)).collect()
}
