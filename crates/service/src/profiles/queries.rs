//! The slowest functions, and the profiles behind one.

use std::sync::Arc;

use perftrail_profile::diff::stable_key;
use perftrail_profile::{Function, SampleType, Unit};
use perftrail_store::Project;
use perftrail_store::profiles::{
    Cursor, Example, ExampleQuery, Filter, FilterValues, FunctionQuery, FunctionStats, SeriesPoint,
};
use perftrail_text::excerpt;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Profiles;
use crate::ServiceError;

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct FunctionList {
    /// With `unit`, null when no profile matches.
    pub sample_type: Option<String>,
    pub unit: Option<Unit>,
    /// All that the matching profiles have, the commonest first.
    pub sample_types: Vec<String>,
    pub profiles: u64,
    pub functions: Vec<FunctionStats>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FunctionName {
    pub fingerprint: String,
    pub package: Arc<str>,
    pub name: Arc<str>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Examples {
    pub sample_type: Option<String>,
    pub unit: Option<Unit>,
    pub function: FunctionName,
    pub examples: Vec<Example>,
    #[schema(value_type = Option<String>)]
    pub next_cursor: Option<Cursor>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Series {
    pub sample_type: Option<String>,
    pub unit: Option<Unit>,
    pub function: FunctionName,
    pub step_seconds: Option<i64>,
    /// Steps without a profile are left out.
    pub points: Vec<SeriesPoint>,
}

impl Profiles {
    pub fn functions(
        &self,
        project: &Project,
        filter: &Filter,
        query: &FunctionQuery,
    ) -> Result<FunctionList, ServiceError> {
        let available = self.index.sample_types(project.id, filter)?;
        let Some(sample_type) = chosen(&available, filter)?.into_iter().next() else {
            return Ok(FunctionList::default());
        };
        let (functions, matching, profiles) =
            self.index.functions(project.id, filter, &sample_type, query)?;
        let shown = query.cursor.unwrap_or(0) as usize + functions.len();
        Ok(FunctionList {
            sample_type: Some(sample_type.name),
            unit: Some(sample_type.unit),
            sample_types: available.into_iter().map(|found| found.name).collect(),
            profiles,
            functions,
            next_cursor: (shown < matching && query.limit != Some(0)).then(|| shown.to_string()),
        })
    }

    pub fn examples(
        &self,
        project: &Project,
        filter: &Filter,
        function: &str,
        query: &ExampleQuery,
    ) -> Result<Examples, ServiceError> {
        let (function, sample_type) = self.resolve(project, filter, function)?;
        let page = sample_type
            .as_ref()
            .map(|sample_type| self.index.examples(project.id, filter, sample_type, &function, query));
        let (examples, next_cursor) = page.transpose()?.unwrap_or_default();
        let (sample_type, unit) = sample_type.map(|found| (found.name, found.unit)).unzip();
        Ok(Examples { sample_type, unit, function: function.into(), examples, next_cursor })
    }

    /// Without `step_seconds`, the step is a round one that gives up to 60 points.
    pub fn series(
        &self,
        project: &Project,
        filter: &Filter,
        function: &str,
        step_seconds: Option<u32>,
    ) -> Result<Series, ServiceError> {
        let choose_step = |extent| step_seconds.map_or_else(|| round_step(extent), |step| step.max(1).into());
        let (function, sample_type) = self.resolve(project, filter, function)?;
        let series = sample_type
            .as_ref()
            .map(|sample_type| self.index.series(project.id, filter, sample_type, &function, &choose_step));
        let (points, step_seconds) =
            series.transpose()?.map(|course| (course.points, course.step_seconds)).unzip();
        let (sample_type, unit) = sample_type.map(|found| (found.name, found.unit)).unzip();
        Ok(Series {
            sample_type,
            unit,
            function: function.into(),
            step_seconds,
            points: points.unwrap_or_default(),
        })
    }

    pub fn filter_values(&self, project: &Project) -> Result<FilterValues, ServiceError> {
        Ok(self.index.filter_values(project.id)?)
    }

    /// The sample types that a query may use, the commonest first.
    pub fn sample_types(&self, project: &Project, filter: &Filter) -> Result<Vec<SampleType>, ServiceError> {
        chosen(&self.index.sample_types(project.id, filter)?, filter)
    }

    /// The one function that `text` means within the filter, and the commonest sample type that has it.
    pub(super) fn resolve(
        &self,
        project: &Project,
        filter: &Filter,
        text: &str,
    ) -> Result<(Function, Option<SampleType>), ServiceError> {
        const MAX_CANDIDATES: usize = 50;
        let mut candidates = self.index.find_functions(project.id, text)?;
        // Another profiler may name the same function's package otherwise.
        for (package, name) in
            text.match_indices(':').take(8).map(|(colon, _)| (&text[..colon], &text[colon + 1..]))
        {
            if candidates.is_empty() {
                candidates = self.index.find_functions(project.id, name)?;
                candidates
                    .retain(|other| stable_key(&other.package, &other.name) == stable_key(package, name));
            }
        }
        let sample_types = self.sample_types(project, filter)?;
        let mut present = Vec::new();
        if (candidates.len() > 1 || sample_types.len() > 1) && candidates.len() <= MAX_CANDIDATES {
            for function in &candidates {
                for sample_type in &sample_types {
                    if self.index.has_function(project.id, filter, sample_type, function)? {
                        present.push((function.clone(), Some(sample_type.clone())));
                        break;
                    }
                }
            }
        }
        if present.is_empty() {
            present.extend(candidates.into_iter().map(|function| (function, sample_types.first().cloned())));
        }
        let text = excerpt(text, 200);
        if present.len() > 1 {
            let listed: Vec<_> = present
                .iter()
                .take(20)
                .map(|(function, _)| {
                    format!("{} ({} in {})", function.fingerprint(), function.name, function.package)
                })
                .collect();
            return Err(ServiceError::Invalid(format!(
                "`{text}` names {} functions; give a fingerprint, or PACKAGE:NAME, of: {}",
                present.len(),
                listed.join(", ")
            )));
        }
        let unknown = || {
            ServiceError::NotFound(format!(
                "project {} has no function `{text}`; `perftrail functions --all --search TEXT` finds names",
                project.name
            ))
        };
        present.pop().ok_or_else(unknown)
    }
}

/// A round step that gives up to 60 points in `extent` seconds.
pub(super) fn round_step(extent: i64) -> i64 {
    const ROUND_STEPS: [i64; 9] = [1, 10, 60, 300, 900, 3600, 21_600, 86_400, 604_800];
    ROUND_STEPS.into_iter().find(|step| extent / step < 60).unwrap_or(604_800)
}

fn chosen(available: &[SampleType], filter: &Filter) -> Result<Vec<SampleType>, ServiceError> {
    let matching: Vec<_> = available
        .iter()
        .filter(|found| filter.sample_type.as_ref().is_none_or(|name| *name == found.name))
        .cloned()
        .collect();
    if matching.is_empty() && !available.is_empty() {
        let names: Vec<_> = available.iter().map(|found| found.name.as_str()).collect();
        return Err(ServiceError::Invalid(format!(
            "no matching profile has that sample type; give one of: {}",
            names.join(", ")
        )));
    }
    Ok(matching)
}

impl From<Function> for FunctionName {
    fn from(function: Function) -> Self {
        Self {
            fingerprint: function.fingerprint().to_string(),
            package: function.package,
            name: function.name,
        }
    }
}
