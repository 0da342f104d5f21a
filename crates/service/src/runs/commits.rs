//! Any two stored commits, compared from their raw logs.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};

use perftrail_bench::{
    Comparison, Log, Metadata, Origins, SeriesKey, Sides, Warning, WarningCode, compare, readable,
};
use perftrail_model::{CommitPair, Project, Run, RunFilter, SavedRun, Side, StoredLog};
use perftrail_text::excerpt;

use super::stored::Runs;
use crate::derived::logs;
use crate::derived::verdicts::RecentHistory;
use crate::error::ServiceError;
use crate::locks::lock;

/// Paging through a comparison must not read its logs anew each time, so the latest few are kept.
const CACHED_COMPARISONS: usize = 4;
const MAX_QUOTED_COMMIT_CHARS: usize = 80;

/// The logs behind the two sides of a comparison.
#[derive(Debug, Clone, PartialEq)]
pub struct Pairing {
    pub metadata: Metadata,
    /// For the baseline and for the experiment: each run's id, and which of its sides counts.
    pub runs: [Vec<(u64, Side)>; 2],
    /// The streams in which the experiment's commit was measured, if two commits are compared.
    pub stream_ids: Vec<u64>,
    /// The sides were measured on different kinds of machine.
    crosses_machines: bool,
}

impl Pairing {
    /// A run's own two sides.
    pub fn of_run(run: &Run) -> Self {
        let has_baseline = run.metadata.baseline_commit.is_some();
        let baseline = if has_baseline { vec![(run.id, Side::Baseline)] } else { Vec::new() };
        Self {
            metadata: run.metadata.clone(),
            runs: [baseline, vec![(run.id, Side::Experiment)]],
            stream_ids: Vec::new(),
            crosses_machines: false,
        }
    }
}

/// One side of one run, as a measurement of that side's commit.
#[derive(Clone, Copy)]
struct Measurement<'a> {
    run: &'a Run,
    side: Side,
}

/// Compares stored commits that need not have been measured together.
pub struct CommitComparisons {
    runs: Runs,
    /// The latest first.
    cache: Mutex<VecDeque<(Pairing, Arc<Comparison>)>>,
}

impl CommitComparisons {
    pub(crate) fn new(runs: Runs) -> Self {
        Self { runs, cache: Mutex::default() }
    }

    /// Chooses the runs to compare.
    pub fn pair(&self, project: &Project, commits: &CommitPair) -> Result<Pairing, ServiceError> {
        let runs = self.runs.index.runs(project.id, &RunFilter::default())?;
        let streams = self.runs.index.streams(project.id)?;
        let preferred =
            streams.iter().find(|stream| Some(stream.id) == commits.stream_id).map(|stream| &stream.key);

        let experiments = self.measurements_named(project, &runs, &commits.experiment)?;
        let experiment = choose_experiment(&experiments, &commits.machine_type, preferred)?;
        let key = experiment.run.metadata.stream_key();
        let baselines = self.measurements_named(project, &runs, &commits.baseline)?;
        let baseline = choose_baseline(&baselines, &key);

        let mut metadata = experiment.run.metadata.clone();
        metadata.commit = experiment.run.commit_of(experiment.side).cloned();
        metadata.baseline_commit = baseline.run.commit_of(baseline.side).cloned();
        // A run knows the time only of its experiment's commit.
        if experiment.side == Side::Baseline {
            metadata.commit_time = None;
        }
        let keys: Vec<_> = experiments.iter().map(|found| found.run.metadata.stream_key()).collect();
        let measured_in = streams.iter().filter(|stream| keys.contains(&stream.key));
        Ok(Pairing {
            metadata,
            stream_ids: measured_in.map(|stream| stream.id).collect(),
            runs: [with_reruns(baseline, &baselines), with_reruns(experiment, &experiments)],
            crosses_machines: is_other_machine(baseline.run, &key),
        })
    }

    /// Fails unless `typed` names one commit that has samples.
    pub fn check_commit(&self, project: &Project, typed: &str) -> Result<(), ServiceError> {
        let runs = self.runs.index.runs(project.id, &RunFilter::default())?;
        self.measurements_named(project, &runs, typed).map(|_| ())
    }

