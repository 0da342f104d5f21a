//! The rounds of one benchmark that both sides have.

use std::time::Instant;

use anyhow::Result;
use perftrail_bench::{
    INSTRUCTIONS, MIN_ROUNDS, MIN_ROUNDS_PER_LAYOUT, MeasuredBenchmark, MeasuredSeries, involves_time,
};

use crate::duet::Duet;
use crate::first_runs::FirstRuns;
use crate::harness::{Benchmark, BenchmarkKey, Purpose, Reading, Value};
use crate::instructions::{Counter, counted_work};
use crate::process::Interrupted;
use crate::reporter::Progress;
use crate::side::Side;
use crate::subject::Subject;

/// How many layouts of the code a regression must hold in.
pub(crate) const LAYOUTS: u32 = 3;
/// Each round does up to this share more or less work, so that the garbage collector runs in varying phases.
const DITHER: f64 = 0.2;
/// A calm moment cannot be expected to outlast a longer round.
const MAX_CALM_SECONDS: f64 = 0.5;

/// A benchmark, the way in which it is measured, and its rounds so far.
pub(crate) struct Trial<'a> {
    pub subject: Subject<'a>,
    pub first_runs: FirstRuns,
    pub design: Design,
    /// Whether its program has been built in every layout, so that rounds take them in turn.
    pub varies_layout: bool,
    pub records: [MeasuredBenchmark; 2],
    spent_seconds: f64,
}

/// A trial without its builds, from which it can go on later.
pub(crate) struct PausedTrial {
    first_runs: FirstRuns,
    design: Design,
    records: [MeasuredBenchmark; 2],
    spent_seconds: f64,
}

impl PausedTrial {
    /// The same benchmark for another pair of commits, which is spared the first runs.
    pub fn without_rounds(&self) -> Self {
        let records = self.records.each_ref().map(|record| MeasuredBenchmark {
            series: Vec::new(),
            round_layouts: Vec::new(),
            ..record.clone()
        });
        Self { first_runs: self.first_runs.clone(), design: self.design.clone(), records, spent_seconds: 0.0 }
    }

    pub fn rounds(&self) -> usize {
        self.records[0].round_layouts.len()
    }
}

/// How a round is run.
#[derive(Clone)]
pub(crate) enum Design {
    /// A short slice of one side, and then of the other.
    Turns,
    Duets(Duet),
    Counts(Counter),
}

impl<'a> Trial<'a> {
    /// Does the benchmark's first runs, and chooses its design. With a counter, instructions are measured.
    pub fn plan(subject: Subject<'a>, counter: Option<Counter>) -> Result<Self> {
        let first_runs = FirstRuns::learn(&subject, Side::BOTH)?;
        let (design, description) = match (counter, Duet::plan(&first_runs)) {
            (Some(counter), _) => (Design::Counts(counter), "counts".to_owned()),
            (None, Ok(duet)) => (Design::Duets(duet), "duets".to_owned()),
            (None, Err(obstacle)) => (Design::Turns, format!("turns, since {obstacle}")),
        };
        let layouts = if counter.is_none() && subject.harness.can_vary_layout() { LAYOUTS } else { 1 };
        let trial = Self {
            subject,
            first_runs,
            design,
            varies_layout: false,
            records: subject
                .benchmarks
                .map(|benchmark| MeasuredBenchmark { layouts, ..empty_record(benchmark) }),
            spent_seconds: 0.0,
        };
        trial.announce(&description)?;
        Ok(trial)
    }

    pub fn resume(subject: Subject<'a>, paused: PausedTrial) -> Self {
        let PausedTrial { first_runs, design, records, spent_seconds } = paused;
        Self { subject, first_runs, design, varies_layout: false, records, spent_seconds }
    }

    pub fn pause(self) -> PausedTrial {
        let Self { first_runs, design, records, spent_seconds, .. } = self;
        PausedTrial { first_runs, design, records, spent_seconds }
    }

    fn announce(&self, design: &str) -> Result<()> {
        let Subject { site, harness, .. } = self.subject;
        let (work, purpose) = match &self.design {
            Design::Turns => (self.first_runs.slice(), Purpose::Solo),
            Design::Duets(duet) => (duet.work, Purpose::Duet),
            Design::Counts(_) => (counted_work(&self.first_runs), Purpose::Count),
        };
        let command =
            site.shown(&harness.invocation(&self.subject.request(Side::Experiment, work, 0, purpose)?));
        site.reporter.progress(Progress::Planned {
            benchmark: self.subject.name(),
            design,
            command: &command,
        });
        Ok(())
    }

    pub fn key(&self) -> BenchmarkKey {
        (self.records[0].pkg.clone(), self.records[0].name.clone())
    }

    pub fn rounds(&self) -> usize {
        self.records[0].round_layouts.len()
    }

    /// Whether its rounds are much better on a calm machine, and short enough to fit into a calm moment.
    pub fn prefers_calm(&self) -> bool {
        matches!(self.design, Design::Turns) && self.first_runs.turn_seconds() <= MAX_CALM_SECONDS
    }

