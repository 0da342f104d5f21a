//! The function behind a slowdown, and what it costs in production.

mod attachments;
mod benchmarks;
mod coverage;
mod impact;
pub(crate) mod production;
mod production_steps;
mod releases;

use perftrail_profile::TreeFunction;
use perftrail_profile::diff::{Diff, DiffTree, Incomparable, stable_key};
use perftrail_store::profiles::{Example, Filter};
use perftrail_store::{Attachment, Project};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub use self::attachments::{AttachmentList, Target, applies_to, read_profiles};
pub use self::benchmarks::{Measured, compare_benchmark};
pub use self::coverage::FunctionInBenchmarks;
pub use self::impact::Impact;
pub use self::production::{INTERVAL_SECONDS, ProductionStep};
use crate::history::ChangedSeries;
use crate::{Service, ServiceError};

/// Either a change, or two releases.
#[derive(Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Question {
    pub change: Option<u64>,
    /// A position in the change's `series`. Default: the first that has a cause, else profiles.
    pub series: Option<usize>,
    pub baseline: Option<String>,
    pub experiment: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    /// The answer in one sentence.
    pub summary: String,
    /// For a change of benchmarks: the series that is explained.
    pub series: Option<ChangedSeries>,
    #[serde(flatten)]
    pub diff: Diff,
    /// The benchmark's profiles, from before and after.
    pub profiles: Sides<Attachment>,
    /// Production profiles with the first function, from before and after.
    pub examples: Sides<Example>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Sides<T> {
    pub baseline: Vec<T>,
    pub experiment: Vec<T>,
}

/// The function that a change is put down to. Its JSON is a stored format.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Cause {
    #[serde(flatten)]
    pub function: TreeFunction,
    /// Of the slowdown, from 0 to 1.
    pub share: f64,
    /// How much slower the function itself got; null if it is new.
    pub ratio: Option<f64>,
}

impl Cause {
    pub fn of(diff: &Diff) -> Option<Self> {
        diff.cause().map(|cause| Self {
            function: cause.function.clone(),
            share: cause.share.unwrap_or(0.0),
            ratio: cause.ratio,
        })
    }

    pub(crate) fn key(&self) -> String {
        stable_key(&self.function.package, &self.function.name)
    }
}

impl<T> From<[Vec<T>; 2]> for Sides<T> {
    fn from([baseline, experiment]: [Vec<T>; 2]) -> Self {
        Self { baseline, experiment }
    }
}

impl From<Diff> for Explanation {
    fn from(diff: Diff) -> Self {
        Self {
            summary: crate::readable::verdict(&diff),
            series: None,
            diff,
            profiles: [Vec::new(), Vec::new()].into(),
            examples: [Vec::new(), Vec::new()].into(),
        }
    }
}

impl From<Incomparable> for ServiceError {
    fn from(reason: Incomparable) -> Self {
        Self::Conflict(reason.to_string())
    }
}

impl Service {
    /// `filter` narrows the profiles of releases.
    pub fn explain(
        &self,
        project: &Project,
        question: &Question,
        filter: &Filter,
    ) -> Result<(Explanation, DiffTree), ServiceError> {
        let sides = match question {
            Question { change: Some(id), baseline: None, experiment: None, .. } => {
                let change = self.change(project, *id)?;
                match &change.production {
                    Some(production) => production.sides(),
                    None => return self.explain_benchmarks(project, &change, question.series),
                }
            }
            Question { change: None, baseline: Some(baseline), experiment: Some(experiment), .. } => {
                [baseline, experiment]
                    .map(|release| Filter { release: Some(release.clone()), ..filter.clone() })
            }
            _ => {
                return Err(ServiceError::Invalid(
                    "give either `change`, or the releases `baseline` and `experiment`".to_owned(),
                ));
            }
        };
        let (diff, tree) = self.profiles()?.compare(project, &sides)?;
        let examples = self.profiles()?.examples_around(
            project,
            &sides,
            diff.functions.first().map(|first| &first.function),
        )?;
        Ok((Explanation { examples: examples.into(), ..diff.into() }, tree))
    }
}
