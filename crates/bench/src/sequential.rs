//! The verdicts of `measure`, which looks after every round and has three outcomes.
//!
//! A slowdown beyond the threshold is either shown (`regressed`), or ruled out (`unchanged`), or neither
//! (`inconclusive`). A *loss* here is the logarithm of a ratio, with the sign that makes worse positive.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perftrail_stats::{ConfidenceSequence, NOISE_FLOOR, NoisePrior, Tuning, median_of};
use perftrail_text::count;

use crate::amortised::STRAY_BYTES;
use crate::judge::Evidence;
use crate::metric::{Better, INSTRUCTIONS};
use crate::plan::{Exception, MeasurementPlan};
use crate::processes::{Design, Designs, Pair};
use crate::readable;
use crate::row::{Row, finite};
use crate::verdict::Verdict;
use crate::warning::{Warning, WarningCode};

/// Fewer rounds of timings get no verdict.
pub const MIN_ROUNDS: usize = 6;
/// The same for counts of instructions, which mostly repeat closely.
pub const MIN_COUNTED_ROUNDS: usize = 3;
const COUNTING_NOISE: NoisePrior = NoisePrior { variance: 0.0025 * 0.0025, degrees: 6.0 };
/// Counts repeat if each side's first ones lie within this share of each other.
const REPEATING_RANGE: f64 = 0.005;
/// The chance that some result of an unchanged suite is ever shown to differ. Half of that is for worse.
const SUITE_ERROR_RATE: f64 = 0.02;
/// The chance that a result's interval ever misses the truth.
const INTERVAL_ERROR_RATE: f64 = 0.05;
/// Each layout must have this many rounds, and show this share of the threshold, to confirm a regression.
pub const MIN_ROUNDS_PER_LAYOUT: usize = 2;
const CONFIRMING_SHARE: f64 = 0.5;

/// A regression of this many times the threshold is settled, even if its interval reaches below it.
const CLEAR_REGRESSION: f64 = 1.5;

/// Whether more rounds could still change what a gate makes of this result. `threshold` is a fraction.
pub fn needs_rounds(row: &Row, threshold: f64) -> bool {
    let (least, most) = worsening_interval(row);
    let straddles_threshold = least < threshold && threshold < most;
    match row.verdict {
        _ if row.muted.is_some() => false,
        Verdict::Inconclusive => true,
        Verdict::Regressed => straddles_threshold && row.distance() < CLEAR_REGRESSION * threshold,
        _ => false,
    }
}

/// Whether a result is probably worse by more than the threshold, though that may not be shown yet.
pub fn looks_slower(row: &Row, threshold: f64) -> bool {
    let is_worse = row.is_worse() && row.distance() > threshold;
    is_worse && row.detectable.is_some() && row.p.is_some_and(|p| p <= INTERVAL_ERROR_RATE)
}

/// Whether a result is worse by more than its rounds could have shown by chance.
pub fn is_shown_slower(row: &Row) -> bool {
    row.is_worse() && row.detectable.is_some_and(|least| row.distance() > (least - 1.0).abs())
}

/// The least and the most by which the result may be worse, as fractions. Negative means better.
fn worsening_interval(row: &Row) -> (f64, f64) {
    let [low, high] = [row.low, row.high].map(|end| row.better.loss(end.unwrap_or(1.0) - 1.0));
    (low.min(high), low.max(high))
}

/// One noisy result with its rounds.
struct Tested<'a> {
    row: &'a mut Row,
    pairs: &'a [Pair],
    /// For each round, the logarithm of the experiment's value over the baseline's.
    differences: Vec<f64>,
}

/// The standard by which one result is judged.
struct Standard {
    /// The threshold, as a loss.
    limit: f64,
    better: Better,
    layouts: u32,
    error_rate: f64,
    prior: NoisePrior,
}

