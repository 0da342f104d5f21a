//! A baseline and an experiment that belong together, and what their logs say about the run.

use std::collections::BTreeMap;

use perftrail_text::{excerpt, printable};

use crate::formats::{ReadError, read};
use crate::log::Log;
use crate::metadata::Field;
use crate::results::{MAX_SERIES, Results, SeriesKey};
use crate::warning::{Warning, WarningCode};

#[derive(Debug, thiserror::Error)]
pub enum PairError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(
        "the two sides are swapped: the metadata shows that {experiment} is the experiment and {baseline} its baseline. \
         Unlike roachprod-microbench, perftrail takes the baseline first: perftrail compare {baseline} {experiment}"
    )]
    Swapped { baseline: String, experiment: String },
    #[error("{baseline} and {experiment} have no benchmark in common: {examples}; {remedy}")]
    NothingInCommon { baseline: String, experiment: String, examples: String, remedy: &'static str },
}

#[derive(Debug)]
pub struct Sides {
    pub(crate) baseline: Results,
    pub(crate) experiment: Results,
}

impl Sides {
    /// Reads both sides, each given as a label and its logs.
    pub fn read(baseline: (&str, &[Log]), experiment: (&str, &[Log])) -> Result<Self, PairError> {
        let (baseline, experiment) =
            rayon::join(|| read(baseline.0, baseline.1), || read(experiment.0, experiment.1));
        let (baseline, experiment) = (baseline?, experiment?);

        let is_baseline_of = |side: &Results, other: &Results| match (
            side.setting("experiment-commit"),
            other.setting("experiment-commit"),
        ) {
            (None, Some(_)) => side.setting("baseline-commit").is_some(),
            (Some(own), Some(others)) => own != others && other.setting("baseline-commit") == Some(own),
            (_, None) => false,
        };
        if is_baseline_of(&experiment, &baseline) {
            return Err(PairError::Swapped { baseline: label(&experiment), experiment: label(&baseline) });
        }
        Self::paired(baseline, experiment)
    }

    /// Each side is a label and the logs of each of its runs, the latest last.
    pub fn of_runs(
        baseline: (&str, &[Vec<Log>]),
        experiment: (&str, &[Vec<Log>]),
    ) -> Result<Self, PairError> {
        let pooled = |(label, runs): (&str, &[Vec<Log>])| {
            let mut runs = runs.iter().map(|logs| read(label, logs)).collect::<Result<Vec<_>, _>>()?;
            let mut latest = runs.pop().unwrap_or_default();
            if !runs.is_empty() {
                latest.pool(runs);
            }
            Ok::<_, ReadError>(latest)
        };
        let (baseline, experiment) = rayon::join(|| pooled(baseline), || pooled(experiment));
        let (mut baseline, mut experiment) = (baseline?, experiment?);
        // What the logs say of their own baselines has no bearing on this pair.
        for side in [&mut baseline, &mut experiment] {
            side.configuration.retain(|key, _| !key.ends_with("commit"));
        }
        if baseline.series.is_empty() {
            baseline.configuration.clone_from(&experiment.configuration);
            return Ok(Self { baseline, experiment });
        }
        Self::paired(baseline, experiment)
    }

    /// The baseline's and the experiment's, in order of measurement.
    pub fn samples(&self, key: &SeriesKey) -> [Vec<f64>; 2] {
        [&self.baseline, &self.experiment].map(|side| side.series.get(key).cloned().unwrap_or_default())
    }

    fn paired(baseline: Results, experiment: Results) -> Result<Self, PairError> {
        let shared = baseline.series.keys().filter(|key| experiment.series.contains_key(*key)).count();
        if baseline.series.len() + experiment.series.len() - shared > MAX_SERIES {
            return Err(
                ReadError::TooManySeries(format!("{} and {}", baseline.label, experiment.label)).into()
            );
        }
        if shared == 0 {
            let (examples, remedy) = explain_mismatch(&baseline, &experiment);
            return Err(PairError::NothingInCommon {
                baseline: label(&baseline),
                experiment: label(&experiment),
                examples,
                remedy,
            });
        }
        Ok(Self { baseline, experiment })
    }

    pub fn without_baseline(label: &str, logs: &[Log]) -> Result<Self, PairError> {
        let experiment = read(label, logs)?;
        // With the same settings, nothing is said to differ between the sides.
        let mut baseline = Results::default();
        baseline.configuration.clone_from(&experiment.configuration);
        baseline.configuration.retain(|key, _| !key.ends_with("commit"));
        Ok(Self { baseline, experiment })
    }

