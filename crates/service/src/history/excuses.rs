//! Keeps `check` from failing a run for what the machine did to it.

use perftrail_bench::{Comparison, NOISE_MULTIPLE, Row, Verdict, Warning, WarningCode, measure_command};
use perftrail_stats::NOISE_FLOOR;
use perftrail_text::count;

use crate::noise::tuning::{
    BEYOND_MOODS, BURST_NEIGHBOURS, MAX_EXCUSED_BURST, MAX_MOOD_SENSITIVITY, MIN_TIMINGS_FOR_MOODS,
    PRECEDENT_MARGIN, TIMINGS_PER_LONE_BURST,
};
use crate::noise::{Conditions, Disturbance, Readings, shared_cost};

/// The best samples bear out a slowdown if they show half of it, or this much.
const PLAIN_SLOWDOWN: f64 = 0.1;

/// What the history knows of the machine.
pub struct Machine {
    /// The checked run's samples scatter far more than this machine's usually do.
    pub is_disturbed: bool,
    /// The most that its passing moods have moved the whole suite.
    pub mood_range: f64,
    /// How far its bursts commonly slow single benchmarks in a calm run.
    pub common_burst: f64,
}

/// What the history knows of one series, up to the merge base.
pub struct Record {
    pub series: Readings,
    /// The merge base's own value, if that was left out since it may be a burst.
    pub doubtful: Option<f64>,
}

/// A result that noise can move, with its costs over its level in the history.
struct Slowdown<'a> {
    row: &'a mut Row,
    series: &'a Readings,
    of_median: f64,
    /// Without any burst in its samples.
    cost: f64,
    /// Of its best sample over those of the latest runs, which no burst in them inflates.
    of_best: f64,
    /// The merge base's run was as slow, which may have been noise.
    is_like_merge_base: bool,
}

/// Lowers the verdicts that noise can explain. `record_of` gives a result's history.
pub fn excuse_noise<'a>(
    comparison: &mut Comparison,
    machine: &Machine,
    record_of: impl Fn(&Row) -> Option<&'a Record>,
) {
    let mut slowdowns: Vec<_> =
        comparison.results.iter_mut().filter_map(|row| Slowdown::of(record_of(row)?, row)).collect();
    let mut costs: Vec<_> = slowdowns.iter().filter(|one| one.series.is_timing).map(|one| one.cost).collect();
    let mood = if costs.len() >= MIN_TIMINGS_FOR_MOODS { shared_cost(&mut costs) } else { 0.0 };
    let is_in_a_mood = (NOISE_FLOOR..=BEYOND_MOODS * machine.mood_range).contains(&mood);
    let disturbance = Disturbance::of(&mut costs, comparison.scatter.unwrap_or(0.0), machine.common_burst);
    let burst = excused_burst(machine, &costs);
    // A burst hits a few benchmarks. When most are slow, passing them as suspects would say too much.
    let slow_timings = slowdowns.iter().filter(|one| one.series.is_timing && one.is_slow()).count();
    let is_mostly_slow = 2 * slow_timings > costs.len();

    let mut unjudged = 0;
    for one in slowdowns.iter_mut().filter(|one| one.is_flagged()) {
        let reach = if machine.is_disturbed {
            disturbance.reach.max(PRECEDENT_MARGIN * Conditions::worst_noise(one.series))
        } else if is_in_a_mood {
            burst.max(MAX_MOOD_SENSITIVITY * mood + one.noise())
        } else {
            0.0
        };
        if !one.is_slow() {
            one.lower(Verdict::Suspect, "its best samples are not so slow, as after a burst of noise");
        } else if one.of_best <= burst && !is_mostly_slow {
            one.lower(Verdict::Suspect, "bursts of noise on this machine often slow a benchmark this much");
        } else if one.cost <= reach && (machine.is_disturbed || one.row.verdict == Verdict::Regressed) {
            one.leave_unjudged("the machine was slow during this run");
            unjudged += 1;
        } else if one.is_like_merge_base && one.row.verdict == Verdict::Regressed {
            one.leave_unjudged("the merge base's run was as slow, which may have been noise");
            unjudged += 1;
        }
    }
    for Slowdown { row, series, .. } in slowdowns.iter_mut().filter(|one| one.series.is_timing) {
        let of_burst = series.better.loss(burst).exp();
        row.detectable =
            row.detectable.map(|own| if series.better.is_worse(own, of_burst) { of_burst } else { own });
    }
    comparison.update_totals();
    if unjudged > 0 {
        comparison.warnings.push(cannot_be_judged(comparison, machine, is_in_a_mood, unjudged));
    }
}

