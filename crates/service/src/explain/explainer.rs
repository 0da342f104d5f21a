//! Explains a change or the difference between two releases, with the profiles that show it.

use std::sync::Arc;

use jiff::Timestamp;
use perftrail_model::{
    BySide, Change, ChangeKind, ChangedSeries, Example, ExampleOrder, ExampleQuery, ExplainQuery,
    Explanation, ProfileFilter, Project,
};
use perftrail_profile::Function;
use perftrail_profile::diff::{Diff, DiffTree, stable_key};
use perftrail_store::{Archive, Index};

use super::capture::capture_commands;
use crate::causes::benchmarks::{MAX_EXPLAINED, NearbyProfiles};
use crate::causes::impact::production_shares;
use crate::causes::releases;
use crate::derived::timeline;
use crate::error::ServiceError;
use crate::inbox::Inbox;
use crate::profiles::{ProfileStore, Profiles};

const EXAMPLES_PER_SIDE: u32 = 3;

/// Compares the profiles behind a slowdown. It reads the inbox as it stands.
pub struct Explainer {
    pub(crate) archive: Archive,
    pub(crate) index: Arc<Index>,
    pub(crate) inbox: Inbox,
    pub(crate) profiles: Arc<ProfileStore>,
}

impl Explainer {
    /// `filter` narrows the profiles of releases. The tree is the same comparison, for a flame graph.
    pub fn explain(
        &self,
        project: &Project,
        query: &ExplainQuery,
        filter: &ProfileFilter,
    ) -> Result<(Explanation, DiffTree), ServiceError> {
        match (query.change, &query.baseline, &query.experiment) {
            (Some(id), None, None) => {
                let change = self.inbox.get(project, id)?;
                match &change.production {
                    Some(step) => self.explain_production(project, &step.sides()),
                    None => self.explain_benchmarks(project, &change, query.series),
                }
            }
            (None, Some(baseline), Some(experiment)) => {
                let of_release =
                    |name: &String| ProfileFilter { release: Some(name.clone()), ..filter.clone() };
                self.explain_production(project, &[of_release(baseline), of_release(experiment)])
            }
            _ => {
                let message = "give either `change`, or the releases `baseline` and `experiment`";
                Err(ServiceError::Invalid(message.to_owned()))
            }
        }
    }

    fn explain_production(
        &self,
        project: &Project,
        sides: &[ProfileFilter; 2],
    ) -> Result<(Explanation, DiffTree), ServiceError> {
        let profiles = self.profiles.open()?;
        let (diff, tree) = releases::compare(profiles, project, sides)?;
        let mut explanation = Explanation::from(diff);
        if let Some(first) = explanation.diff.functions.first() {
            let function =
                Function { package: first.function.package.clone(), name: first.function.name.clone() };
            explanation.examples = typical_examples(profiles, project, sides, &function)?;
        }
        Ok((explanation, tree))
    }

    fn explain_benchmarks(
        &self,
        project: &Project,
        change: &Change,
        chosen: Option<usize>,
    ) -> Result<(Explanation, DiffTree), ServiceError> {
        let stream = self.index.stream(project.id, Some(change.stream_id))?;
        let (Some(stream), ChangeKind::Regression | ChangeKind::Drift) = (stream, change.kind) else {
            let id = change.id;
            return Err(ServiceError::Conflict(format!(
                "change {id} is no slowdown, so there is nothing to explain"
            )));
        };
        let candidates = series_to_try(change, chosen)?;
        let timeline = timeline::load(&self.index, &stream)?;
        let mut nearby = NearbyProfiles::around(change, &self.archive, &self.index, &timeline)?;
        for series in candidates {
            let Some(evidence) = nearby.evidence_for(series)? else { continue };
            let Some((diff, tree)) = nearby.compare(&evidence)? else { continue };
            let examples = self.examples_of_cause(project, &diff, change.commit_time)?;
            let [baseline, experiment] = evidence.attachments;
            let profiles = BySide { baseline, experiment };
            return Ok((
                Explanation { series: Some(series.clone()), profiles, examples, ..diff.into() },
                tree,
            ));
        }
        Err(ServiceError::NotFound(format!(
            "change {} has no profiles from before and after. These commands capture them:\n{}",
            change.id,
            capture_commands(&timeline, change, &candidates[0])
        )))
    }

    /// Production's profiles from before the commit, and from the latest day, which is likeliest to have it.
    fn examples_of_cause(
        &self,
        project: &Project,
        diff: &Diff,
        commit_time: Timestamp,
    ) -> Result<BySide<Example>, ServiceError> {
        let (Some(cause), Some(profiles)) = (diff.cause(), self.profiles.open_if_any()?) else {
            return Ok(BySide::empty());
        };
        let key = stable_key(&cause.function.package, &cause.function.name);
        let Some(in_production) = production_shares(profiles, project)?.remove(&key) else {
            return Ok(BySide::empty());
        };
        let last_day = profiles.filter_values(project)?.last_day;
        let before = ProfileFilter { until: Some(commit_time), ..ProfileFilter::default() };
        let after = ProfileFilter { since: last_day.max(Some(commit_time)), ..ProfileFilter::default() };
        typical_examples(profiles, project, &[before, after], &in_production.function)
    }
}

/// The chosen series, or else the worst that has a cause, or else all of the worst.
fn series_to_try(change: &Change, chosen: Option<usize>) -> Result<&[ChangedSeries], ServiceError> {
    let all = &change.series;
    let Some(index) = chosen.or(all.iter().position(|series| series.cause.is_some())) else {
        return Ok(&all[..all.len().min(MAX_EXPLAINED)]);
    };
    all.get(index..=index).ok_or_else(|| {
        ServiceError::Invalid(format!("the change has only {} series, counted from 0", all.len()))
    })
}

fn typical_examples(
    profiles: &Profiles,
    project: &Project,
    sides: &[ProfileFilter; 2],
    function: &Function,
) -> Result<BySide<Example>, ServiceError> {
    let query = ExampleQuery {
        order: ExampleOrder::Typical,
        limit: Some(EXAMPLES_PER_SIDE),
        ..ExampleQuery::default()
    };
    let of_side = |filter| -> Result<_, ServiceError> {
        let Some(sample_type) = profiles.sample_types(project, filter)?.into_iter().next() else {
            return Ok(Vec::new());
        };
        let (examples, _) = profiles.index.examples(project.id, filter, &sample_type, function, &query)?;
        Ok(examples)
    };
    Ok(BySide { baseline: of_side(&sides[0])?, experiment: of_side(&sides[1])? })
}
