//! The section that says which functions made something slower: for a change, a run, or two selections.

use maud::{Markup, html};
use perftrail_api::Documented;
use perftrail_model::readable::diff_basis;
use perftrail_model::{Attachment, Example, ExplainQuery, Explanation, ProfileFilter, Revision};
use perftrail_profile::TreeFunction;
use perftrail_profile::diff::{Diff, DiffTree};
use perftrail_service::ServiceError;

use super::instructions::Instructions;
use super::{explorer, profiles, suspects, text};
use crate::dashboard::context::PageContext;
use crate::links::Params;
use crate::problem::Problem;

/// The outcome of looking for the cause of a slowdown. Lacking profiles is common, and is no error of a page.
pub enum Diagnosis {
    Explained(Box<Explained>),
    /// The service's message says what is missing, and may end in the commands that supply it.
    Unexplained(String),
}

/// An explanation with all that its section shows.
pub struct Explained {
    explanation: Explanation,
    tree: DiffTree,
    /// The source after the slowdown, if the profiles are a run's.
    revision: Option<Revision>,
}

impl Diagnosis {
    pub fn load(context: &PageContext, question: &ExplainQuery) -> Result<Self, Problem> {
        let everything = ProfileFilter::default();
        Self::of(context, context.service.explainer.explain(&context.project, question, &everything, None))
    }

    pub fn of(
        context: &PageContext,
        answer: Result<(Explanation, DiffTree), ServiceError>,
    ) -> Result<Self, Problem> {
        let (explanation, tree) = match answer {
            Ok(answer) => answer,
            Err(ServiceError::NotFound(message) | ServiceError::Conflict(message)) => {
                return Ok(Self::Unexplained(message));
            }
            Err(error) => return Err(error.into()),
        };
        let revision = match explanation.profiles.experiment.first() {
            Some(attachment) => context.service.runs.revision_of(attachment)?,
            None => None,
        };
        Ok(Self::Explained(Box::new(Explained { explanation, tree, revision })))
    }

    /// Such a section has an explorer, and needs its script.
    pub fn is_explained(&self) -> bool {
        matches!(self, Self::Explained(_))
    }

    /// `scope` has the filters under which the pages of its functions open.
    pub fn section(&self, context: &PageContext, scope: &Params) -> Markup {
        html! {
            section #cause {
                @match self {
                    Self::Explained(explained) => (explained.render(context, scope)),
                    Self::Unexplained(message) => (unexplained(context, message)),
                }
            }
        }
    }
}

fn unexplained(context: &PageContext, message: &str) -> Markup {
    let (reason, commands) = message.split_once(":\n").unwrap_or((message, ""));
    html! {
        h2 { "Cause" }
        p { (text::sentence(reason)) }
        @if !commands.is_empty() { (text::command(&Instructions::of(context).aimed_here(commands))) }
    }
}

impl Explained {
    fn render(&self, context: &PageContext, scope: &Params) -> Markup {
        let Explanation { summary, series, diff, profiles, examples } = &self.explanation;
        let function_link = |function: &TreeFunction| {
            context.link("function", scope.clone().with_function(&function.package, &function.name))
        };
        let source = explorer::Source {
            tree: explorer::Tree::Embedded(text::script_data("tree", &self.tree.to_document())),
            function_page: context.link("function", scope.clone()),
            lines_url: None,
            downloads: Vec::new(),
        };
        html! {
            h2.finding { (text::sentence(summary)) }
            p.faint {
                @if let Some(series) = series { (text::name(&series.name)) " " (text::name(&series.unit)) ". " }
                (diff_basis(diff))
            }
            (suspects::table(diff, function_link))
            (suspects::hunk(diff, self.revision.as_ref()))
            h2 { "Differential flame graph" }
            (explorer::section(&source))
            @if context.offers("profile") && !diff.functions.is_empty() {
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
    // Beside a benchmark's profiles, production's are in their own default type.
    let production_type = if attachments.is_empty() { &*diff.sample_type.name } else { "" };
    html! {
        ul.chips {
            @for attachment in attachments {
                @let params = Params::of("run", attachment.run_id).with("file", &attachment.sha256);
                @let params = params.with("sample_type", &diff.sample_type.name).with_function(package, name);
                @let link = context.link("profile", params);
                li {
                    a href=[link] { "Run " (attachment.run_id) }
                    " " span.faint { (text::name(&attachment.name)) }
                }
            }
            @for example in examples {
                @let link = profiles::example_link(context, example, production_type, package, name);
                li {
                    a href=[link] { "Production " (example.start.strftime("%b %-d %H:%M")) }
                    " " span.faint { (example.release.as_deref().unwrap_or_default()) }
                }
            }
        }
    }
}
