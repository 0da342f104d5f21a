//! Any two stored commits, compared from their raw logs.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use perftrail_bench::{Comparison, Metadata, SeriesKey, Sides, Warning, WarningCode, compare, readable};
use perftrail_store::{Project, Run, RunFilter, SavedRun, Side, StoredLog};
use perftrail_text::excerpt;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::runs::readable_log;
use crate::{Service, ServiceError};

/// Paging through a comparison must not read its logs anew each time.
const REMEMBERED: usize = 4;

/// Each commit is given in full or by its start.
#[derive(Debug, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Commits {
    pub baseline: String,
    pub experiment: String,
    /// Needed where the experiment was measured in several ways. Default: as in its latest run.
    pub machine_type: Option<String>,
    #[serde(skip)]
    pub stream_id: Option<u64>,
}

/// The logs behind the two sides of a comparison.
#[derive(Debug, Clone, PartialEq)]
pub struct Pairing {
    pub metadata: Metadata,
    /// Of the baseline and of the experiment: each run's id, and which of its sides counts.
    pub runs: [Vec<(u64, Side)>; 2],
    /// Whether the sides were measured on different kinds of machine.
    crosses_machines: bool,
}

#[derive(Default)]
pub(crate) struct Remembered(Mutex<VecDeque<(Pairing, Arc<Comparison>)>>);

impl Pairing {
    pub fn of_run(run: &Run) -> Self {
        let baseline =
            Vec::from_iter(run.metadata.baseline_commit.as_ref().map(|_| (run.id, Side::Baseline)));
        Self {
            metadata: run.metadata.clone(),
            runs: [baseline, vec![(run.id, Side::Experiment)]],
            crosses_machines: false,
        }
    }
}

impl Service {
    /// Prefers a baseline from the experiment's own branch, and then one from its kind of machine.
    pub fn pair(&self, project: &Project, commits: &Commits) -> Result<Pairing, ServiceError> {
        let runs = self.index.runs(project.id, &RunFilter::default())?;
        let stream = self.streams(project)?.into_iter().find(|stream| Some(stream.id) == commits.stream_id);
        let experiments = measurements_of(&runs, &commits.experiment)?;
        let is_chosen =
            |run: &Run| commits.machine_type.is_none() || commits.machine_type == run.metadata.machine_type;
        let (latest, side) = *experiments
            .iter()
            .filter(|(run, _)| is_chosen(run))
            .min_by_key(|(run, side)| (stream.as_ref().is_some_and(|stream| stream.key != run.metadata.stream_key()), *side == Side::Baseline))
            .ok_or_else(|| ServiceError::NotFound("the experiment was not measured on that machine type; `perftrail runs` lists where it was".to_owned()))?;
        let key = latest.metadata.stream_key();
        let is_other_machine =
            |run: &Run| Metadata { branch: key.branch.clone(), ..run.metadata.stream_key() } != key;

        let baselines = measurements_of(&runs, &commits.baseline)?;
        let nearest = baselines.iter().min_by_key(|(run, side)| {
            (is_other_machine(run), *side == Side::Baseline, run.metadata.branch != key.branch)
        });
        let (other, other_side) = *nearest.unwrap_or(&baselines[0]);
        // A fixed baseline is measured again in every run, and the latest of those is enough.
        let alike = |all: &[(&Run, Side)], chosen: &Run, side: Side| {
            let is_alike = |run: &Run| {
                if side == Side::Baseline {
                    run.id == chosen.id
                } else {
                    run.metadata.stream_key() == chosen.metadata.stream_key()
                }
            };
            Vec::from_iter(
                all.iter()
                    .rev()
                    .filter(|(run, own)| *own == side && is_alike(run))
                    .map(|(run, _)| (run.id, side)),
            )
        };
        let metadata = Metadata {
            commit: commit_of(latest, side).cloned(),
            commit_time: latest.metadata.commit_time.filter(|_| side == Side::Experiment),
            baseline_commit: commit_of(other, other_side).cloned(),
            ..latest.metadata.clone()
        };
        Ok(Pairing {
            metadata,
            runs: [alike(&baselines, other, other_side), alike(&experiments, latest, side)],
            crosses_machines: is_other_machine(other),
        })
    }

