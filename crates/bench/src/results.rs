//! The model behind every format: the samples of one side, and what else its logs said.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::{Equivalent, IndexMap};
use perftrail_text::excerpt;
use serde::{Deserialize, Serialize};

use crate::failures::without_cpu_suffix;
use crate::formats::ReadError;
use crate::metadata::Field;
use crate::unit::UnitFacts;
use crate::warning::{Place, Warning, WarningCode, Warnings};

pub(crate) const MAX_SERIES: usize = 1_000_000;
const MAX_PROCESSES: usize = 10_000_000;

/// Identifies a series within one run. `pkg` is empty where the log names no package.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SeriesKey {
    pub pkg: Arc<str>,
    pub name: Arc<str>,
    pub unit: Arc<str>,
}

/// Looks a series up without allocating; hashes as [`SeriesKey`] does.
#[derive(Hash)]
struct BorrowedKey<'a>(&'a str, &'a str, &'a str);

impl Equivalent<SeriesKey> for BorrowedKey<'_> {
    fn equivalent(&self, key: &SeriesKey) -> bool {
        self.1 == &*key.name && self.2 == &*key.unit && self.0 == &*key.pkg
    }
}

#[derive(Debug)]
pub(crate) struct Failure {
    /// Unknown where failure output is kept apart from the results.
    pub pkg: Option<Arc<str>>,
    pub what: Failed,
    pub reason: String,
    pub place: Place,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Failed {
    Benchmark(String),
    Package,
    /// The output stops without `PASS` or `FAIL`, as when it was killed, or filtered.
    CutOff,
}

impl Failure {
    pub fn name(&self) -> Option<&str> {
        match &self.what {
            Failed::Benchmark(name) => Some(name),
            Failed::Package | Failed::CutOff => None,
        }
    }
}

/// The samples of several runs of one series, in the order of the runs.
///
/// A run that repeats an earlier one's samples adds only what is new: its log is a cached baseline,
/// the same log compressed, or the old log with more appended.
pub fn pool_samples<'a>(runs: impl IntoIterator<Item = &'a [f64]>) -> Vec<f64> {
    let mut kept: Vec<&[f64]> = Vec::new();
    let includes = |longer: &[f64], shorter: &[f64]| longer.starts_with(shorter) || longer.ends_with(shorter);
    for samples in runs {
        if !kept.iter().any(|earlier| includes(earlier, samples)) {
            kept.retain(|earlier| !includes(samples, earlier));
            kept.push(samples);
        }
    }
    kept.concat()
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Process {
    /// The other side's process of this number ran next to it.
    pub pair: Option<u32>,
    pub samples: Vec<f64>,
}

/// Everything read from one side's logs.
#[derive(Debug, Default)]
pub struct Results {
    pub(crate) label: String,
    /// In order of first appearance; samples in order of measurement.
    pub(crate) series: IndexMap<SeriesKey, Vec<f64>, RandomState>,
    /// For series whose harness says which samples share a process.
    pub(crate) processes: foldhash::HashMap<SeriesKey, Vec<Process>>,
    /// A harness kept one figure in place of its samples.
    pub(crate) has_summaries: bool,
    pub(crate) failures: Vec<Failure>,
    pub(crate) units: BTreeMap<String, UnitFacts>,
    /// The first value of each configuration key.
    pub(crate) configuration: BTreeMap<String, String>,
    pub(crate) warnings: Warnings,
    pub(crate) sample_count: usize,
    /// Some package ended with `PASS`, `FAIL` or `ok`, so one that does not was cut off.
    pub(crate) marks_endings: bool,
    process_count: usize,
    names: HashSet<Arc<str>>,
    /// For each series, the one that followed it last time. Repeated lines so need no hashing.
    successors: Vec<usize>,
    last: usize,
    mixed_keys: HashSet<String>,
    /// A setting changed after this many series. That matters only if one of them goes on.
    pending_mix: Option<(usize, Warning)>,
}

impl Results {
    pub(crate) fn add_sample(
        &mut self,
        pkg: &str,
        name: &str,
        unit: &str,
        value: f64,
    ) -> Result<(), ReadError> {
        self.sample_count += 1;
        let key = BorrowedKey(pkg, name, unit);
        let is_wanted =
            |index: &usize| self.series.get_index(*index).is_some_and(|(other, _)| key.equivalent(other));
        let known = self
            .successors
            .get(self.last)
            .copied()
            .filter(is_wanted)
            .or_else(|| self.series.get_index_of(&key));
        let index = known.unwrap_or(self.series.len());
        self.successors.resize(self.series.len() + 1, 0);
        self.successors[std::mem::replace(&mut self.last, index)] = index;
        if known.is_some() {
            self.series[index].push(value);
            if let Some((_, warning)) = self.pending_mix.take_if(|(earlier, _)| index < *earlier) {
                self.warnings.push(warning);
            }
            return Ok(());
        }
        if self.series.len() == MAX_SERIES {
            return Err(ReadError::TooManySeries(self.label.clone()));
        }
        // Most series have as many samples as the one before.
        let mut samples =
            Vec::with_capacity(self.series.last().map_or(1, |(_, before)| before.len().min(64)));
        samples.push(value);
        let (same_pkg, same_name) = self.series.last().map_or((None, None), |(last, _)| {
            (
                Some(last.pkg.clone()).filter(|last| **last == *pkg),
                Some(last.name.clone()).filter(|last| **last == *name),
            )
        });
        let key = SeriesKey {
            pkg: same_pkg.unwrap_or_else(|| self.intern(pkg)),
            name: same_name.unwrap_or_else(|| name.into()),
            unit: self.intern(unit),
        };
        self.series.insert(key, samples);
        Ok(())
    }

    pub(crate) fn add_process(
        &mut self,
        pkg: &str,
        name: &str,
        unit: &str,
        pair: Option<u32>,
        mut samples: Vec<f64>,
    ) -> Result<(), ReadError> {
        self.process_count += 1;
        if self.process_count > MAX_PROCESSES {
            return Err(ReadError::TooManyProcesses(self.label.clone()));
        }
        samples.iter().try_for_each(|value| self.add_sample(pkg, name, unit, *value))?;
        if let Some((key, _)) =
            self.series.get_key_value(&BorrowedKey(pkg, name, unit)).filter(|_| !samples.is_empty())
        {
            samples.shrink_to_fit();
            self.processes.entry(key.clone()).or_default().push(Process { pair, samples });
        }
        Ok(())
    }

    /// Takes in all that one process of a pair said.
    pub(crate) fn add_pair(&mut self, pair: u32, own: Self) -> Result<(), ReadError> {
        for (key, samples) in own.series {
            self.add_process(&key.pkg, &key.name, &key.unit, Some(pair), samples)?;
        }
        own.failures.into_iter().try_for_each(|failure| self.add_failure(failure))?;
        own.warnings.into_vec().into_iter().for_each(|warning| self.warnings.push(warning));
        self.units.extend(own.units);
        self.configuration.extend(own.configuration);
        self.marks_endings |= own.marks_endings;
        Ok(())
    }

    /// Adds the samples of reruns; see [`pool_samples`].
    pub(crate) fn pool(&mut self, mut reruns: Vec<Self>) {
        // Another run's failure stands unless this one has measured that benchmark.
        let measured: HashSet<_> = self
            .series
            .keys()
            .flat_map(|key| {
                [&*key.name, without_cpu_suffix(&key.name)].map(|name| (Some(&*key.pkg), Some(name)))
            })
            .collect();
        let others = reruns.iter_mut().flat_map(|rerun| rerun.failures.drain(..));
        let standing: Vec<_> = others
            .filter(|failure| {
                failure.name().is_some() && !measured.contains(&(failure.pkg.as_deref(), failure.name()))
            })
            .collect();
        self.failures.splice(..0, standing);

        for key in reruns.iter().flat_map(|rerun| rerun.series.keys()) {
            self.series.entry(key.clone()).or_default();
        }
        for (key, samples) in &mut self.series {
            let others = reruns.iter().filter_map(|rerun| rerun.series.get(key));
            *samples = pool_samples(std::iter::once(&*samples).chain(others).map(Vec::as_slice));
        }
        for (run, rerun) in (1..).zip(reruns) {
            for (key, mut processes) in rerun.processes {
                let known = self.processes.entry(key).or_default();
                processes.retain(|process| !known.iter().any(|other| other.samples == process.samples));
                // Each run numbers its pairs from 1.
                known.extend(processes.into_iter().map(|process| Process {
                    pair: process.pair.map(|pair| pair.wrapping_add(run << 16)),
                    ..process
                }));
            }
        }
    }

    pub(crate) fn add_failure(&mut self, failure: Failure) -> Result<(), ReadError> {
        if self.failures.len() == MAX_SERIES {
            return Err(ReadError::TooManySeries(self.label.clone()));
        }
        self.failures.push(failure);
        Ok(())
    }

    pub(crate) fn describe_unit(&mut self, unit: &str, facts: UnitFacts, place: &Place) {
        if let Some(fact) = self.units.entry(unit.to_owned()).or_default().absorb(facts) {
            let message = format!(
                "`{fact}` of unit {} contradicts an earlier Unit line, which stays",
                excerpt(unit, 60)
            );
            self.warn(place, WarningCode::UnitConflict, message);
        }
    }

    pub(crate) fn configure(&mut self, key: &str, value: &str, place: &Place) -> Result<(), ReadError> {
        let first = self.configuration.entry(key.to_owned()).or_insert_with(|| value.to_owned());
        if first == value || !self.mixed_keys.insert(key.to_owned()) {
            return Ok(());
        }
        let change = format!(
            "`{}` changes from `{}` to `{}`",
            excerpt(key, 60),
            excerpt(first, 60),
            excerpt(value, 60)
        );
        if matches!(key, "goos" | "goarch") {
            return Err(ReadError::MixedPlatforms { place: place.clone(), change });
        }
        let message = format!(
            "{change}, yet all results count as one run; split the logs if they measure different things"
        );
        let warning = Warning::at(place, WarningCode::MixedConfiguration, message);
        match Field::named(key) {
            Some(_) => self.warnings.push(warning),
            None => self.pending_mix = Some((self.series.len(), warning)),
        }
        Ok(())
    }

    pub(crate) fn warn(&mut self, place: &Place, code: WarningCode, message: String) {
        self.warnings.push(Warning::at(place, code, message));
    }

    /// Both sides mostly list their series in one order, so `position` is tried first.
    pub(crate) fn samples_near(&self, position: usize, key: &SeriesKey) -> Option<&[f64]> {
        let in_place = self.series.get_index(position).filter(|(other, _)| *other == key);
        in_place.map(|(_, samples)| samples).or_else(|| self.series.get(key)).map(Vec::as_slice)
    }

    pub(crate) fn setting(&self, key: &str) -> Option<&str> {
        self.configuration.get(key).map(String::as_str)
    }

    fn intern(&mut self, text: &str) -> Arc<str> {
        self.names.get(text).cloned().unwrap_or_else(|| {
            let shared = Arc::<str>::from(text);
            self.names.insert(shared.clone());
            shared
        })
    }
}
