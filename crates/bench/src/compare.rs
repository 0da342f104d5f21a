//! Pairs the series of two sides and measures each difference.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use perftrail_stats::{
    Bootstrap, MIN_SAMPLES_FOR_INTERVAL, SerialCorrelation, mann_whitney_p, median, median_interval, mode,
    trimmed_means_p,
};
use perftrail_text::{count, excerpt};
use rayon::prelude::*;

use crate::comparison::{Comparison, Estimate, Row};
use crate::failures::mark_failed;
use crate::processes::{Design, MIN_CHANGE_WITHIN_PROCESSES, MIN_PROCESSES, settle};
use crate::results::{Failed, Results, SeriesKey};
use crate::sides::Sides;
use crate::unit::{Better, UnitFacts, involves_time};
use crate::verdict::{Evidence, MIN_SAMPLES, Verdict, enough_samples, judge};
use crate::warning::{Warning, WarningCode, Warnings};

/// What holds for all series of a unit.
#[derive(Default)]
struct UnitContext {
    facts: UnitFacts,
    correlation: SerialCorrelation,
}

type Units = BTreeMap<Arc<str>, UnitContext>;

pub fn compare(sides: Sides) -> Comparison {
    let mut doubts = Warnings::default();
    sides.configuration_warnings().for_each(|warning| doubts.push(warning));
    let Sides { mut baseline, mut experiment } = sides;
    // Logs that were filtered down to their results have no endings to miss.
    if !baseline.marks_endings && !experiment.marks_endings {
        [&mut baseline, &mut experiment]
            .into_iter()
            .for_each(|side| side.failures.retain(|failure| failure.what != Failed::CutOff));
    }
    let designs = settle([&mut baseline, &mut experiment]);
    let mut units = Units::new();
    for side in [&mut baseline, &mut experiment] {
        prepare(side, &mut units, &mut doubts, &designs);
    }

    let added = experiment
        .series
        .keys()
        .enumerate()
        .filter(|(position, key)| baseline.samples_near(*position, key).is_none());
    let keys: Vec<_> = baseline.series.keys().enumerate().chain(added).collect();
    let (mut rows, evidence): (Vec<_>, Vec<_>) = keys
        .into_par_iter()
        .with_min_len(256)
        .map_init(Bootstrap::default, |bootstrap, (position, key)| {
            let [baseline, experiment] =
                [&baseline, &experiment].map(|side| side.samples_near(position, key));
            let (mut row, mut evidence) = measure(key, &units[&key.unit], baseline, experiment, bootstrap);
            designs.get(key).inspect(|design| design.apply(&mut row, &mut evidence));
            (row, evidence)
        })
        .unzip();
    judge(&mut rows, &evidence);
    mark_failed(&mut rows, &experiment.failures);

    for failure in experiment.failures.iter().filter(|failure| failure.what == Failed::CutOff) {
        doubts.push(Warning::at(
            &failure.place,
            WarningCode::CutOff,
            format!("{}; was the run killed, or the log cut off?", failure.reason),
        ));
    }
    for failure in &baseline.failures {
        let name = excerpt(failure.name().or(failure.pkg.as_deref()).unwrap_or_default(), 80);
        doubts.push(Warning::at(
            &failure.place,
            WarningCode::BaselineFailed,
            format!("{name} failed in the baseline: {}", failure.reason),
        ));
    }
    inexact_counters(&rows, &units)
        .chain(too_few_samples(
            &rows,
            !designs.is_empty(),
            baseline.has_summaries || experiment.has_summaries,
        ))
        .chain(few_processes(&rows, &designs))
        .chain(machine_drift(&units))
        .for_each(|warning| doubts.push(warning));
    Comparison::new(
        rows,
        [baseline.warnings, experiment.warnings, doubts].into_iter().flat_map(Warnings::into_vec).collect(),
    )
}

/// Sorts a side's samples, after learning what their order has to tell.
fn prepare(
    side: &mut Results,
    units: &mut Units,
    doubts: &mut Warnings,
    designs: &HashMap<SeriesKey, Design>,
) {
    for (unit, facts) in &side.units {
        if let Some(fact) = units.entry(unit.as_str().into()).or_default().facts.absorb(*facts) {
            let message =
                format!("the sides disagree on `{fact}` of unit {}; the baseline's stays", excerpt(unit, 60));
            doubts.push(Warning::new(WarningCode::UnitConflict, message));
        }
    }
    let mut in_order = Vec::new();
    for (key, samples) in &mut side.series {
        let context = match units.get_mut(&key.unit) {
            Some(known) => known,
            None => units.entry(key.unit.clone()).or_default(),
        };
        if samples.iter().all(|sample| *sample == samples[0]) {
            continue;
        }
        in_order.clone_from(samples);
        samples.sort_unstable_by(f64::total_cmp);
        // Pairs cancel drift, and a harness's own order within a process says nothing of it.
        if matches!(designs.get(key), None | Some(Design::Independent)) {
            context.correlation.add(&in_order, samples);
        }
    }
}