    /// Adds a round to the records. If duets turn out not to suit the benchmark, it starts again in turns.
    pub fn run_round(&mut self) -> Result<()> {
        let started = Instant::now();
        let subject = self.subject;
        let layout = self.next_layout();
        let dither = 1.0 + DITHER * (2.0 * fastrand::f64() - 1.0);
        let slice = self.first_runs.slice().times(dither);
        let in_turns =
            || Side::in_turns(|side| anyhow::Ok(subject.solo(side, slice, layout, Purpose::Solo)?.reading));
        let wants_solos = subject.site.options.is_kept && self.rounds() < MIN_ROUNDS;

        let (readings, solos) = match &mut self.design {
            Design::Turns => {
                let readings = in_turns()?;
                self.first_runs.revise(&readings);
                (readings, None)
            }
            Design::Counts(counter) => (count_both(*counter, &subject, &self.first_runs)?, None),
            Design::Duets(duet) => match duet.run(&subject, duet.work.times(dither), layout) {
                Ok(readings) => (readings, if wants_solos { Some(in_turns()?) } else { None }),
                Err(error) if error.is::<Interrupted>() => return Err(error),
                Err(obstacle) => return self.change_to_turns(&obstacle.to_string()),
            },
        };
        self.spent_seconds += started.elapsed().as_secs_f64();
        self.record(&readings, solos.as_ref(), layout);
        Ok(())
    }

    fn change_to_turns(&mut self, obstacle: &str) -> Result<()> {
        let rounds = self.rounds();
        self.design = Design::Turns;
        self.spent_seconds = 0.0;
        for record in &mut self.records {
            record.series.clear();
            record.round_layouts.clear();
        }
        self.announce(&format!("turns instead, since {obstacle}"))?;
        (0..=rounds.min(MIN_ROUNDS)).try_for_each(|_| self.run_round())
    }

    /// The layout that has had the fewest rounds.
    fn next_layout(&self) -> u32 {
        let layouts = if self.varies_layout { LAYOUTS } else { 1 };
        (0..layouts).min_by_key(|layout| self.rounds_in(*layout)).unwrap_or(0)
    }

    /// Whether some layout has had too few rounds to confirm a regression.
    pub fn lacks_layouts(&self) -> bool {
        self.rounds_in(self.next_layout()) < MIN_ROUNDS_PER_LAYOUT
    }

    fn rounds_in(&self, layout: u32) -> usize {
        self.records[0].round_layouts.iter().filter(|used| **used == layout).count()
    }

    fn record(&mut self, readings: &[Reading; 2], solos: Option<&[Reading; 2]>, layout: u32) {
        let is_duet = matches!(self.design, Design::Duets(_));
        let rounds = self.rounds() + 1;
        for (side, record) in self.records.iter_mut().enumerate() {
            for value in &readings[side].values {
                let series = series_of(record, value);
                if is_duet && involves_time(&value.unit) {
                    series.duets.push(value.mean);
                    series.values.extend(solos.and_then(|solos| solos[side].value(&value.unit)));
                } else {
                    series.values.push(value.mean);
                }
            }
            record.round_layouts.push(layout);
            record.round_seconds = self.spent_seconds / rounds as f64;
        }
    }
}

fn count_both(counter: Counter, subject: &Subject, first_runs: &FirstRuns) -> Result<[Reading; 2]> {
    Side::in_turns(|side| {
        let instructions = counter.count_operation(subject, first_runs, side)?.values().sum();
        Ok(Reading { values: vec![Value::lower_is_better(INSTRUCTIONS, instructions)], ..Reading::default() })
    })
}

pub(crate) fn empty_record(benchmark: &Benchmark) -> MeasuredBenchmark {
    MeasuredBenchmark {
        pkg: benchmark.pkg.clone(),
        name: benchmark.name.clone(),
        layouts: 1,
        ..Default::default()
    }
}

fn series_of<'a>(record: &'a mut MeasuredBenchmark, value: &Value) -> &'a mut MeasuredSeries {
    let known = record.series.iter().position(|series| series.unit == value.unit);
    let index = known.unwrap_or_else(|| {
        let unit = value.unit.clone();
        record.series.push(MeasuredSeries {
            unit,
            better: value.better,
            values: Vec::new(),
            duets: Vec::new(),
        });
        record.series.len() - 1
    });
    &mut record.series[index]
}

/// The record of a benchmark that only one side can run: a single value in each unit.
pub(crate) fn record_alone(
    subject: &Subject,
    side: Side,
    counter: Option<Counter>,
) -> Result<MeasuredBenchmark> {
    let first_runs = FirstRuns::learn(subject, [side; 2])?;
    let values = match counter {
        Some(counter) => {
            let instructions = counter.count_operation(subject, &first_runs, side)?.values().sum();
            vec![Value::lower_is_better(INSTRUCTIONS, instructions)]
        }
        None => subject.solo(side, first_runs.slice(), 0, Purpose::Solo)?.reading.values,
    };
    let mut record =
        MeasuredBenchmark { round_layouts: vec![0], ..empty_record(subject.benchmarks[side as usize]) };
    for value in &values {
        series_of(&mut record, value).values.push(value.mean);
    }
    Ok(record)
}
