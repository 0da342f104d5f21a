//! Judges results that have no baseline of their own by their series' history.

use foldhash::HashMap;
use perftrail_stats::{detect_changes, median, student_two_sided, usual_noise};

use crate::comparison::{Comparison, Estimate, PastNoise, Row};
use crate::results::SeriesKey;
use crate::unit::{Better, involves_time};
use crate::verdict::{Evidence, Verdict, judge};
use crate::warning::{Warning, WarningCode};

/// With fewer, the noise between runs is unknown, and only a large and clear change counts.
const MIN_POINTS: usize = 5;
const MIN_CHANGE_WITHOUT_NOISE: f64 = 0.2;
/// A timing that happened to be steady so far is still not exact.
const MIN_NOISE: f64 = 0.005;
/// A change within this many times the usual noise is at most a suspect.
const NOISE_MULTIPLE: f64 = 3.0;

/// A series up to the commit that serves as the baseline.
pub struct Past {
    pub key: SeriesKey,
    pub better: Better,
    pub latest: Estimate,
    /// False if that commit lacks the series, and `latest` is from before it.
    pub is_current: bool,
    /// Its medians, oldest first, ending with the latest.
    pub values: Vec<f64>,
}

/// A result's history is under its own key, or else under the `renamed` one.
pub fn judge_against_past(
    results: Comparison,
    past: Vec<Past>,
    renamed: impl Fn(&SeriesKey) -> SeriesKey,
) -> Comparison {
    let mut known: HashMap<_, _> = past.iter().map(|past| (&past.key, past)).collect();
    let (mut rows, failed): (Vec<_>, Vec<_>) =
        results.results.into_iter().partition(|row| row.verdict != Verdict::Failed);
    let weigh = |row: &mut Row| {
        known
            .remove(&row.key())
            .or_else(|| known.remove(&renamed(&row.key())))
            .map_or(Evidence::OneSided, |past| set_beside(row, past))
    };
    let evidence = Vec::from_iter(rows.iter_mut().map(weigh));
    judge(&mut rows, &evidence);
    let has_failed = |past: &Past| {
        failed.iter().any(|row| {
            let rest =
                crate::without_cpu_suffix(&past.key.name).strip_prefix(crate::without_cpu_suffix(&row.name));
            row.pkg == past.key.pkg
                && (row.name.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/')))
        })
    };
    let gone =
        past.iter().filter(|past| past.is_current && known.contains_key(&past.key) && !has_failed(past));
    rows.extend(gone.map(|past| Row {
        verdict: Verdict::Removed,
        baseline: Some(past.latest),
        ..Row::empty(past.key.clone(), past.better)
    }));
    let short = rows.iter().filter(|row| row.verdict == Verdict::Inconclusive).count();
    let message = format!(
        "{} too few samples to be judged before there are {MIN_POINTS} points of history",
        perftrail_text::count(short, "result") + if short == 1 { " has" } else { " have" }
    );
    let warnings = results
        .warnings
        .into_iter()
        .chain((short > 0).then(|| Warning::new(WarningCode::ShortHistory, message)));
    Comparison { metadata: results.metadata, ..Comparison::new([rows, failed].concat(), warnings.collect()) }
}

fn set_beside(row: &mut Row, Past { better, latest, values, .. }: &Past) -> Evidence {
    let Some(own) = row.experiment else { return Evidence::OneSided };
    // An imported history may know a direction that the harness does not state.
    if row.better == Better::by_convention(&row.unit) {
        row.better = *better;
    }
    let noise = (values.len() >= MIN_POINTS).then(|| usual_noise(values).max(MIN_NOISE));
    row.baseline = Some(*latest);
    row.ratio = Some(if own.median == latest.median { 1.0 } else { own.median / latest.median })
        .filter(|ratio| ratio.is_finite());
    row.history = Some(PastNoise {
        values: values.iter().rev().take(20).rev().map(|value| *value as f32).collect(),
        are_ratios: false,
        noise,
    });
    let is_constant = |side: &Estimate| side.low == side.high;
    // History is kept in single precision.
    let was_steady = values.iter().rev().take(MIN_POINTS).all(|value| *value as f32 == latest.median as f32)
        && (values.len() >= 2 || latest.low.is_some());
    if !involves_time(&row.unit) && was_steady && is_constant(latest) && is_constant(&own) {
        return Evidence::Exact;
    }
    let Some(noise) = noise.filter(|_| own.median > 0.0 && latest.median > 0.0) else {
        let Some(((low, high), (old_low, old_high))) = own.low.zip(own.high).zip(latest.low.zip(latest.high))
        else {
            return Evidence::TooFewSamples;
        };
        // Two 95% intervals miss each other by chance far less often than 1 in 100.
        let is_apart = low > old_high || high < old_low;
        row.p = Some(if is_apart { 0.01 } else { 1.0 });
        return Evidence::Sampled {
            trimmed_means_p: if is_apart { 0.0 } else { 1.0 },
            min_change: MIN_CHANGE_WITHOUT_NOISE,
        };
    };
    let mut since_last_step =
        values[detect_changes(values).steps.last().map_or(0, |step| step.index)..].to_vec();
    since_last_step.sort_by(f64::total_cmp);
    // The latest point may be a stray one, or the first of a new level. A change must differ from both.
    let [from_level, from_latest] =
        [median(&since_last_step), latest.median].map(|base| (own.median / base).ln());
    let distance = if from_level * from_latest > 0.0 { from_level.abs().min(from_latest.abs()) } else { 0.0 };
    if from_level.abs() < from_latest.abs() {
        row.baseline = Some(Estimate::of(&since_last_step));
        row.ratio = Some(from_level.exp());
    }
    // A robust spread is worth about half of its points.
    let p = student_two_sided(distance / noise, (values.len() - 1) as f64 / 2.0);
    let reach = (2.0 * noise).exp();
    (row.p, row.center, row.low, row.high) =
        (Some(p), row.ratio, row.ratio.map(|ratio| ratio / reach), row.ratio.map(|ratio| ratio * reach));
    // A short history cannot make p small enough for a large suite, however plain the change.
    Evidence::Sampled {
        trimmed_means_p: if distance > 4.0 * NOISE_MULTIPLE * noise { 0.0 } else { p },
        min_change: NOISE_MULTIPLE * noise,
    }
}
