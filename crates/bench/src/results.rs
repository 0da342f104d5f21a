//! The model behind every format: the samples of one side, and what else its logs said.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::{Equivalent, IndexMap, IndexSet};

use crate::environment::Environment;
use crate::error::ReadError;
use crate::identity::{Identity, Source};
use crate::metadata::Field;
use crate::metric::Better;
use crate::own_commit::OwnCommit;
use crate::plan::MeasurementPlan;
use crate::quote;
use crate::trace::Trace;
use crate::trouble::{Abort, FailingCommand, Failure, Sign};
use crate::unit::UnitFacts;
use crate::warning::{Place, Warning, WarningCode, Warnings};

// These bound the memory that a log can claim. The messages of `ReadError` repeat the figures.
pub(crate) const MAX_SERIES: usize = 1_000_000;
const MAX_PROCESSES: usize = 10_000_000;
const LONG_NAME_BYTES: usize = 512;
const MAX_LONG_NAME_BYTES: usize = 32 << 20;
/// The most room that is reserved for a new series' samples on a guess.
const MAX_RESERVED_SAMPLES: usize = 64;

/// The identity of a series within one run. `pkg` is empty where the log names no package.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SeriesKey {
    pub pkg: Arc<str>,
    pub name: Arc<str>,
    pub unit: Arc<str>,
}

/// Looks a series up without allocating. It must hash as [`SeriesKey`] does, so its fields keep that order.
#[derive(Hash)]
struct BorrowedKey<'a> {
    pkg: &'a str,
    name: &'a str,
    unit: &'a str,
}

impl Equivalent<SeriesKey> for BorrowedKey<'_> {
    fn equivalent(&self, key: &SeriesKey) -> bool {
        self.name == &*key.name && self.unit == &*key.unit && self.pkg == &*key.pkg
    }
}

/// The samples of one series that came from one process of the harness.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Process {
    /// The other side's process with the same number ran next to this one.
    pub pair: Option<u32>,
    /// Which of the builds ran, where `measure` varied the layout of the code.
    pub layout: u32,
    /// It shared a core with the other side's process, so its samples are good only for a ratio.
    pub is_duet: bool,
    pub samples: Vec<f64>,
}

impl Process {
    pub fn median(&self) -> f64 {
        perftrail_stats::median_of(&self.samples)
    }
}

/// Everything that was read from one side's logs. Every format's reader adds to one of these.
#[derive(Debug, Default)]
pub struct Results {
    /// How messages refer to the side.
    pub(crate) label: String,
    /// The series in order of first appearance, each with its samples in order of measurement.
    pub(crate) series: IndexMap<SeriesKey, Vec<f64>, RandomState>,
    /// The same samples by process, for series whose harness says which samples share one.
    pub(crate) processes: HashMap<SeriesKey, Vec<Process>>,
    /// Some harness kept one figure in place of its samples.
    pub(crate) has_summaries: bool,
    pub(crate) failures: Vec<Failure>,
    pub(crate) aborts: Vec<Abort>,
    /// These wait until all logs are read.
    pub(crate) failing_commands: Vec<FailingCommand>,
    /// For each command that failed in every run, how it ended.
    pub(crate) exits: HashMap<String, String>,
    /// By their present names, the benchmarks of which the harness says more than a name.
    pub(crate) identities: IndexMap<String, Identity, RandomState>,
    /// The source of the last benchmark that the present log has named.
    pub(crate) last_source: Option<Source>,
    /// The names that several benchmarks of one run have.
    pub(crate) numbered_names: HashSet<String>,
    pub(crate) units: BTreeMap<String, UnitFacts>,
    /// What a harness states about single series. It counts before what is known of their units.
    pub(crate) series_facts: HashMap<SeriesKey, UnitFacts>,
    pub(crate) environment: Environment,
    /// What messages call the formats that gave samples.
    pub(crate) formats: IndexSet<&'static str>,
    pub(crate) skipped_values: usize,
    pub(crate) skipped_benchmarks: usize,
    /// The first value of each setting, such as `linux` for `goos`.
    pub(crate) configuration: BTreeMap<String, String>,
    pub(crate) own_commit: Option<OwnCommit>,
    pub(crate) warnings: Warnings,
    /// How many samples were added, by which a reader tells whether a line or a log had any.
    pub(crate) sample_count: usize,
    /// Some package ended with `PASS`, `FAIL` or `ok`, so one that does not was cut off.
    pub(crate) marks_endings: bool,
    /// Present if `measure` made the logs.
    pub(crate) plan: Option<MeasurementPlan>,
    /// Present only while the logs are read to find one series in them.
    pub(crate) trace: Option<Trace>,
    process_count: usize,
    long_name_bytes: usize,
    /// One copy of each package and unit, which the keys share.
    interned: HashSet<Arc<str>>,
    /// For each series, the one that followed it last time. Repeated lines so need no hashing.
    successors: Vec<usize>,
    /// The series that got the latest sample.
    last_series: usize,
    /// The settings that have had more than one value. Each is reported once.
    changed_settings: HashSet<String>,
    pending_change: Option<SettingChange>,
}

