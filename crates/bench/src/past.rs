//! Judges results that have no baseline of their own by their series' history.
//!
//! The two sides then come from different runs, so a change is held against the noise between runs, which
//! the history shows, and not against the spread of one run's samples.

use foldhash::HashMap;
use perftrail_stats::{median, student_two_sided};
use perftrail_text::count;

use crate::aborts::{Unfinished, completed_benchmarks};
use crate::amortised::excuse_stray_bytes;
use crate::comparison::Comparison;
use crate::conversion::adopt_units;
use crate::failures::{WHOLE_PACKAGE, WHOLE_RUN};
use crate::judge::{Evidence, NOISE_MULTIPLE, Precision, judge};
use crate::metric::{Better, involves_time};
use crate::names::{starts_sub_benchmark, without_cpu_suffix};
use crate::past_level::{MIN_POINTS, Past, new_level_distance, suite_held_still};
use crate::results::SeriesKey;
use crate::row::{Estimate, PastNoise, Row, ratio_of};
use crate::verdict::Verdict;
use crate::warning::{Warning, WarningCode};

/// How large a change must be while the noise between runs is unknown.
const MIN_CHANGE_WITHOUT_NOISE: f64 = 0.2;
/// The p of two 95% intervals that miss each other, which they do by chance far less often than this.
const DISJOINT_INTERVALS_P: f64 = 0.01;
/// A ratio's interval reaches this many times the usual noise each way, to cover about 95%.
const INTERVAL_NOISE_MULTIPLE: f64 = 2.0;
/// A change beyond this many times the usual noise is certain. A short history could not make its p small
/// enough for a large suite, however plain the change.
const CERTAIN_NOISE_MULTIPLE: f64 = 4.0 * NOISE_MULTIPLE;
/// How many of the latest points a row shows.
const SHOWN_POINTS: usize = 20;
const LONE_POINT_NOTE: &str = "the merge base's run alone was faster";

/// Judges the experiment of `results` again, with history in place of the baseline.
///
/// A result's history is under its own key, or else under the `renamed` one. `unfinished` is from
/// [`Sides::why_unfinished`](crate::Sides::why_unfinished).
pub fn judge_against_past(
    results: Comparison,
    unfinished: Option<&Unfinished>,
    past: Vec<Past>,
    renamed: impl Fn(&SeriesKey) -> SeriesKey,
) -> Comparison {
    let Comparison { metadata, results, mut warnings, scatter, .. } = results;
    let (mut rows, mut failed): (Vec<_>, Vec<_>) =
        results.into_iter().partition(|row| row.verdict != Verdict::Failed);

    adopt_units(&mut rows, past.iter().map(|series| &series.key));
    let mut unmatched: HashMap<_, _> = past.iter().map(|series| (&series.key, series)).collect();
    let suite_held_still = suite_held_still(&past);
    let mut evidence = Vec::with_capacity(rows.len());
    for row in &mut rows {
        let key = row.key();
        let series = unmatched.remove(&key).or_else(|| unmatched.remove(&renamed(&key)));
        evidence.push(match series {
            Some(series) => measure(row, series, suite_held_still),
            None => Evidence::OneSided,
        });
    }
    judge(&mut rows, &evidence);
    excuse_stray_bytes(&mut rows);

    let missing = past.iter().filter(|series| series.is_current && unmatched.contains_key(&series.key));
    let missing = missing_rows(missing, &rows, &failed, unfinished);
    if missing.iter().any(|row| row.verdict == Verdict::Failed) {
        failed.retain(|row| &*row.name != WHOLE_RUN);
    }
    rows.extend(missing);
    warnings.extend(short_history(&rows));
    warnings.extend(unsettled_level(&rows));
    rows.extend(failed);
    Comparison { metadata, scatter, ..Comparison::new(rows, warnings) }
}

/// The series that history has and the results lack. They were removed, unless the run stopped before them.
fn missing_rows<'a>(
    missing: impl Iterator<Item = &'a Past>,
    measured: &[Row],
    failed: &[Row],
    unfinished: Option<&Unfinished>,
) -> Vec<Row> {
    let interrupted = unfinished.and_then(|run| run.interrupted.as_ref());
    let completed = completed_benchmarks(measured.iter().map(|row| (&row.pkg, &row.name)), interrupted);
    let row_of = |series: &Past| {
        let SeriesKey { pkg, name, .. } = &series.key;
        let of_package = failed.iter().find(|row| row.pkg == *pkg && &*row.name == WHOLE_PACKAGE);
        let reason = of_package.and_then(|row| row.note.as_deref()).or(unfinished.map(|run| &*run.reason));
        let has_run = completed.contains(&(pkg, name));
        let note = if has_run { None } else { reason.map(|reason| format!("not run: {reason}").into()) };
        let verdict = if note.is_some() { Verdict::Failed } else { Verdict::Removed };
        Row { verdict, note, baseline: Some(series.latest), ..Row::empty(series.key.clone(), series.better) }
    };
    missing.filter(|series| !failed.iter().any(|row| failure_covers(row, &series.key))).map(row_of).collect()
}

