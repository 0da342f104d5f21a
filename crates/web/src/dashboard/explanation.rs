//! Why something got slower: for a change, and for two releases.

use maud::{Markup, html};
use perftrail_service::explain::{Explanation, Question};
use perftrail_service::history::Change;
use perftrail_service::readable::{diff_amount, diff_basis};
use perftrail_service::{Filter, ServiceError};

use super::functions::{self, FILTERS, function_name, function_params};
use super::layout::{Page, sentence};
use super::{Params, Visit, example_params, parts, profile};
use crate::problem::Problem;

const FUNCTIONS: usize = 5;

pub fn of_change(visit: &Visit, change: &Change) -> Result<Markup, Problem> {
    let question =
        Question { change: Some(change.id), series: visit.params.parsed("series")?, ..Question::default() };
    section(
        visit,
        &question,
        &Filter::default(),
        Params::of("change", change.id).maybe("series", question.series),
    )
}

pub fn releases(visit: &Visit) -> Result<Page, Problem> {
    let (known, filter) =
        (visit.service.profiles()?.filter_values(&visit.project)?, functions::filter(visit)?);
    let chosen = |key: &str, rank: usize| visit.params.text(key).or(known.releases.get(rank).cloned());
    let question = Question {
        baseline: chosen("baseline", 1),
        experiment: chosen("experiment", 0),
        ..Question::default()
    };
    let source = visit
        .params
        .only(&FILTERS)
        .maybe("since", filter.since)
        .maybe("until", filter.until)
        .maybe("baseline", question.baseline.as_ref())
        .maybe("experiment", question.experiment.as_ref());
    let options = |first: &Option<String>| {
        indexmap::IndexSet::<_>::from_iter(first.iter().chain(&known.releases).cloned())
            .into_iter()
            .map(|name| (name.clone(), name))
    };
    let fields = html! {
        (parts::choice(visit, "baseline", "Baseline", options(&question.baseline)))
        (parts::choice(visit, "experiment", "Experiment", options(&question.experiment)))
        (parts::select(visit, "environment", "Environment", "All", &known.environments))
        (parts::select(visit, "service", "Service", "All", &known.services))
        (parts::select(visit, "transaction", "Transaction", "All", &known.transactions))
    };
    let body = html! {
        div.title { h1 { "Two releases" } }
        @if question.baseline.is_some() {
            div.toolbar { (parts::filters(visit, &[], fields)) }
            (section(visit, &question, &filter, source)?)
        } @else {
            section.empty { h2 { "This needs profiles of two releases" } p { "Give " code { "--release" } " to " code { "perftrail profile add" } ", or set the release in the SDK." } }
        }
    };
    Ok(Page::new("Two releases", body).with_script("profile.js"))
}

/// `source` asks the API the same question.
fn section(visit: &Visit, question: &Question, filter: &Filter, source: Params) -> Result<Markup, Problem> {
    let found = match visit.service.explain(&visit.project, question, filter) {
        Ok((found, _)) => found,
        Err(ServiceError::NotFound(reason) | ServiceError::Conflict(reason)) => {
            let (reason, commands) = reason.split_once(":\n").unwrap_or((&reason, ""));
            return Ok(
                html! { section #cause { h2 { "Cause" } p { (sentence(reason)) } @if !commands.is_empty() { (parts::command(commands)) } } },
            );
        }
        Err(error) => return Err(error.into()),
    };
    let diff = &found.diff;
    let shown = diff
        .functions
        .iter()
        .take(FUNCTIONS)
        .enumerate()
        .filter(|(rank, suspect)| *rank == 0 || suspect.change > 0.0);
    Ok(html! {
        section #cause {
            h2 { (sentence(&found.summary)) }
            p.faint { @if let Some(series) = &found.series { (parts::name(&series.name)) " " (parts::name(&series.unit)) ". " } (diff_basis(diff)) }
            div.scroll { table {
                thead { tr { th { "Function" } th.figure.wide { "Before" } th.figure.wide { "After" } th.figure { "Change" } th.figure { "Explains" } } }
                tbody {
                    @for (_, suspect) in shown {
                        @let function = &suspect.function;
                        tr {
                            td.name {
                                (function_name(visit, &function.package, &function.name))
                                @if suspect.is_new { " " span.badge.quiet { "new" } }
                                @if let Some(file) = &function.file { small { (parts::name(file)) @if let Some(line) = function.line { ":" (line) } } }
                            }
                            @for value in [suspect.baseline, suspect.experiment] { td.figure.wide { (diff_amount(diff, value)) } }
                            td.figure.bad[suspect.is_cause] { @if suspect.change > 0.0 { "+" } (diff_amount(diff, suspect.change)) span.faint.wide { " ± " (diff_amount(diff, 2.0 * suspect.error)) } }
                            td.figure { @if let Some(share) = suspect.share.filter(|_| suspect.is_cause) { (parts::share(share)) } @else { span.faint { "unclear" } } }
                        }
                    }
                }
            } }
            div.columns { @for (index, title) in ["Profiles from before", "Profiles from after"].into_iter().enumerate() { (side(visit, &found, index, title)) } }
            @if visit.site.is_none() {
                h2 { "Differential flame graph" }
            (profile::viewer(visit, &visit.api_link("explanation/tree", &source)))
            }
        }
    })
}

fn side(visit: &Visit, found: &Explanation, side: usize, title: &str) -> Markup {
    let (profiles, examples) = (
        [&found.profiles.baseline, &found.profiles.experiment][side],
        [&found.examples.baseline, &found.examples.experiment][side],
    );
    let (package, name) = found
        .diff
        .functions
        .first()
        .map_or(("", ""), |first| (&first.function.package, &first.function.name));
    html! {
        section {
            h2 { (title) }
            ul.chips {
                @for attachment in profiles {
                    @let params = Params::of("run", attachment.run_id).with("file", &attachment.sha256);
                    li { a href=[visit.link("profile", function_params(params, package, name))] { "Run " (attachment.run_id) } " " span.faint { (parts::name(&attachment.name)) } }
                }
                @for example in examples {
                    @let own = visit.link("profile", example_params(example, "", package, name));
                    li { a href=[if example.is_stored { own } else { example.url.clone() }] { "Production " (example.start.strftime("%b %-d %H:%M")) } " " span.faint { (example.release.as_deref().unwrap_or_default()) } }
                }
            }
        }
    }
}