    /// As [`measurements_of`], where `typed` may also be a tag.
    fn measurements_named<'a>(
        &self,
        project: &Project,
        runs: &'a [Run],
        typed: &str,
    ) -> Result<Vec<Measurement<'a>>, ServiceError> {
        match measurements_of(runs, typed) {
            Err(unknown @ ServiceError::NotFound(_)) => {
                match self.runs.index.commit_named(project.id, typed)? {
                    Some((_, commit)) => measurements_of(runs, &commit),
                    None => Err(unknown),
                }
            }
            other => other,
        }
    }

    /// Judges the pair under the experiment's policy and beside its history, as a saved run is judged.
    pub fn compare(&self, pairing: &Pairing) -> Result<Arc<Comparison>, ServiceError> {
        self.cached(pairing, || {
            let index = &self.runs.index;
            let latest = index.saved_run(pairing.runs[1].last().map_or(0, |(id, _)| *id))?;
            let run = SavedRun { metadata: pairing.metadata.clone(), logs: Vec::new(), ..latest };
            self.reserve_for(pairing)?;
            let (history, compared) =
                rayon::join(|| RecentHistory::before(index, &run), || self.read(pairing).map(compare));
            let mut comparison = history?.judge(&self.runs.archive, index, &run, compared?)?;
            if pairing.crosses_machines {
                let message = "the two commits differ in repository, platform, machine type or tags, \
                               so differences may not come from the code";
                comparison
                    .warnings
                    .insert(0, Warning::new(WarningCode::DifferentConfiguration, message.to_owned()));
            }
            Ok(Comparison { metadata: run.metadata, ..comparison })
        })
    }

    /// As [`Runs::comparison`], for a reader who will page through it.
    pub fn of_run(&self, project: &Project, run: &Run) -> Result<Arc<Comparison>, ServiceError> {
        self.cached(&Pairing::of_run(run), || self.runs.comparison(project, run.id))
    }

    /// Where in the logs one series is. An origin's `run` is a position in [`Pairing::runs`], and its `log` one
    /// in [`Self::logs_of`].
    pub fn origins(&self, pairing: &Pairing, key: &SeriesKey) -> Result<Origins, ServiceError> {
        let [baseline, experiment] = self.fetch_both(pairing)?;
        Ok(Sides::find_origins(("the baseline", &baseline), ("the experiment", &experiment), key)?)
    }

    /// The logs of one entry of [`Pairing::runs`].
    pub fn logs_of(&self, (run_id, side): (u64, Side)) -> Result<Vec<StoredLog>, ServiceError> {
        let mut logs = self.runs.index.run_logs(run_id)?;
        logs.retain(|log| log.side == side);
        Ok(logs)
    }

    /// The samples of both sides.
    pub fn read(&self, pairing: &Pairing) -> Result<Sides, ServiceError> {
        let [baseline, experiment] = self.fetch_both(pairing)?;
        Ok(Sides::of_runs(("the baseline", &baseline), ("the experiment", &experiment))?)
    }

    fn fetch_both(&self, pairing: &Pairing) -> Result<[Vec<Vec<Log>>; 2], ServiceError> {
        self.reserve_for(pairing)?;
        let (baseline, experiment) =
            rayon::join(|| self.fetch(&pairing.runs[0]), || self.fetch(&pairing.runs[1]));
        Ok([baseline?, experiment?])
    }

    /// Rayon's threads do not know the request, so its memory is reserved before they start.
    fn reserve_for(&self, pairing: &Pairing) -> Result<(), ServiceError> {
        pairing.runs.iter().flatten().try_for_each(|run| logs::reserve_for(&self.logs_of(*run)?))
    }

    fn fetch(&self, runs: &[(u64, Side)]) -> Result<Vec<Vec<Log>>, ServiceError> {
        let mut logs_by_run = Vec::new();
        for &run in runs {
            let raw = logs::fetch(&self.runs.archive, &self.logs_of(run)?)?;
            logs_by_run.push(raw.iter().map(logs::readable).collect());
        }
        Ok(logs_by_run)
    }

    fn cached(
        &self,
        pairing: &Pairing,
        make: impl FnOnce() -> Result<Comparison, ServiceError>,
    ) -> Result<Arc<Comparison>, ServiceError> {
        if let Some((_, known)) = lock(&self.cache).iter().find(|(other, _)| other == pairing) {
            return Ok(known.clone());
        }
        let comparison = Arc::new(make()?);
        let mut cache = lock(&self.cache);
        cache.truncate(CACHED_COMPARISONS - 1);
        cache.push_front((pairing.clone(), comparison.clone()));
        Ok(comparison)
    }
}