/// Whether a series is missing because its benchmark, or one that it runs within, failed.
fn failure_covers(failed: &Row, series: &SeriesKey) -> bool {
    let rest = without_cpu_suffix(&series.name).strip_prefix(without_cpu_suffix(&failed.name));
    let is_same_or_within = rest.is_some_and(|rest| rest.is_empty() || starts_sub_benchmark(rest));
    failed.pkg == series.pkg && is_same_or_within
}

fn short_history(rows: &[Row]) -> Option<Warning> {
    let unjudged = rows.iter().filter(|row| row.verdict == Verdict::Inconclusive).count();
    if unjudged == 0 {
        return None;
    }
    let message = format!(
        "{} {} too few samples to be judged before there are {MIN_POINTS} points of history",
        count(unjudged, "result"),
        if unjudged == 1 { "has" } else { "have" }
    );
    Some(Warning::new(WarningCode::ShortHistory, message))
}

fn unsettled_level(rows: &[Row]) -> Option<Warning> {
    let unsettled = rows.iter().filter(|row| row.note.as_deref() == Some(LONE_POINT_NOTE)).count();
    let message = format!(
        "the merge base's run alone was faster in {}, which one run cannot show to be the new level; \
         record that commit again to settle it",
        count(unsettled, "result")
    );
    (unsettled > 0).then(|| Warning::new(WarningCode::OlderBaseline, message))
}

/// Fills in a row's baseline and figures from its history.
fn measure(row: &mut Row, past: &Past, suite_held_still: bool) -> Evidence {
    let Some(experiment) = row.experiment else { return Evidence::OneSided };
    // An imported history may know a direction that the harness does not state.
    if row.better == Better::by_convention(&row.unit) {
        row.better = past.better;
    }
    let noise = past.noise();
    let shown = past.last_values(SHOWN_POINTS).iter().map(|value| *value as f32).collect();
    row.baseline = Some(past.latest);
    row.ratio = ratio_of(past.latest.median, experiment.median);
    row.history = Some(PastNoise { values: shown, are_ratios: false, noise });

    if !involves_time(&row.unit) && past.is_steady() && experiment.low == experiment.high {
        return Evidence::Exact;
    }
    match noise {
        Some(noise) if experiment.median > 0.0 && past.latest.median > 0.0 => {
            let level = past.present_level(noise, suite_held_still);
            measure_against_noise(row, experiment.median, past, &level, noise)
        }
        _ => measure_by_intervals(row, &experiment, &past.latest),
    }
}

/// The test for a history that is too short, or not positive: whether the two medians' intervals overlap.
fn measure_by_intervals(row: &mut Row, experiment: &Estimate, latest: &Estimate) -> Evidence {
    let (Some((low, high)), Some((past_low, past_high))) = (experiment.interval(), latest.interval()) else {
        return Evidence::TooFewSamples;
    };
    let are_disjoint = low > past_high || high < past_low;
    row.p = Some(if are_disjoint { DISJOINT_INTERVALS_P } else { 1.0 });
    let suite_p = if are_disjoint { 0.0 } else { 1.0 };
    let gap_to_close = (past_high - latest.median + experiment.median - low) / latest.median.abs();
    let precision = Precision { error: gap_to_close.ln_1p(), degrees: 1.0, certain_errors: 1.0 };
    Evidence::Sampled { suite_p, min_change: MIN_CHANGE_WITHOUT_NOISE, precision }
}

/// The usual test: how many times the `noise` between runs lies between `value` and the history.
fn measure_against_noise(row: &mut Row, value: f64, past: &Past, level: &[f64], noise: f64) -> Evidence {
    // The latest point may be a stray one, or the first of a new level. A change must differ from both.
    let from_level = (value / median(level)).ln();
    let from_latest = (value / past.latest.median).ln();
    let is_beyond_both = from_level * from_latest > 0.0;
    let distance = if is_beyond_both { from_level.abs().min(from_latest.abs()) } else { 0.0 };
    if from_level.abs() < from_latest.abs() {
        if row.better.loss(from_latest - from_level) > new_level_distance(noise) {
            row.note = Some(LONE_POINT_NOTE.into());
        }
        row.baseline = Some(Estimate::of(level));
        row.ratio = Some(from_level.exp());
    }

    // A robust spread is worth about half of its points.
    let degrees = (past.values.len() - 1) as f64 / 2.0;
    let p = student_two_sided(distance / noise, degrees);
    let reach = (INTERVAL_NOISE_MULTIPLE * noise).exp();
    row.p = Some(p);
    row.low = row.ratio.map(|ratio| ratio / reach);
    row.center = row.ratio;
    row.high = row.ratio.map(|ratio| ratio * reach);
    let suite_p = if distance > CERTAIN_NOISE_MULTIPLE * noise { 0.0 } else { p };
    let precision = Precision { error: noise, degrees, certain_errors: CERTAIN_NOISE_MULTIPLE };
    Evidence::Sampled { suite_p, min_change: NOISE_MULTIPLE * noise, precision }
}