/// A change of a setting, which matters only if a series from before it gets more samples.
#[derive(Debug)]
struct SettingChange {
    /// How many series there were at the time.
    earlier_series: usize,
    warning: Warning,
}

impl Results {
    /// Each series with its direction and its samples.
    pub fn all_series(&self) -> impl Iterator<Item = (&SeriesKey, Better, &[f64])> {
        self.series.iter().map(|(key, samples)| {
            let facts = [self.series_facts.get(key), self.units.get(&*key.unit)];
            let stated = facts.into_iter().flatten().find_map(|facts| facts.better);
            (key, stated.unwrap_or_else(|| Better::by_convention(&key.unit)), &samples[..])
        })
    }

    /// Adds a finite value in a base unit. This runs for every value of every log, so it has to be quick.
    pub(crate) fn add_sample(
        &mut self,
        pkg: &str,
        name: &str,
        unit: &str,
        value: f64,
    ) -> Result<(), ReadError> {
        self.sample_count += 1;
        let key = BorrowedKey { pkg, name, unit };
        let known = self.find_series(&key);
        let index = known.unwrap_or(self.series.len());
        self.successors.resize(self.series.len() + 1, 0);
        self.successors[self.last_series] = index;
        self.last_series = index;
        if known.is_none() {
            return self.add_series(&key, value);
        }
        self.series[index].push(value);
        if let Some(change) = self.pending_change.take_if(|change| index < change.earlier_series) {
            self.warnings.push(change.warning);
        }
        Ok(())
    }

    fn find_series(&self, key: &BorrowedKey) -> Option<usize> {
        if let Some(&expected) = self.successors.get(self.last_series)
            && let Some((expected_key, _)) = self.series.get_index(expected)
            && key.equivalent(expected_key)
        {
            return Some(expected);
        }
        self.series.get_index_of(key)
    }

    fn add_series(&mut self, key: &BorrowedKey, first_value: f64) -> Result<(), ReadError> {
        if self.series.len() == MAX_SERIES {
            return Err(ReadError::TooManySeries(self.label.clone()));
        }
        // Most series have the package of the one before and as many samples, and many have its name.
        let previous = self.series.last();
        let capacity = previous.map_or(1, |(_, samples)| samples.len().min(MAX_RESERVED_SAMPLES));
        let name = match previous {
            Some((previous, _)) if *previous.name == *key.name => previous.name.clone(),
            _ => key.name.into(),
        };
        let pkg = match previous {
            Some((previous, _)) if *previous.pkg == *key.pkg => previous.pkg.clone(),
            _ => self.intern(key.pkg),
        };
        let unit = self.intern(key.unit);
        let mut samples = Vec::with_capacity(capacity);
        samples.push(first_value);
        self.series.insert(SeriesKey { pkg, name, unit }, samples);
        Ok(())
    }

    /// Adds samples that are known to come from one process.
    pub(crate) fn add_process(
        &mut self,
        pkg: &str,
        name: &str,
        unit: &str,
        pair: Option<u32>,
        mut samples: Vec<f64>,
    ) -> Result<(), ReadError> {
        for value in &samples {
            self.add_sample(pkg, name, unit, *value)?;
        }
        if !samples.is_empty()
            && let Some((key, _)) = self.series.get_key_value(&BorrowedKey { pkg, name, unit })
        {
            samples.shrink_to_fit();
            self.push_process(key.clone(), Process { pair, layout: 0, is_duet: false, samples })?;
        }
        Ok(())
    }

