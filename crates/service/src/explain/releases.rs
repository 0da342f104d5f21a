//! Two sets of production profiles compared, per transaction where they have transactions.

use std::collections::HashSet;

use jiff::Timestamp;
use perftrail_profile::diff::{Basis, Diff, DiffTree, Differ, Source};
use perftrail_profile::{Function, SampleType, TreeFunction};
use perftrail_store::Project;
use perftrail_store::profiles::{Example, ExampleOrder, ExampleQuery, Filter, Part};
use perftrail_text::excerpt;

use crate::ServiceError;
use crate::profiles::{Profiles, process::selection_of};

/// Of each side, the latest.
const MAX_PROFILES: usize = 300;
const MAX_TRANSACTIONS: usize = 30;
const EXAMPLES: u32 = 3;

/// The parts of both sides, and how many profiles they stand for.
type Stratum = ([Vec<Part>; 2], u64);

impl Profiles {
    pub(crate) fn compare(
        &self,
        project: &Project,
        sides: &[Filter; 2],
    ) -> Result<(Diff, DiffTree), ServiceError> {
        let sample_type = self.shared_sample_type(project, sides)?;
        let transactions = sides[0].transaction.clone().map_or_else(
            || self.busiest_transactions(project, &sides[1], &sample_type, MAX_TRANSACTIONS),
            |name| Ok(vec![name]),
        )?;
        let mut strata = Vec::new();
        for name in &transactions {
            let within =
                sides.each_ref().map(|filter| Filter { transaction: Some(name.clone()), ..filter.clone() });
            strata.extend(self.stratum(project, &within, &sample_type, MAX_PROFILES / transactions.len())?);
        }
        let is_per_transaction = !strata.is_empty();
        if !is_per_transaction {
            strata.extend(self.stratum(project, sides, &sample_type, MAX_PROFILES)?);
        }
        if strata.is_empty() {
            return Err(ServiceError::Conflict("one side has only summaries from `perftrail consume`, which have no stacks to compare; see the function's page instead".to_owned()));
        }
        // Both sides get the same mix of transactions, so a shift in traffic changes nothing.
        let (mut differ, all) =
            (Differ::default(), strata.iter().map(|(_, profiles)| profiles).sum::<u64>() as f64);
        for (parts, profiles) in &strata {
            for (side, parts) in parts.iter().enumerate() {
                let transactions = HashSet::<_>::from_iter(
                    parts
                        .iter()
                        .map(|part| part.span.as_ref().map_or(&part.profile.info.id, |span| &span.id)),
                )
                .len();
                let weight =
                    if is_per_transaction { *profiles as f64 / all / transactions as f64 } else { 1.0 };
                for of_profile in parts.chunk_by(|a, b| a.profile.location == b.profile.location) {
                    let profile = self.load(&of_profile[0].profile)?;
                    let index =
                        profile.sample_type_named(Some(&sample_type.name)).map_err(ServiceError::Invalid)?;
                    for part in of_profile {
                        differ.add(
                            side,
                            Source {
                                profile: &profile,
                                selection: selection_of(part, index),
                                weight,
                                benchmark: None,
                                is_transaction: is_per_transaction,
                            },
                        );
                    }
                }
            }
        }
        Ok(differ.finish(if is_per_transaction { Basis::Transaction } else { Basis::TypicalFunction })?)
    }

    /// Counted from the start of the filter's first day.
    pub(super) fn busiest_transactions(
        &self,
        project: &Project,
        filter: &Filter,
        sample_type: &SampleType,
        limit: usize,
    ) -> Result<Vec<String>, ServiceError> {
        let since = filter
            .since
            .and_then(|time| Timestamp::from_second(time.as_second().div_euclid(86_400) * 86_400).ok());
        Ok(self.index.transactions(
            project.id,
            &Filter { since, until: None, ..filter.clone() },
            sample_type,
            limit,
        )?)
    }

    /// Typical ones of each side.
    pub(crate) fn examples_around(
        &self,
        project: &Project,
        sides: &[Filter; 2],
        function: Option<&TreeFunction>,
    ) -> Result<[Vec<Example>; 2], ServiceError> {
        let Some(function) =
            function.map(|found| Function { package: found.package.clone(), name: found.name.clone() })
        else {
            return Ok(Default::default());
        };
        let query =
            ExampleQuery { order: ExampleOrder::Typical, limit: Some(EXAMPLES), ..ExampleQuery::default() };
        let [baseline, experiment] = sides.each_ref().map(|filter| {
            let Some(sample_type) = self.sample_types(project, filter)?.into_iter().next() else {
                return Ok::<_, ServiceError>(Vec::new());
            };
            Ok(self.index.examples(project.id, filter, &sample_type, &function, &query)?.0)
        });
        Ok([baseline?, experiment?])
    }

    fn stratum(
        &self,
        project: &Project,
        sides: &[Filter; 2],
        sample_type: &SampleType,
        limit: usize,
    ) -> Result<Option<Stratum>, ServiceError> {
        let [baseline, experiment] =
            sides.each_ref().map(|filter| self.index.latest_parts(project.id, filter, sample_type, limit));
        let ((baseline, before), (experiment, after)) = (baseline?, experiment?);
        Ok((!baseline.is_empty() && !experiment.is_empty())
            .then_some(([baseline, experiment], before + after)))
    }

    fn shared_sample_type(&self, project: &Project, sides: &[Filter; 2]) -> Result<SampleType, ServiceError> {
        let [baseline, experiment] =
            sides.each_ref().map(|filter| match self.sample_types(project, filter)? {
                types if !types.is_empty() => Ok(types),
                _ => Err(ServiceError::NotFound(match &filter.release {
                    Some(release) => format!(
                        "no profile of release `{}` matches; the latest releases are: {}",
                        excerpt(release, 80),
                        self.filter_values(project)?.releases.join(", ")
                    ),
                    None => "the profiles of that time have expired".to_owned(),
                })),
            });
        let (baseline, experiment) = (baseline?, experiment?);
        let named = |found: &SampleType| format!("`{}` in {}", found.name, found.unit.as_str());
        let other_units = || {
            perftrail_profile::diff::Incomparable::OtherUnits(named(&baseline[0]), named(&experiment[0]))
                .into()
        };
        baseline.iter().find(|found| experiment.contains(found)).cloned().ok_or_else(other_units)
    }
}