/// How far a burst may have slowed one of a run's timings, which have these `costs`.
///
/// A doubling is beyond excuse while nothing else in the run hints at noise.
fn excused_burst(machine: &Machine, costs: &[f64]) -> f64 {
    let large = costs.iter().filter(|cost| **cost > MAX_EXCUSED_BURST).count();
    if machine.is_disturbed && large <= costs.len() / TIMINGS_PER_LONE_BURST {
        PRECEDENT_MARGIN * machine.common_burst
    } else {
        machine.common_burst.min(MAX_EXCUSED_BURST)
    }
}

impl<'a> Slowdown<'a> {
    fn of(Record { series, doubtful }: &'a Record, row: &'a mut Row) -> Option<Self> {
        let (level, median) = row.medians().filter(|_| !series.is_exact)?;
        let of_median = Some(series.cost(median / level)).filter(|cost| cost.is_finite())?;
        let value =
            row.best.filter(|_| series.is_timing).map_or(median, |best| series.without_burst(median, best));
        let cost = series.cost(value / level);
        let recent = series.calm.iter().rev().take(BURST_NEIGHBOURS).map(|reading| series.cost(reading.best));
        let of_best = series.cost(row.best.unwrap_or(median)) - recent.fold(series.cost(level), f64::min);
        let is_like_merge_base = doubtful.is_some_and(|base| series.cost(value / base) < cost / 2.0);
        Some(Self { row, series, of_median, cost, of_best, is_like_merge_base })
    }

    fn is_flagged(&self) -> bool {
        matches!(self.row.verdict, Verdict::Regressed | Verdict::Suspect) && self.row.is_worse()
    }

    /// The cost up to which it is within its series' usual noise.
    fn noise(&self) -> f64 {
        NOISE_MULTIPLE * self.row.history.as_ref().and_then(|history| history.noise).unwrap_or(0.0)
    }

    /// Whether it is flagged, and its best samples bear that out.
    fn is_slow(&self) -> bool {
        self.is_flagged()
            && self.cost >= self.noise().max(PLAIN_SLOWDOWN.min(self.of_median / 2.0)).min(self.of_median)
    }

    fn leave_unjudged(&mut self, note: &str) {
        self.lower(Verdict::Inconclusive, note);
        self.row.detectable = None;
    }

    fn lower(&mut self, verdict: Verdict, note: &str) {
        self.row.verdict = verdict;
        self.row.note = Some(note.into());
    }
}

fn cannot_be_judged(
    comparison: &Comparison,
    machine: &Machine,
    is_in_a_mood: bool,
    unjudged: usize,
) -> Warning {
    let sign = if machine.is_disturbed {
        "the machine was disturbed during this run, whose samples scatter far more than usual"
    } else if is_in_a_mood {
        "the whole suite is slower, but by no more than this machine has been before, for a while"
    } else {
        "the merge base's run alone was as slow, as in one of this machine's bursts of noise"
    };
    let rows = comparison.results.iter().filter(|row| row.verdict == Verdict::Inconclusive);
    let message = format!(
        "{sign}, so {} cannot be judged; run it again, or `{}` settles them",
        count(unjudged, "result"),
        measure_command(rows, comparison.metadata.baseline_commit.as_deref())
    );
    Warning::new(WarningCode::DisturbedMachine, message)
}
