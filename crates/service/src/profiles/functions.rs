//! The slowest functions, one function over time, and the examples behind it.

use perftrail_model::{
    ExamplePage, ExampleQuery, FunctionList, FunctionQuery, FunctionSeries, ProfileFilter, Project, Ranking,
    TimeSeries,
};
use perftrail_profile::diff::stable_key;
use perftrail_profile::{Function, SampleType, mean};
use perftrail_text::excerpt;

use super::reader::SECONDS_PER_DAY;
use super::reader::{Profiles, usable_sample_types};
use crate::error::ServiceError;

/// The steps that a series may have by default, in seconds. It takes the shortest that gives few enough points.
const ROUND_STEPS: [i64; 9] = [1, 10, 60, 300, 900, 3600, 21_600, 86_400, 604_800];
const MAX_DEFAULT_POINTS: i64 = 60;
/// Telling which functions of a name occur within a filter takes a query for each, so only this many are tried.
const MAX_CANDIDATES: usize = 50;
const MAX_LISTED_CANDIDATES: usize = 20;
/// Packages and names can hold colons too, so `PACKAGE:NAME` is tried at this many of them.
const MAX_COLONS: usize = 8;
const MAX_QUOTED_NAME_CHARS: usize = 200;

/// The one function that a person means.
pub(super) struct Resolved {
    pub function: Function,
    /// The first in the default order that has the function. None when no profile matches the filter.
    pub sample_type: Option<SampleType>,
}

impl Profiles {
    pub fn functions(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        query: &FunctionQuery,
    ) -> Result<FunctionList, ServiceError> {
        let available = self.index.sample_types(project.id, filter)?;
        let Some(sample_type) = usable_sample_types(&available, filter)?.into_iter().next() else {
            return Ok(FunctionList::default());
        };
        let ranking = || self.ranking(project, filter, &sample_type, query);
        let (ranking, groups) = match &query.group_by {
            Some(key) => rayon::join(ranking, || self.groups(project, filter, &sample_type, key, query)),
            None => (ranking(), Ok(Vec::new())),
        };
        let Ranking { functions, matching, profiles, whole } = ranking?;
        let shown = query.cursor.unwrap_or(0) as usize + functions.len();
        let has_more = shown < matching && query.limit != Some(0);
        Ok(FunctionList {
            lag_seconds: None,
            sample_type: Some(sample_type.name),
            unit: Some(sample_type.unit),
            meaning: Some(sample_type.meaning),
            groups: groups?,
            sample_types: available.into_iter().map(|found| found.name).collect(),
            profiles,
            whole,
            functions,
            next_cursor: if has_more { Some(shown.to_string()) } else { None },
        })
    }

    /// As the index's, but with means for snapshots.
    pub(super) fn ranking(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        query: &FunctionQuery,
    ) -> Result<Ranking, ServiceError> {
        let mut ranking = self.index.functions(project.id, filter, sample_type, query)?;
        if sample_type.is_snapshot() {
            if let Some(whole) = self.whole_profiles(project, filter, sample_type)? {
                ranking.profiles = self.whole_activity(project, &whole, sample_type)?.profiles;
            }
            ranking.whole = mean(ranking.whole, ranking.profiles);
            for stats in &mut ranking.functions {
                stats.function.usage.average_over(ranking.profiles);
            }
        }
        Ok(ranking)
    }

    /// As the index's, but with means for snapshots.
    pub(super) fn time_series(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        function: &Function,
        choose_step: &dyn Fn(i64) -> i64,
    ) -> Result<TimeSeries, ServiceError> {
        let mut series = self.index.series(project.id, filter, sample_type, function, choose_step)?;
        if sample_type.is_snapshot() {
            let whole = self.whole_profiles(project, filter, sample_type)?;
            let filter = whole.as_ref().unwrap_or(filter);
            let activity = self.index.activity(project.id, filter, sample_type, series.step_seconds)?;
            for point in &mut series.points {
                let snapshots = activity.get(&point.time.as_second()).map_or(0, |step| step.profiles);
                point.charged = mean(point.charged, snapshots);
            }
        }
        Ok(series)
    }

    /// `function` is a fingerprint, a name, or `PACKAGE:NAME`.
    pub fn examples(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        function: &str,
        query: &ExampleQuery,
    ) -> Result<ExamplePage, ServiceError> {
        let Resolved { function, sample_type } = self.resolve(project, filter, function)?;
        let (examples, next_cursor) = match &sample_type {
            Some(sample_type) => self.index.examples(project.id, filter, sample_type, &function, query)?,
            None => (Vec::new(), None),
        };
        let (sample_type, unit) = sample_type.map(|found| (found.name, found.unit)).unzip();
        Ok(ExamplePage {
            sample_type,
            unit,
            function: function.into(),
            examples,
            next_cursor,
            lag_seconds: None,
        })
    }

