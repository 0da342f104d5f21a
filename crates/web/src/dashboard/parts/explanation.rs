//! The section that says which functions made something slower, for a change and for two releases.

use maud::{Markup, html};
use perftrail_model::readable::{diff_amount, diff_basis, hunk_lines};
use perftrail_model::{Attachment, Example, ExplainQuery, Explanation, ProfileFilter};
use perftrail_profile::diff::{Diff, Suspect};
use perftrail_service::ServiceError;

use super::{profiles, text, viewer};
use crate::dashboard::context::PageContext;
use crate::links::Params;
use crate::problem::Problem;

const MAX_SUSPECTS: usize = 10;

/// The outcome of looking for the cause of a slowdown. Lacking profiles is common, and is no error of a page.
pub enum Diagnosis {
    Explained(Box<Explanation>),
    /// The service's message says what is missing, and may end in the commands that supply it.
    Unexplained(String),
}

impl Diagnosis {
    pub fn load(
        context: &PageContext,
        question: &ExplainQuery,
        filter: &ProfileFilter,
    ) -> Result<Self, Problem> {
        let answer = context.service.explainer.explain(&context.project, question, filter, None);
        match answer {
            Ok((explanation, _)) => Ok(Self::Explained(Box::new(explanation))),
            Err(ServiceError::NotFound(message) | ServiceError::Conflict(message)) => {
                Ok(Self::Unexplained(message))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Whether the section has a flame graph, whose script needs both an explanation and the API.
    pub fn has_viewer(&self, context: &PageContext) -> bool {
        matches!(self, Self::Explained(_)) && !context.is_static_site()
    }

    /// `api_params` put the same question to the API, from which the flame graph is fetched.
    pub fn section(&self, context: &PageContext, api_params: &Params) -> Markup {
        html! {
            section #cause {
                @match self {
                    Self::Explained(explanation) => (explained(context, explanation)),
                    Self::Unexplained(message) => (unexplained(message)),
                }
                @if self.has_viewer(context) {
                    h2 { "Differential flame graph" }
                    (viewer::section(context, &context.api_link("explanation/tree", api_params)))
                }
            }
        }
    }
}

fn unexplained(message: &str) -> Markup {
    let (reason, commands) = message.split_once(":\n").unwrap_or((message, ""));
    html! {
        h2 { "Cause" }
        p { (text::sentence(reason)) }
        @if !commands.is_empty() { (text::command(commands)) }
    }
}

fn explained(context: &PageContext, explanation: &Explanation) -> Markup {
    let Explanation { summary, series, diff, profiles, examples } = explanation;
    html! {
        h2 { (text::sentence(summary)) }
        p.faint {
            @if let Some(series) = series { (text::name(&series.name)) " " (text::name(&series.unit)) ". " }
            (diff_basis(diff))
        }
        (suspect_table(context, diff))
        (hunk(diff))
        div.columns {
            section {
                h2 { "Profiles from before" }
                (profile_links(context, diff, &profiles.baseline, &examples.baseline))
            }
            section {
                h2 { "Profiles from after" }
                (profile_links(context, diff, &profiles.experiment, &examples.experiment))
            }
        }
    }
}

fn suspect_table(context: &PageContext, diff: &Diff) -> Markup {
    html! {
        div.scroll { table {
            thead { tr {
                th { "Function" }
                th.figure { "Before" }
                th.figure { "After" }
                th.figure { "Change" }
                th.figure { "Explains" }
            } }
            tbody {
                @for suspect in diff.notable_functions(MAX_SUSPECTS) { (suspect_row(context, diff, suspect)) }
            }
        } }
    }
}

fn suspect_row(context: &PageContext, diff: &Diff, suspect: &Suspect) -> Markup {
    let function = &suspect.function;
    html! {
        tr {
            td.name {
                (profiles::linked_function(context, &function.package, &function.name))
                @if suspect.is_new { " " span.badge.quiet { "new" } }
                @if suspect.is_edited == Some(true) { " " span.badge.quiet { "edited" } }
                @if let Some(file) = &function.file {
                    small { (text::name(file)) @if let Some(line) = function.line { ":" (line) } }
                }
            }
            td.figure { (diff_amount(diff, suspect.baseline)) }
            td.figure { (diff_amount(diff, suspect.experiment)) }
            td.figure.bad[suspect.is_cause] {
                @if suspect.change > 0.0 { "+" }
                (diff_amount(diff, suspect.change))
                span.faint.wide { " ± " (diff_amount(diff, suspect.margin())) }
            }
            td.figure {
                @match suspect.share {
                    Some(share) if suspect.is_cause => (text::share(share)),
                    _ => span.faint { "unclear" },
                }
            }
        }
    }
}

fn hunk(diff: &Diff) -> Markup {
    let Some(hunk) = diff.hunk() else { return html! {} };
    html! {
        pre.hunk tabindex="0" aria-label="The edit that costs most" {
            @for line in hunk_lines(diff, hunk) {
                span.good[line.starts_with('+')].bad[line.starts_with('-')] { (line) } "\n"
            }
        }
    }
}

/// Links to one side's profiles, from runs and from production. Each highlights the likeliest cause.
fn profile_links(
    context: &PageContext,
    diff: &Diff,
    attachments: &[Attachment],
    examples: &[Example],
) -> Markup {
    let likeliest = diff.functions.first().map(|suspect| &suspect.function);
    let package = likeliest.map_or("", |function| &function.package);
    let name = likeliest.map_or("", |function| &function.name);
    html! {
        ul.chips {
            @for attachment in attachments {
                @let params = Params::of("run", attachment.run_id).with("file", &attachment.sha256);
                @let link = context.link("profile", params.with_function(package, name));
                li {
                    a href=[link] { "Run " (attachment.run_id) }
                    " " span.faint { (text::name(&attachment.name)) }
                }
            }
            @for example in examples {
                @let link = profiles::example_link(context, example, &diff.sample_type.name, package, name);
                li {
                    a href=[link] { "Production " (example.start.strftime("%b %-d %H:%M")) }
                    " " span.faint { (example.release.as_deref().unwrap_or_default()) }
                }
            }
        }
    }
}
