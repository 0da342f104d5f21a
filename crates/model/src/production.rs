//! What production's profiles show of a change.

use jiff::{SignedDuration, Timestamp};
use perftrail_profile::{TreeFunction, Unit};

use crate::functions::{ProfileFilter, Source};

/// Where and when production's profiles show a change: what commits and a stream are to a benchmark's.
#[derive(Debug, Clone)]
pub struct ProductionStep {
    pub function: TreeFunction,
    pub sample_type: String,
    /// The first release did not record it.
    pub unit: Option<Unit>,
    /// The function's value after the step, over that before it.
    pub ratio: f64,
    /// Is set for a leak: by how much it grows each second, from `time` to `until`. `ratio` then sets the
    /// last quarter of that time against the first.
    pub rate: Option<f64>,
    pub release: Option<String>,
    /// Is set only if `release` began at about the time of the step.
    pub previous_release: Option<String>,
    /// With `environment` and `service`, this says where the step shows most. Those two are empty for profiles
    /// that name none, unless no profile does.
    pub transaction: Option<String>,
    pub environment: Option<String>,
    pub service: Option<String>,
    /// The level before lasts from `since` to `time`, and the one after from there to `until`.
    pub since: Timestamp,
    pub time: Timestamp,
    pub until: Timestamp,
    /// The width of the intervals that the profiles were summed in, and so the precision of `time`.
    pub step_seconds: i64,
    pub recovered: bool,
    /// The first release did not record it.
    pub curve: Option<Curve>,
}

/// A function's values around a step or a leak, as they were measured. They outlive the profiles.
#[derive(Debug, Clone)]
pub struct Curve {
    /// The values are per second profiled, and else per profile.
    pub is_per_second: bool,
    /// Oldest first.
    pub points: Vec<CurvePoint>,
}

/// The value within the interval that starts at `second`, counted from 1970.
#[derive(Debug, Clone, Copy)]
pub struct CurvePoint {
    pub second: i64,
    pub value: f64,
}

impl ProductionStep {
    pub fn source(&self) -> Source {
        Source::named(&self.service, &self.environment)
    }

    /// For how many seconds after the step its curve goes on.
    pub fn curve_reach(&self) -> Option<i64> {
        Some(self.curve.as_ref()?.points.last()?.second - self.time.as_second())
    }

    /// Selects the profiles from before the step, and those from after it.
    pub fn sides(&self) -> [ProfileFilter; 2] {
        let scope = ProfileFilter {
            transaction: self.transaction.clone(),
            environment: self.environment.clone(),
            service: self.service.clone(),
            sample_type: Some(self.sample_type.clone()),
            ..ProfileFilter::default()
        };
        if self.rate.is_some() {
            let quarter = self.until.duration_since(self.time) / 4;
            let release = self.release.clone();
            let between = |since, until| ProfileFilter {
                since: Some(since),
                until: Some(until),
                release: release.clone(),
                ..scope.clone()
            };
            return [between(self.time, self.time + quarter), between(self.until - quarter, self.until)];
        }
        let just_before = self.time - SignedDuration::from_millis(1);
        let mut before = ProfileFilter { since: Some(self.since), until: Some(just_before), ..scope.clone() };
        let mut after = ProfileFilter { since: Some(self.time), until: Some(self.until), ..scope };
        if self.previous_release.is_some() {
            before.release = self.previous_release.clone();
            after.release = self.release.clone();
        }
        [before, after]
    }
}