    /// Without `step_seconds`, the step is a round one.
    pub fn series(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        function: &str,
        step_seconds: Option<u32>,
    ) -> Result<FunctionSeries, ServiceError> {
        let Resolved { function, sample_type } = self.resolve(project, filter, function)?;
        let Some(sample_type) = sample_type else {
            return Ok(FunctionSeries {
                sample_type: None,
                unit: None,
                meaning: None,
                function: function.into(),
                step_seconds: None,
                points: Vec::new(),
            });
        };
        let choose_step =
            |spanned| step_seconds.map_or_else(|| round_step(spanned), |step| step.max(1).into());
        let series = self.time_series(project, filter, &sample_type, &function, &choose_step)?;
        Ok(FunctionSeries {
            sample_type: Some(sample_type.name),
            unit: Some(sample_type.unit),
            meaning: Some(sample_type.meaning),
            function: function.into(),
            step_seconds: Some(series.step_seconds),
            points: series.points,
        })
    }

    pub(super) fn resolve(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        text: &str,
    ) -> Result<Resolved, ServiceError> {
        let candidates = self.candidates(project, text)?;
        let sample_types = self.sample_types(project, filter)?;
        let has_choice = candidates.len() > 1 || sample_types.len() > 1;
        let mut meant = Vec::new();
        if has_choice && candidates.len() <= MAX_CANDIDATES {
            for function in &candidates {
                meant.extend(self.occurrence(project, filter, function, &sample_types)?);
            }
        }
        if meant.is_empty() {
            let default = sample_types.first();
            meant.extend(
                candidates.into_iter().map(|function| Resolved { function, sample_type: default.cloned() }),
            );
        }

        // Programs rely on a fingerprint, even one that an earlier release gave to several functions together.
        if meant.len() > 1 && text.parse::<u32>().is_ok() {
            return self.costliest(project, filter, meant);
        }
        let text = excerpt(text, MAX_QUOTED_NAME_CHARS);
        if meant.len() > 1 {
            return Err(ambiguity(&text, &meant));
        }
        meant.pop().ok_or_else(|| {
            ServiceError::NotFound(format!(
                "project {} has no function `{text}`; `perftrail functions --all --search TEXT` finds names",
                project.name
            ))
        })
    }

    /// `meant` is not empty.
    fn costliest(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        mut meant: Vec<Resolved>,
    ) -> Result<Resolved, ServiceError> {
        let Some(sample_type) = &meant[0].sample_type else { return Ok(meant.swap_remove(0)) };
        let functions: Vec<_> = meant.iter().map(|it| it.function.clone()).collect();
        let trends = self.index.trends(project.id, filter, sample_type, &functions, SECONDS_PER_DAY)?;
        let cost =
            |position: &usize| trends[*position].values().map(|sums| i128::from(sums.charged)).sum::<i128>();
        Ok(meant.swap_remove((0..trends.len()).max_by_key(cost).unwrap_or(0)))
    }

    fn candidates(&self, project: &Project, text: &str) -> Result<Vec<Function>, ServiceError> {
        let mut candidates = self.index.find_functions(project.id, text)?;
        // Another profiler may have another name for the same function's package.
        for (colon, _) in text.match_indices(':').take(MAX_COLONS) {
            if !candidates.is_empty() {
                break;
            }
            let name = &text[colon + 1..];
            let key = stable_key(&text[..colon], name);
            candidates = self.index.find_functions(project.id, name)?;
            candidates.retain(|other| stable_key(&other.package, &other.name) == key);
        }
        if candidates.is_empty() {
            candidates = self.index.find_aliases(project.id, fingerprint_meant(text))?;
        }
        Ok(candidates)
    }

    /// The function with the first of `sample_types` in which a matching profile has it.
    fn occurrence(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        function: &Function,
        sample_types: &[SampleType],
    ) -> Result<Option<Resolved>, ServiceError> {
        for sample_type in sample_types {
            if self.index.has_function(project.id, filter, sample_type, function)? {
                return Ok(Some(Resolved {
                    function: function.clone(),
                    sample_type: Some(sample_type.clone()),
                }));
            }
        }
        Ok(None)
    }
}

/// A name that has since been corrected had no package, and may be written as `:NAME`.
fn fingerprint_meant(text: &str) -> u32 {
    let name = text.strip_prefix(':').unwrap_or(text);
    text.parse().unwrap_or_else(|_| Function { package: "".into(), name: name.into() }.fingerprint())
}

pub(super) fn round_step(seconds_spanned: i64) -> i64 {
    let [.., longest] = ROUND_STEPS;
    ROUND_STEPS.into_iter().find(|step| seconds_spanned / step < MAX_DEFAULT_POINTS).unwrap_or(longest)
}

fn ambiguity(text: &str, meant: &[Resolved]) -> ServiceError {
    let describe = |Resolved { function, .. }: &Resolved| {
        format!("{} ({} in {})", function.fingerprint(), function.name, function.package)
    };
    let listed: Vec<_> = meant.iter().take(MAX_LISTED_CANDIDATES).map(describe).collect();
    ServiceError::Invalid(format!(
        "`{text}` names {} functions; give a fingerprint, or PACKAGE:NAME, of: {}",
        meant.len(),
        listed.join(", ")
    ))
}