    /// Runs of the same commits, oldest first, as one. Repeated samples count once, and the latest
    /// run decides which failures still stand.
    pub fn pooled(mut runs: Vec<Self>) -> Option<Self> {
        let mut latest = runs.pop()?;
        let (baselines, experiments): (Vec<_>, Vec<_>) =
            runs.into_iter().map(|run| (run.baseline, run.experiment)).unzip();
        latest.baseline.pool(baselines);
        latest.experiment.pool(experiments);
        Some(latest)
    }

    /// What `metadata.log` and configuration lines say; the experiment's word counts first.
    pub fn stated_metadata(&self) -> BTreeMap<Field, &str> {
        let of_baseline_only =
            [Field::Commit, Field::CommitTime, Field::RunTime, Field::BenchmarksCommit, Field::Branch];
        let mut stated: BTreeMap<_, _> =
            stated_by(&self.baseline).filter(|(field, _)| !of_baseline_only.contains(field)).collect();
        stated.extend(stated_by(&self.experiment));
        if let Some(commit) = self.measured_baseline_commit() {
            stated.insert(Field::BaselineCommit, commit);
        }
        stated
    }

    /// An earlier experiment can serve as a baseline, and then its own commit is the one measured.
    fn measured_baseline_commit(&self) -> Option<&str> {
        ["experiment-commit", "commit", "baseline-commit"]
            .into_iter()
            .find_map(|key| self.baseline.setting(key))
    }

    pub(crate) fn configuration_warnings(&self) -> impl Iterator<Item = Warning> {
        let shown = |value: Option<&str>| {
            value.map_or("not stated".to_owned(), |value| format!("`{}`", excerpt(value, 80)))
        };
        let commits = self.measured_baseline_commit().zip(self.experiment.setting("baseline-commit"));
        let other_baseline =
            commits.filter(|(measured, intended)| measured != intended).map(|(measured, intended)| {
                let message = format!(
                    "the baseline is commit {}, but the experiment names {} as its baseline",
                    shown(Some(measured)),
                    shown(Some(intended))
                );
                Warning::new(WarningCode::DifferentConfiguration, message)
            });
        let other_machine = ["goos", "goarch", "cpu", "machine"].into_iter().filter_map(move |key| {
            let (baseline, experiment) = (self.baseline.setting(key), self.experiment.setting(key));
            (baseline != experiment).then(|| {
                let message = format!(
                    "`{key}` is {} in the baseline but {} in the experiment; differences may come from the machine",
                    shown(baseline),
                    shown(experiment)
                );
                Warning::new(WarningCode::DifferentConfiguration, message) }) });
        other_machine.chain(other_baseline)
    }
}

fn label(side: &Results) -> String {
    printable(&side.label).into_owned()
}

fn stated_by(side: &Results) -> impl Iterator<Item = (Field, &str)> {
    side.configuration.iter().filter_map(|(key, value)| Some((Field::named(key)?, value.as_str())))
}

fn explain_mismatch(baseline: &Results, experiment: &Results) -> (String, &'static str) {
    let described = |key: &SeriesKey| {
        let pkg = if key.pkg.is_empty() { "no package" } else { &key.pkg };
        format!("{} ({}, {})", excerpt(&key.name, 80), excerpt(pkg, 80), excerpt(&key.unit, 40))
    };
    let Some((first, _)) = baseline.series.first() else { return Default::default() };
    let stem = crate::failures::without_cpu_suffix;
    let nearest = experiment.series.keys().min_by_key(|key| {
        (key.name != first.name, stem(&key.name) != stem(&first.name), key.unit != first.unit)
    });
    let Some(nearest) = nearest else { return Default::default() };
    let remedy = if nearest.name == first.name && nearest.pkg != first.pkg {
        "the packages differ; they come from `pkg:` lines, or else from a file name ending in `-report.log`, so make those agree"
    } else if nearest.name != first.name && stem(&nearest.name) == stem(&first.name) {
        "the `-N` endings are core counts, so run both sides with the same -cpu or GOMAXPROCS"
    } else {
        "give two runs of the same benchmarks"
    };
    (format!("the first has {}, the second {}", described(first), described(nearest)), remedy)
}