    /// Notes a process, without adding its samples to the series.
    pub(crate) fn push_process(&mut self, key: SeriesKey, process: Process) -> Result<(), ReadError> {
        self.process_count += 1;
        if self.process_count > MAX_PROCESSES {
            return Err(ReadError::TooManyProcesses(self.label.clone()));
        }
        self.processes.entry(key).or_default().push(process);
        Ok(())
    }

    /// Adds all that was read from the folder of one pair, as a single process.
    pub(crate) fn add_pair(&mut self, pair: u32, process: Self) -> Result<(), ReadError> {
        for (key, samples) in process.series {
            self.add_process(&key.pkg, &key.name, &key.unit, Some(pair), samples)?;
        }
        for failure in process.failures {
            self.add_failure(failure)?;
        }
        process.aborts.into_iter().for_each(|abort| self.add_abort(abort));
        self.exits.extend(process.exits);
        self.identities.extend(process.identities);
        self.series_facts.extend(process.series_facts);
        self.environment.extend(process.environment);
        self.formats.extend(process.formats);
        self.skipped_values += process.skipped_values;
        self.skipped_benchmarks += process.skipped_benchmarks;
        self.warnings.extend(process.warnings.into_vec());
        self.units.extend(process.units);
        self.configuration.extend(process.configuration);
        self.marks_endings |= process.marks_endings;
        Ok(())
    }

    pub(crate) fn add_failure(&mut self, failure: Failure) -> Result<(), ReadError> {
        if self.failures.len() == MAX_SERIES {
            return Err(ReadError::TooManySeries(self.label.clone()));
        }
        self.count_long_name(failure.name().unwrap_or_default())?;
        self.failures.push(failure);
        Ok(())
    }

    /// Later aborts add little, so only the first are kept. Doubtful ones cannot crowd out the certain.
    pub(crate) fn add_abort(&mut self, abort: Abort) {
        const MAX_ABORTS: usize = 1000;
        if self.aborts.len() < MAX_ABORTS * if abort.sign == Sign::Certain { 2 } else { 1 } {
            self.aborts.push(abort);
        }
    }

    /// Returns the full name, under which the benchmark's results go until names are shortened.
    pub(crate) fn identify(&mut self, identity: Identity) -> Result<String, ReadError> {
        let name = identity.full_name();
        self.count_long_name(&name)?;
        self.last_source.clone_from(&identity.source);
        if !identity.variants.is_empty() || identity.source.is_some() {
            self.identities.entry(name.clone()).or_insert(identity);
        }
        if self.identities.len() > MAX_SERIES {
            return Err(ReadError::TooManySeries(self.label.clone()));
        }
        Ok(name)
    }

    /// A name holds those of its groups, so a short log could claim much memory with one long group.
    fn count_long_name(&mut self, name: &str) -> Result<(), ReadError> {
        if name.len() > LONG_NAME_BYTES {
            self.long_name_bytes += name.len();
        }
        if self.long_name_bytes > MAX_LONG_NAME_BYTES {
            return Err(ReadError::LongNames(self.label.clone()));
        }
        Ok(())
    }

    /// Gives series the key that `destination` returns, and multiplies their samples by its factor.
    /// Series that get the same key become one.
    pub(crate) fn move_series(&mut self, destination: impl Fn(&SeriesKey) -> Option<(SeriesKey, f64)>) {
        if let Some(Trace { pkg, citations, .. }) = &mut self.trace {
            for citation in citations {
                let key =
                    SeriesKey { pkg: pkg.clone(), name: citation.name.clone(), unit: citation.unit.clone() };
                if let Some((new_key, _)) = destination(&key) {
                    (citation.name, citation.unit) = (new_key.name, new_key.unit);
                }
            }
        }
        let mut all_processes = std::mem::take(&mut self.processes);
        let all_facts = std::mem::take(&mut self.series_facts);
        for (key, mut samples) in std::mem::take(&mut self.series) {
            let (new_key, factor) = destination(&key).unwrap_or_else(|| (key.clone(), 1.0));
            let mut processes = all_processes.remove(&key).unwrap_or_default();
            for sample in processes.iter_mut().flat_map(|process| &mut process.samples).chain(&mut samples) {
                *sample = (*sample * factor).clamp(f64::MIN, f64::MAX);
            }
            let of_former_unit = if key.unit == new_key.unit { None } else { self.units.get(&*key.unit) };
            if let Some(facts) = all_facts.get(&key).or(of_former_unit) {
                self.series_facts.entry(new_key.clone()).or_insert(*facts);
            }
            if !processes.is_empty() {
                append(self.processes.entry(new_key.clone()).or_default(), processes);
            }
            append(self.series.entry(new_key).or_default(), samples);
        }
    }