/// Judges the rows that were measured in rounds. Returns a warning if some stay undecided.
pub(crate) fn judge_rounds(
    rows: &mut [Row],
    evidence: &[Evidence],
    designs: &Designs,
    plan: &MeasurementPlan,
) -> Option<Warning> {
    let mut tested = Vec::new();
    for (row, evidence) in rows.iter_mut().zip(evidence) {
        if let Some(Design::Rounds(pairs)) = designs.get(&row.key())
            && !matches!(evidence, Evidence::Exact)
        {
            tested.push(Tested { differences: differences(pairs, &row.unit), row, pairs });
        }
    }
    let priors = shared_noise(&tested);
    let error_rate = SUITE_ERROR_RATE / tested.len() as f64;
    let exceptions: HashMap<_, _> =
        plan.thresholds.exceptions.iter().map(|it| ((&*it.pkg, &*it.name, &*it.unit), it)).collect();

    let mut wanted = WantedTime::default();
    for result in &mut tested {
        let key = result.row.key();
        let exception = exceptions.get(&(&*key.pkg, &*key.name, &*key.unit)).copied();
        let benchmark = (key.pkg.to_string(), key.name.to_string());
        let own_plan = plan.benchmarks.get(&benchmark);
        let better = exception.and_then(|it| it.better).unwrap_or(result.row.better);
        let standard = Standard {
            limit: limit(plan.thresholds.percent, exception, better),
            better,
            layouts: own_plan.map_or(1, |own| own.layouts),
            error_rate,
            prior: if &*key.unit == INSTRUCTIONS { counting_noise(result.pairs) } else { priors[&*key.unit] },
        };
        if let Some(rounds) = result.judge(&standard)
            && !exception.is_some_and(|it| it.is_muted)
        {
            let round_seconds = own_plan.map(|own| own.round_seconds).or(plan.round_seconds);
            let seconds = rounds * round_seconds.unwrap_or(0.0);
            result.explain_doubt(&standard, seconds);
            wanted.add(benchmark, seconds);
        }
    }
    wanted.warning(plan)
}

pub(crate) fn differences(pairs: &[Pair], unit: &str) -> Vec<f64> {
    let difference = |&Pair { baseline, experiment, .. }: &Pair| {
        let change = experiment - baseline;
        if change == 0.0 || (unit == "B/op" && change.abs() < STRAY_BYTES) {
            0.0
        } else if baseline > 0.0 && experiment > 0.0 {
            (experiment / baseline).ln()
        } else {
            // This has no logarithm, so it is taken as a share of the larger value.
            change / baseline.abs().max(experiment.abs())
        }
    };
    pairs.iter().map(difference).collect()
}

/// For each unit, what its results know of the noise together.
fn shared_noise(tested: &[Tested]) -> BTreeMap<String, NoisePrior> {
    let mut by_unit = BTreeMap::<&str, Vec<&[f64]>>::new();
    for result in tested {
        by_unit.entry(&result.row.unit).or_default().push(&result.differences);
    }
    by_unit.into_iter().map(|(unit, series)| (unit.to_owned(), NoisePrior::shared_by(series))).collect()
}

/// Counts vary where the code is random or waits. Nothing is then known of their noise beforehand.
fn counting_noise(pairs: &[Pair]) -> NoisePrior {
    let repeats = |side: fn(&Pair) -> f64| {
        let first = || pairs.iter().take(MIN_COUNTED_ROUNDS).map(side);
        first().all(|count| first().all(|other| count - other <= REPEATING_RANGE * other))
    };
    if repeats(|pair| pair.baseline) && repeats(|pair| pair.experiment) {
        COUNTING_NOISE
    } else {
        NoisePrior::default()
    }
}

/// A result fails a gate only beyond both the gate's threshold and its own. Zero can never be ruled out.
fn limit(percent: f64, exception: Option<&Exception>, better: Better) -> f64 {
    let percent = percent.max(exception.and_then(|it| it.percent).unwrap_or(0.0));
    let fraction = if percent > 0.0 { percent / 100.0 } else { NOISE_FLOOR };
    match better {
        Better::Lower => fraction.ln_1p(),
        Better::Higher => -(-fraction.min(1.0)).ln_1p(),
    }
}

