//! Which runs a query compares. The pages of a comparison, of its samples and of its logs all start here.

use indexmap::IndexSet;
use maud::{Markup, html};
use perftrail_bench::readable;
use perftrail_model::{CommitPair, Run};
use perftrail_service::Pairing;

use super::forms::{self, Field};
use super::text;
use crate::dashboard::context::PageContext;
use crate::problem::Problem;

/// The parameters that identify a comparison. Links between its pages pass them on.
pub const COMPARISON_KEYS: [&str; 4] = ["run", "baseline", "experiment", "stream"];

/// The parameters that name two commits, each with its label.
pub const COMMIT_FIELDS: [(&str, &str); 2] =
    [("baseline", "Baseline commit"), ("experiment", "Experiment commit")];

/// The two sides of a comparison: either those of one saved run, or the runs of any two commits.
pub struct ComparedRuns {
    pub pairing: Pairing,
    /// The saved run, or `None` if two commits are compared.
    pub run: Option<Run>,
}

impl ComparedRuns {
    /// Finds the runs that the parameters in [`COMPARISON_KEYS`] name.
    pub fn load(context: &PageContext) -> Result<Self, Problem> {
        let params = &context.params;
        if let Some(id) = params.parsed("run")? {
            let run = context.service.runs.get(&context.project, id)?;
            return Ok(Self { pairing: Pairing::of_run(&run), run: Some(run) });
        }
        let commits = CommitPair {
            baseline: params.required::<String>("baseline")?.trim().to_owned(),
            experiment: params.required::<String>("experiment")?.trim().to_owned(),
            machine_type: None,
            stream_id: params.parsed("stream")?,
        };
        let pairing = context.service.comparisons.pair(&context.project, &commits)?;
        Ok(Self { pairing, run: None })
    }

    /// A title such as `Run 7: c21 against c11`.
    pub fn title(&self) -> String {
        let metadata = &self.pairing.metadata;
        let commit = text::name(readable::commit(metadata.commit.as_deref().unwrap_or_default()));
        let prefix = self.run.as_ref().map_or(String::new(), |run| format!("Run {}: ", run.id));
        match &metadata.baseline_commit {
            Some(baseline) => format!("{prefix}{commit} against {}", text::name(readable::commit(baseline))),
            None => format!("{prefix}{commit}"),
        }
    }
}

/// The form that compares any two commits. It suggests those of `runs`, but for imports, which have no samples.
pub fn commit_form(context: &PageContext, runs: &[&Run], more_fields: Markup) -> Markup {
    let with_samples = runs.iter().filter(|run| !run.imported);
    let commits: IndexSet<_> =
        with_samples.filter_map(|run| run.metadata.commit.as_deref()).map(readable::commit).collect();
    let commits = Vec::from_iter(commits);
    let fields = html! {
        @for (key, label) in COMMIT_FIELDS {
            (Field::new(context, key, label).suggesting_on_demand("hash or tag", &commits))
        }
        (more_fields)
        button.primary { "Compare" }
    };
    forms::form_for(context, "compare", &[], fields)
}