    /// Judged under the experiment's policy and beside its history, as a saved run is.
    pub fn compare_pair(&self, pairing: &Pairing) -> Result<Arc<Comparison>, ServiceError> {
        self.remembering(pairing, || {
            let latest = self.index.saved_run(pairing.runs[1].last().map_or(0, |(id, _)| *id))?;
            let run = SavedRun { metadata: pairing.metadata.clone(), logs: Vec::new(), ..latest };
            let mut comparison = self.judge_in_history(&run, compare(self.read_pair(pairing)?))?;
            if pairing.crosses_machines {
                let message = "the two commits differ in repository, platform, machine type or tags, so differences may not come from the code";
                comparison.warnings.insert(0, Warning::new(WarningCode::DifferentConfiguration, message.to_owned()));
            }
            Ok(Comparison { metadata: run.metadata, ..comparison })
        })
    }

    /// As [`Self::comparison`], for a reader who will page through it.
    pub fn remembered_comparison(
        &self,
        project: &Project,
        run: &Run,
    ) -> Result<Arc<Comparison>, ServiceError> {
        self.remembering(&Pairing::of_run(run), || self.comparison(project, run.id))
    }

    /// The baseline's and the experiment's.
    pub fn samples(&self, pairing: &Pairing, key: &SeriesKey) -> Result<[Vec<f64>; 2], ServiceError> {
        Ok(self.read_pair(pairing)?.samples(key))
    }

    /// The logs of one of a pairing's runs.
    pub fn logs_of(&self, (run_id, side): (u64, Side)) -> Result<Vec<StoredLog>, ServiceError> {
        Ok(self.index.run_logs(run_id)?.into_iter().filter(|log| log.side == side).collect())
    }

    fn read_pair(&self, pairing: &Pairing) -> Result<Sides, ServiceError> {
        let fetch = |runs: &[(u64, Side)]| {
            let of_run = |run: &(u64, Side)| {
                self.logs_of(*run)?
                    .iter()
                    .map(|log| Ok(readable_log(log, self.archive.log(&log.sha256)?)))
                    .collect()
            };
            runs.iter().map(of_run).collect::<Result<Vec<Vec<_>>, ServiceError>>()
        };
        let (baseline, experiment) = rayon::join(|| fetch(&pairing.runs[0]), || fetch(&pairing.runs[1]));
        Ok(Sides::of_runs(("the baseline", &baseline?), ("the experiment", &experiment?))?)
    }

    fn remembering(
        &self,
        pairing: &Pairing,
        make: impl FnOnce() -> Result<Comparison, ServiceError>,
    ) -> Result<Arc<Comparison>, ServiceError> {
        let remembered = || self.remembered.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, known)) = remembered().iter().find(|(other, _)| other == pairing) {
            return Ok(known.clone());
        }
        let comparison = Arc::new(make()?);
        let mut remembered = remembered();
        remembered.truncate(REMEMBERED - 1);
        remembered.push_front((pairing.clone(), comparison.clone()));
        Ok(comparison)
    }
}

fn commit_of(run: &Run, side: Side) -> Option<&String> {
    if side == Side::Baseline { run.metadata.baseline_commit.as_ref() } else { run.metadata.commit.as_ref() }
}

/// The sides of runs that measured a commit, the latest first; never empty.
fn measurements_of<'a>(runs: &'a [Run], typed: &str) -> Result<Vec<(&'a Run, Side)>, ServiceError> {
    let sides = || runs.iter().flat_map(|run| Side::BOTH.map(|side| (run, side)));
    let mut commits: BTreeSet<_> = sides()
        .filter_map(|(run, side)| commit_of(run, side))
        .filter(|commit| commit.starts_with(typed))
        .collect();
    if commits.iter().any(|commit| *commit == typed) {
        commits.retain(|commit| *commit == typed);
    }
    let typed = excerpt(typed, 80);
    let commit = match Vec::from_iter(commits)[..] {
        [commit] => commit,
        [] => {
            return Err(ServiceError::NotFound(format!(
                "no run has the commit `{typed}`; the list of runs shows those that are stored"
            )));
        }
        [first, second, ..] => {
            let [first, second] = [first, second].map(|commit| readable::commit(commit));
            return Err(ServiceError::Invalid(format!(
                "`{typed}` starts several commits, such as {first} and {second}; give more of it"
            )));
        }
    };
    let found: Vec<_> =
        sides().filter(|(run, side)| !run.imported && commit_of(run, *side) == Some(commit)).collect();
    if found.is_empty() {
        return Err(ServiceError::Conflict(format!(
            "commit `{typed}` was imported, and has no samples to compare; see its benchmarks' history instead"
        )));
    }
    Ok(found)
}