impl Tested<'_> {
    /// Sets the row's figures and verdict. If it is undecided, returns how many more rounds it may need.
    fn judge(&mut self, standard: &Standard) -> Option<f64> {
        let sequence = ConfidenceSequence::of(&self.differences, standard.prior);
        let reach = sequence.reach(INTERVAL_ERROR_RATE, Tuning::SmallEffects);
        let alarm = sequence.reach(standard.error_rate, Tuning::LargeEffects);
        self.set_figures(&sequence, reach);
        self.row.verdict = Verdict::Inconclusive;
        self.row.detectable = None;

        let rounds = self.differences.len() as f64;
        let min_rounds = if &*self.row.unit == INSTRUCTIONS { MIN_COUNTED_ROUNDS } else { MIN_ROUNDS } as f64;
        if rounds < min_rounds {
            return Some(min_rounds - rounds);
        }
        // Under the threshold, no layout but the first is tried, so a change there may be the layout's.
        let floor =
            if standard.layouts > 1 { standard.limit } else { standard.limit.min(NOISE_FLOOR.ln_1p()) };
        self.row.detectable = finite(standard.better.loss(alarm.max(floor)).exp());

        let loss = standard.better.loss(sequence.center);
        let is_shown = loss.abs() > alarm.max(floor);
        let is_ruled_out = loss + reach < standard.limit;
        if is_shown && loss > standard.limit && self.holds_in_every_layout(standard) {
            self.row.verdict = Verdict::Regressed;
        } else if is_ruled_out && is_shown {
            self.row.verdict = if loss > 0.0 { Verdict::Regressed } else { Verdict::Improved };
        } else if is_ruled_out {
            self.row.verdict = Verdict::Unchanged;
        } else {
            return Some(further_rounds(rounds, loss, reach, alarm, standard.limit));
        }
        None
    }

    fn set_figures(&mut self, sequence: &ConfidenceSequence, reach: f64) {
        self.row.p = Some(sequence.p(Tuning::LargeEffects));
        // With a zero among the values, the medians' own ratio says more.
        if self.pairs.iter().all(|pair| pair.baseline > 0.0 && pair.experiment > 0.0) {
            self.row.ratio = finite(sequence.center.exp());
            self.row.center = self.row.ratio;
            self.row.low = finite((sequence.center - reach).exp());
            self.row.high = finite((sequence.center + reach).exp());
        }
    }

    fn holds_in_every_layout(&self, standard: &Standard) -> bool {
        (0..standard.layouts).all(|layout| {
            let in_layout =
                self.pairs.iter().zip(&self.differences).filter(|(pair, _)| pair.layout == layout);
            let losses: Vec<_> = in_layout.map(|(_, difference)| standard.better.loss(*difference)).collect();
            losses.len() >= MIN_ROUNDS_PER_LAYOUT && median_of(&losses) > CONFIRMING_SHARE * standard.limit
        })
    }

    fn explain_doubt(&mut self, standard: &Standard, seconds: f64) {
        let doubt =
            if is_shown_slower(self.row) && standard.layouts > 1 && !self.holds_in_every_layout(standard) {
                "not confirmed in other layouts; "
            } else {
                ""
            };
        self.row.note = Some(format!("{doubt}needs about {} more", readable::rough_duration(seconds)).into());
    }
}

/// An interval narrows with the root of the rounds. The estimate may yet move, so a loss that is close to
/// the limit is taken to be half of the limit away from it.
fn further_rounds(rounds: f64, loss: f64, reach: f64, alarm: f64, limit: f64) -> f64 {
    /// An unbounded interval says nothing of what is needed, except that it is several times as much.
    const UNKNOWN_FACTOR: f64 = 2.0;
    const MIN_FURTHER_SHARE: f64 = 0.25;
    let too_wide = if loss > limit { alarm / loss } else { reach / (limit - loss).max(limit / 2.0) };
    let factor = finite(too_wide).unwrap_or(UNKNOWN_FACTOR).powi(2);
    rounds * (factor - 1.0).max(MIN_FURTHER_SHARE)
}

/// The further seconds that each undecided benchmark needs. One run gives all of its units.
#[derive(Default)]
struct WantedTime(BTreeMap<(String, String), f64>);

impl WantedTime {
    fn add(&mut self, benchmark: (String, String), seconds: f64) {
        let wanted = self.0.entry(benchmark).or_default();
        *wanted = wanted.max(seconds);
    }

    fn warning(&self, plan: &MeasurementPlan) -> Option<Warning> {
        let longest = self.0.values().copied().reduce(f64::max)?;
        // The rounds of a command cover all benchmarks at once.
        let seconds = if plan.round_seconds.is_some() { longest } else { self.0.values().sum() };
        let message = format!(
            "a regression beyond {}% is neither shown nor ruled out for {}; deciding takes about {} more, \
             so raise --budget or use a quieter machine",
            plan.thresholds.percent,
            count(self.0.len(), "benchmark"),
            readable::rough_duration(seconds)
        );
        Some(Warning::new(WarningCode::Undecided, message))
    }
}