/// Prefers the given stream, then a run in which the commit was the experiment, then the latest.
fn choose_experiment<'a>(
    measurements: &[Measurement<'a>],
    machine_type: &Option<String>,
    preferred_stream: Option<&Metadata>,
) -> Result<Measurement<'a>, ServiceError> {
    let is_other_stream = |run: &Run| preferred_stream.is_some_and(|key| *key != run.metadata.stream_key());
    let chosen = measurements
        .iter()
        .filter(|found| machine_type.is_none() || *machine_type == found.run.metadata.machine_type)
        .min_by_key(|found| (is_other_stream(found.run), found.side == Side::Baseline));
    chosen.copied().ok_or_else(|| {
        let message =
            "the experiment was not measured on that machine type; `perftrail runs` lists where it was";
        ServiceError::NotFound(message.to_owned())
    })
}

/// Prefers the experiment's kind of machine, then a run in which the commit was the experiment, then the
/// experiment's branch, then the latest.
fn choose_baseline<'a>(measurements: &[Measurement<'a>], stream_key: &Metadata) -> Measurement<'a> {
    let nearest = measurements.iter().min_by_key(|Measurement { run, side }| {
        (is_other_machine(run, stream_key), *side == Side::Baseline, run.metadata.branch != stream_key.branch)
    });
    *nearest.unwrap_or(&measurements[0])
}

fn is_other_machine(run: &Run, stream_key: &Metadata) -> bool {
    Metadata { branch: stream_key.branch.clone(), ..run.metadata.stream_key() } != *stream_key
}

/// The measurements to pool with the chosen one, oldest first.
fn with_reruns(chosen: Measurement, all: &[Measurement]) -> Vec<(u64, Side)> {
    // A fixed baseline is measured again in every run, and one of those is enough.
    if chosen.side == Side::Baseline {
        return vec![(chosen.run.id, chosen.side)];
    }
    let key = chosen.run.metadata.stream_key();
    all.iter()
        .rev()
        .filter(|other| other.side == chosen.side && other.run.metadata.stream_key() == key)
        .map(|other| (other.run.id, other.side))
        .collect()
}

/// The measurements of the commit that a person means, the latest first. There is at least one.
fn measurements_of<'a>(runs: &'a [Run], typed: &str) -> Result<Vec<Measurement<'a>>, ServiceError> {
    let commit = resolve_commit(runs, typed)?;
    let found: Vec<_> = runs
        .iter()
        .flat_map(|run| Side::BOTH.map(|side| Measurement { run, side }))
        .filter(|Measurement { run, side }| !run.imported && run.commit_of(*side) == Some(commit))
        .collect();
    if found.is_empty() {
        return Err(ServiceError::Conflict(format!(
            "commit `{}` was imported, and has no samples to compare; see its benchmarks' history instead",
            excerpt(typed, MAX_QUOTED_COMMIT_CHARS)
        )));
    }
    Ok(found)
}

/// The commit that is called `typed`, or else the only one that starts with it.
fn resolve_commit<'a>(runs: &'a [Run], typed: &str) -> Result<&'a String, ServiceError> {
    let candidates: BTreeSet<_> = runs
        .iter()
        .flat_map(|run| Side::BOTH.map(|side| run.commit_of(side)))
        .flatten()
        .filter(|commit| commit.starts_with(typed))
        .collect();
    let candidates: Vec<_> = candidates.into_iter().collect();
    let quoted = excerpt(typed, MAX_QUOTED_COMMIT_CHARS);
    match candidates[..] {
        [] => Err(ServiceError::NotFound(format!(
            "no run has the commit `{quoted}`; the list of runs shows those that are stored"
        ))),
        // An exact match sorts before all that start with it.
        [first, second, ..] if first != typed => Err(ServiceError::Invalid(format!(
            "`{quoted}` starts several commits, such as {} and {}; give more of it",
            readable::commit(first),
            readable::commit(second)
        ))),
        [first, ..] => Ok(first),
    }
}