fn measure(
    key: &SeriesKey,
    unit: &UnitContext,
    baseline: Option<&[f64]>,
    experiment: Option<&[f64]>,
    bootstrap: &mut Bootstrap,
) -> (Row, Evidence) {
    let assume_exact = unit.facts.exact == Some(true);
    let mut row =
        Row::empty(key.clone(), unit.facts.better.unwrap_or_else(|| Better::by_convention(&key.unit)));
    [row.baseline, row.experiment] =
        [baseline, experiment].map(|side| side.map(|sorted| estimate(sorted, assume_exact)));
    let (Some(baseline), Some(experiment), Some((from, to))) = (baseline, experiment, row.medians()) else {
        return (row, Evidence::OneSided);
    };

    let finite = |value: f64| value.is_finite().then_some(value);
    let interval = bootstrap.ratio_of_medians(baseline, experiment);
    [row.low, row.center, row.high] = [interval.low, interval.center, interval.high].map(finite);
    row.ratio = finite(if from == to { 1.0 } else { to / from });
    row.p = Some(if assume_exact { 0.0 } else { mann_whitney_p(baseline, experiment) });

    let is_constant = |sorted: &[f64]| sorted.len() >= 2 && sorted.first() == sorted.last();
    let is_steady_counter = unit.facts.exact.is_none()
        && is_constant(baseline)
        && is_constant(experiment)
        && !involves_time(&key.unit);
    let evidence = if assume_exact || is_steady_counter {
        Evidence::Exact
    } else if enough_samples(baseline.len(), experiment.len()) {
        Evidence::sampled(trimmed_means_p(baseline, experiment, unit.correlation.variance_inflation()))
    } else {
        Evidence::TooFewSamples
    };
    (row, evidence)
}

impl Estimate {
    pub fn of(sorted: &[f64]) -> Self {
        let (low, high) = median_interval(sorted).unzip();
        Self { n: sorted.len(), median: median(sorted), low, high }
    }
}

/// A value that is assumed exact is its commonest sample, and its interval their whole range.
fn estimate(sorted: &[f64], assume_exact: bool) -> Estimate {
    if assume_exact {
        Estimate {
            n: sorted.len(),
            median: mode(sorted),
            low: sorted.first().copied(),
            high: sorted.last().copied(),
        }
    } else {
        Estimate::of(sorted)
    }
}

fn inexact_counters(rows: &[Row], units: &Units) -> impl Iterator<Item = Warning> {
    let varies = |row: &&Row| row.baseline.iter().chain(&row.experiment).any(|side| side.low != side.high);
    let is_assumed_exact =
        |row: &&Row| units.get(&row.unit).is_some_and(|unit| unit.facts.exact == Some(true));
    rows.iter().filter(is_assumed_exact).filter(varies).map(|row| {
        let (unit, name) = (excerpt(&row.unit, 40), excerpt(&row.name, 80));
        let message = format!(
            "{unit} of {name} varies although the unit has assume=exact; its commonest value is used"
        );
        Warning::new(WarningCode::InexactCounter, message)
    })
}

fn few_processes(rows: &[Row], designs: &HashMap<SeriesKey, Design>) -> Option<Warning> {
    let few = rows
        .iter()
        .filter(|row| {
            !designs.is_empty()
                && row.medians().is_some()
                && row.verdict != Verdict::Inconclusive
                && matches!(designs.get(&row.key()), Some(Design::FewProcesses))
        })
        .count();
    let message = format!(
        "fewer than {MIN_PROCESSES} processes a side measured {}, which hides the noise between runs, so only a change of {:.0}% counts; \
         give a folder with the results of {MIN_PROCESSES} runs for each side, or use `perftrail measure`",
        count(few, "result"),
        100.0 * MIN_CHANGE_WITHIN_PROCESSES
    );
    (few > 0).then(|| Warning::new(WarningCode::FewProcesses, message))
}

fn too_few_samples(rows: &[Row], has_processes: bool, has_summaries: bool) -> Option<Warning> {
    let lacks_interval = |row: &&Row| {
        row.verdict != Verdict::Failed
            && row.baseline.zip(row.experiment).is_some_and(|(a, b)| a.low.and(b.low).is_none())
    };
    let message = match rows.iter().filter(|row| row.verdict == Verdict::Inconclusive).count() {
        0 => match rows.iter().filter(lacks_interval).count() {
            0 => return None,
            short => format!(
                "too few samples for the median's interval in {}: it needs {MIN_SAMPLES_FOR_INTERVAL} a side",
                count(short, "result")
            ),
        },
        short => format!(
            "too few samples to judge {}: a verdict needs {MIN_SAMPLES} a side, an interval {MIN_SAMPLES_FOR_INTERVAL}",
            count(short, "result")
        ),
    };
    Some(match (has_summaries, has_processes) {
        (true, _) => Warning::new(
            WarningCode::SummaryOnly,
            format!(
                "{message}; the harness keeps only a summary of each run, so give the results of six runs for each side"
            ),
        ),
        (_, true) => {
            Warning::new(WarningCode::TooFewSamples, format!("{message}; run the benchmarks more often"))
        }
        _ => Warning::new(WarningCode::TooFewSamples, format!("{message}; run with -count 10")),
    })
}

fn machine_drift(units: &Units) -> Option<Warning> {
    const NOTABLE_INFLATION: f64 = 1.3;
    let timings = units.get("sec/op")?;
    (timings.correlation.variance_inflation() >= NOTABLE_INFLATION).then(|| {
        let message = "the machine's speed wandered during the runs, so verdicts on timings are stricter; alternate the two sides to cancel it";
        Warning::new(WarningCode::MachineDrift, message.to_owned())
    })
}
