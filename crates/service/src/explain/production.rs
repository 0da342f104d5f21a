//! Production's changes: when to look for them, and which are new.

use jiff::{SignedDuration, Timestamp};
use perftrail_profile::{SampleType, TreeFunction, Unit};
use perftrail_store::profiles::Filter;
use perftrail_store::{Event, Project, StoreError};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::journal::Decision;
use crate::{Service, ServiceError};

const WINDOW: SignedDuration = SignedDuration::from_hours(30 * 24);
/// A small store is examined whenever it has changed, and a large one this often.
const SMALL_STORE: u64 = 5000;
pub const INTERVAL_SECONDS: i64 = 900;

/// A function that got slower in production. Its JSON is a stored format.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ProductionStep {
    pub function: TreeFunction,
    pub sample_type: String,
    /// Its time per profile after the step, over that before.
    pub ratio: f64,
    pub release: Option<String>,
    pub previous_release: Option<String>,
    /// Where it shows most.
    pub transaction: Option<String>,
    pub environment: Option<String>,
    pub service: Option<String>,
    /// The level before lasts from `since` to `time`, and the one after from there to `until`.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub until: Timestamp,
    pub step_seconds: i64,
    pub recovered: bool,
}

impl ProductionStep {
    pub fn sides(&self) -> [Filter; 2] {
        let Self { transaction, environment, service, .. } = self.clone();
        let scope = Filter {
            transaction,
            environment,
            service,
            sample_type: Some(self.sample_type.clone()),
            ..Filter::default()
        };
        let is_by_release = self.previous_release.is_some();
        let release = |name: &Option<String>| name.clone().filter(|_| is_by_release);
        [
            Filter {
                since: Some(self.since),
                until: Some(self.time - SignedDuration::from_millis(1)),
                release: release(&self.previous_release),
                ..scope.clone()
            },
            Filter {
                since: Some(self.time),
                until: Some(self.until),
                release: release(&self.release),
                ..scope
            },
        ]
    }

    /// The same step is placed a little differently as points arrive, and in other transactions.
    fn is_same(&self, other: &Self) -> bool {
        let is_near = self.time.duration_since(other.time).as_secs().abs()
            <= 5 * self.step_seconds.max(other.step_seconds);
        (&self.function.package, &self.function.name) == (&other.function.package, &other.function.name)
            && (is_near || self.previous_release.is_some() && self.release == other.release)
    }
}

impl Service {
    /// A large store is left alone if it was examined within `patience_seconds`.
    pub fn examine_production(&self, project: &Project, patience_seconds: i64) -> Result<(), ServiceError> {
        let Some(profiles) = self.profiles_if_any()? else { return Ok(()) };
        let is_time = |found: &SampleType| matches!(found.unit, Unit::Ns | Unit::Samples);
        let Some(sample_type) = profiles.sample_types(project, &Filter::default())?.into_iter().find(is_time)
        else {
            return Ok(());
        };
        let (memo, now) = (format!("production {}", project.id), self.now().as_second());
        let earlier: Option<(u64, i64, i64)> = self.index.memo(&memo)?;
        if earlier.is_some_and(|(count, _, second)| count > SMALL_STORE && now - second < patience_seconds) {
            return Ok(());
        }
        let releases = profiles.index.releases(project.id, &Filter::default(), &sample_type)?;
        let (count, latest) = (
            releases.iter().map(|release| release.profiles).sum(),
            releases.iter().map(|release| release.last).max().unwrap_or_default(),
        );
        if earlier.is_none_or(|(known, second, _)| (known, second) != (count, latest.as_second())) {
            let mut steps = Vec::new();
            for scope in profiles.scopes(project, latest.min(self.now()) - WINDOW, &sample_type)? {
                steps.extend(profiles.steps_in(project, &scope, &sample_type)?);
            }
            steps.sort_by(|a, b| b.0.total_cmp(&a.0));
            for (index, (_, step)) in steps.iter().enumerate() {
                if !steps[..index].iter().any(|(_, stronger)| stronger.is_same(step)) {
                    self.note_step(project, step)?;
                }
            }
        }
        Ok(self.index.set_memo(&memo, &(count, latest.as_second(), now))?)
    }

    fn note_step(&self, project: &Project, step: &ProductionStep) -> Result<(), ServiceError> {
        self.commit(|| {
            let known = self
                .index
                .production_changes::<ProductionStep>(project.id)?
                .into_iter()
                .find(|(_, known, _)| known.is_same(step));
            let (change_id, finding) = match known {
                Some((_, known, _)) if known.recovered || !step.recovered => return Ok(Decision::Done(())),
                Some((id, known, _)) => (id, ProductionStep { recovered: true, ..known }),
                None => (self.index.last_change_id()? + 1, step.clone()),
            };
            Ok(Decision::Append(
                Event::ProductionChanged {
                    project_id: project.id,
                    change_id,
                    finding: serde_json::to_value(finding).map_err(StoreError::from)?,
                },
                (),
            ))
        })
    }
}