    /// Records facts about a unit. Of two that contradict each other the first stays, with a warning.
    pub(crate) fn describe_unit(&mut self, unit: &str, facts: UnitFacts, place: &Place) {
        if let Some(fact) = self.units.entry(unit.to_owned()).or_default().merge(facts) {
            let unit = quote::label(unit);
            let message = format!("`{fact}` of unit {unit} contradicts an earlier Unit line, which stays");
            self.warn(place, WarningCode::UnitConflict, message);
        }
    }

    /// Records a setting. A second value is an error for the platform, and a warning for anything else.
    pub(crate) fn configure(&mut self, key: &str, value: &str, place: &Place) -> Result<(), ReadError> {
        let first = self.configuration.entry(key.to_owned()).or_insert_with(|| value.to_owned());
        if first == value || !self.changed_settings.insert(key.to_owned()) {
            return Ok(());
        }
        let change = format!(
            "`{}` changes from `{}` to `{}`",
            quote::label(key),
            quote::label(first),
            quote::label(value)
        );
        if matches!(key, "goos" | "goarch") {
            return Err(ReadError::MixedPlatforms { place: place.clone(), change });
        }
        let message = format!(
            "{change}, yet all results count as one run; split the logs if they measure different things"
        );
        let warning = Warning::at(place, WarningCode::MixedConfiguration, message);
        if Field::named(key).is_some() {
            self.warnings.push(warning);
        } else {
            self.pending_change = Some(SettingChange { earlier_series: self.series.len(), warning });
        }
        Ok(())
    }

    /// Of several commits the first stays, with a warning.
    pub(crate) fn note_own_commit(&mut self, commit: OwnCommit, place: &Place) {
        let Some(first) = &self.own_commit else {
            self.own_commit = Some(commit);
            return;
        };
        if first.id != commit.id {
            let message = format!(
                "these results are of commit {}, and earlier ones of {}, yet all count as one run; \
                 give each commit's files on their own",
                quote::word(&commit.id),
                quote::word(&first.id)
            );
            self.warn(place, WarningCode::MixedConfiguration, message);
        }
    }

    pub(crate) fn warn(&mut self, place: &Place, code: WarningCode, message: String) {
        self.warnings.push(Warning::at(place, code, message));
    }

    /// Finds a series' samples. Both sides mostly list their series in one order, so `position` is tried first.
    pub(crate) fn samples_near(&self, position: usize, key: &SeriesKey) -> Option<&[f64]> {
        match self.series.get_index(position) {
            Some((other, samples)) if other == key => Some(samples),
            _ => self.series.get(key).map(Vec::as_slice),
        }
    }

    /// The first value of a setting, such as `linux` for `goos`.
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.configuration.get(key).map(String::as_str)
    }

    /// The commit that was measured, if these results are the baseline.
    ///
    /// An earlier experiment can serve as a baseline, and then its own commit counts, not its baseline's.
    pub(crate) fn commit_as_baseline(&self) -> Option<&str> {
        let stated =
            ["experiment-commit", "commit", "baseline-commit"].into_iter().find_map(|key| self.setting(key));
        stated.or(self.own_commit.as_ref().map(|commit| &*commit.id))
    }

    fn intern(&mut self, text: &str) -> Arc<str> {
        if let Some(known) = self.interned.get(text) {
            return known.clone();
        }
        let new = Arc::<str>::from(text);
        self.interned.insert(new.clone());
        new
    }
}

/// Copies nothing if `list` is empty.
fn append<T>(list: &mut Vec<T>, more: Vec<T>) {
    if list.is_empty() { *list = more } else { list.extend(more) }
}
