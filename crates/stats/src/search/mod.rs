//! Finds the commits at which a noisy measurement steps up, in a line of commits.
//!
//! A [`Search`] runs nothing. Its caller asks for the [`Next`] round, measures that, and adds the result, until
//! the search is done or the time is up. The [`Finding`] is valid at any moment.
//!
//! Commits are known by their position, where 0 is the good end. A *loss* is the logarithm of a ratio, with
//! the sign that makes worse positive. `levels` turns all rounds into a probability for each gap between
//! measured commits, afresh after each round, so no round is ever final. `rounds` judges a single pair.

mod levels;
mod rounds;
#[cfg(test)]
mod tests;
mod undoing;

use std::collections::{BTreeMap, BTreeSet};

use self::levels::{Estimate, Point, STEEP_SHARE, believe};
use self::rounds::{Verdict, estimate, shared_noise, verdict};
use self::undoing::undone_rises;

/// A commit gets this many rounds before anything is concluded from it.
const FIRST_ROUNDS: usize = 2;
/// A step is worth finding if it is the threshold's size, within these shares of the whole slowdown.
const LEAST_STEP_SHARES: (f64, f64) = (0.1, 0.55);
/// Each build is off its true level by some amount that no round averages out, as from the layout of its
/// code. It is taken to be this share of the least step.
const BUILD_NOISE_SHARE: f64 = 0.3;
/// A gap that is less likely than this to hold a step is left alone.
const NEGLIGIBLE: f64 = 0.02;
/// When the time is up, the range that is left includes gaps down to this probability.
const NOT_RULED_OUT: f64 = 0.01;
/// Halving a gap teaches one bit if the step is in it. Below this probability, learning whether it is
/// teaches more.
const SURE_ENOUGH_TO_HALVE: f64 = 0.77;
/// The chance that the neighbour of a broken commit is broken too.
const BREAKAGE_PERSISTS: f64 = 0.7;
/// What the steps leave unexplained is reported from this share of the whole slowdown.
const MIN_SLOPE_SHARE: f64 = 0.3;

/// The rounds so far of one search.
pub struct Search {
    last: usize,
    threshold: f64,
    rounds: BTreeMap<Pair, Vec<f64>>,
    /// The commits that do not build or run.
    broken: BTreeSet<usize>,
}

/// Two commits. As a range, it holds those after `before`, up to and including `after`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pair {
    pub before: usize,
    pub after: usize,
}

/// What a search wants now.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Next {
    /// A round of this commit against the good end.
    Measure(usize),
    /// A round of a suspect against the nearest commit before it that works.
    Confirm(Pair),
    Done,
}

/// What a search has found so far.
#[derive(Debug, Default, PartialEq)]
pub struct Finding {
    /// Whether the bad end is slower than the good one by the threshold. None while that is undecided.
    pub ends_differ: Option<bool>,
    /// The confirmed steps, in order. Any commits within a pair are broken.
    pub steps: Vec<Pair>,
    /// The ranges that may hold a further step. It is empty once the search is done.
    pub open: Vec<Pair>,
    /// Where the level rises without a step, and by what loss.
    pub slope: Option<(Pair, f64)>,
}

/// The commits between two neighbouring measured ones.
struct Gap {
    pair: Pair,
    /// That it holds a step which lasts until the bad end.
    probability: f64,
    rise: f64,
    confirmation: Verdict,
}

impl Search {
    /// `last` is the position of the bad end, and `threshold` the least loss that counts as a slowdown.
    pub fn new(last: usize, threshold: f64) -> Self {
        Self { last, threshold, rounds: BTreeMap::new(), broken: BTreeSet::new() }
    }

    /// Replaces what is known of a pair by these rounds.
    pub fn set_rounds(&mut self, pair: Pair, losses: &[f64]) {
        if !losses.is_empty() {
            self.rounds.insert(pair, losses.to_vec());
        }
    }

    /// Notes that a commit between the ends cannot be measured.
    pub fn skip(&mut self, position: usize) {
        self.broken.insert(position);
        self.rounds.retain(|pair, _| pair.before != position && pair.after != position);
    }

    pub fn next(&self) -> Next {
        match self.verdict_on_ends() {
            Verdict::Undecided => return Next::Measure(self.last),
            Verdict::NotSlower => return Next::Done,
            Verdict::Slower => {}
        }
        if let Some((position, _)) = self.measured().find(|(_, losses)| losses.len() < FIRST_ROUNDS) {
            return Next::Measure(position);
        }
        let gaps = self.gaps();
        let open = gaps.iter().filter(|gap| gap.is_open(NEGLIGIBLE));
        let Some(gap) = open.max_by(|a, b| a.urgency().total_cmp(&b.urgency())) else {
            return self.split_of_fall(&gaps).map_or(Next::Done, Next::Measure);
        };
        if gap.probability < SURE_ENOUGH_TO_HALVE
            && let Some(position) = self.doubtful_end(gap.pair)
        {
            return Next::Measure(position);
        }
        self.best_split(gap.pair).map_or(Next::Confirm(gap.pair), Next::Measure)
    }

    pub fn finding(&self) -> Finding {
        match self.verdict_on_ends() {
            Verdict::Undecided => return Finding { open: vec![self.ends()], ..Finding::default() },
            Verdict::NotSlower => return Finding { ends_differ: Some(false), ..Finding::default() },
            Verdict::Slower => {}
        }
        let gaps = self.gaps();
        let steps: Vec<_> = gaps.iter().filter(|gap| gap.is_step()).map(|gap| gap.pair).collect();
        let is_done = !gaps.iter().any(|gap| gap.is_open(NEGLIGIBLE));
        let open = gaps.iter().filter(|gap| !is_done && gap.is_open(NOT_RULED_OUT)).map(|gap| gap.pair);
        // Proving that a slope hides no small step takes long, and its shape shows well before that.
        let is_gradual = gaps.iter().all(|gap| gap.rise < STEEP_SHARE * self.whole());
        let slope = if is_done || is_gradual { self.slope(&gaps) } else { None };
        Finding { ends_differ: Some(true), steps, open: open.collect(), slope }
    }

    fn ends(&self) -> Pair {
        Pair { before: 0, after: self.last }
    }

    fn verdict_on_ends(&self) -> Verdict {
        self.rounds.get(&self.ends()).map_or(Verdict::Undecided, |losses| verdict(losses, self.threshold))
    }

    /// The commits that have rounds against the good end, in order.
    fn measured(&self) -> impl Iterator<Item = (usize, &Vec<f64>)> {
        self.rounds.iter().filter(|(pair, _)| pair.before == 0).map(|(pair, losses)| (pair.after, losses))
    }

    fn least_step(&self) -> f64 {
        let whole = self.whole();
        self.threshold.clamp(LEAST_STEP_SHARES.0 * whole, LEAST_STEP_SHARES.1 * whole)
    }

    /// The loss from end to end, once that is shown.
    fn whole(&self) -> f64 {
        estimate(&self.rounds[&self.ends()], 0.0).center.max(self.threshold)
    }

    fn gaps(&self) -> Vec<Gap> {
        let least_step = self.least_step();
        let build_noise = BUILD_NOISE_SHARE * least_step;
        let noise = shared_noise(self.rounds.values());
        let with_builds = |losses, builds: f64| {
            let Estimate { center, error } = estimate(losses, noise);
            Estimate { center, error: error.hypot(builds.sqrt() * build_noise) }
        };
        let mut points =
            vec![Point { position: 0, level: Estimate { center: 0.0, error: build_noise }, rise: None }];
        for (after, losses) in self.measured() {
            let before = points[points.len() - 1].position;
            // Against the good end, those are the very rounds that give the level.
            let direct = self.rounds.get(&Pair { before, after }).filter(|_| before > 0);
            let mut level = with_builds(losses, 1.0);
            if after == self.last {
                level.center = self.whole();
            }
            points.push(Point {
                position: after,
                level,
                rise: direct.map(|losses| with_builds(losses, 2.0)),
            });
        }

        let belief = believe(&points, least_step);
        let is_undone = undone_rises(&belief.levels, least_step);
        let gap = |index: usize| {
            let pair = Pair { before: points[index].position, after: points[index + 1].position };
            let [before, after] = [belief.levels[index], belief.levels[index + 1]];
            let direct = self.rounds.get(&pair).filter(|_| self.best_split(pair).is_none());
            Gap {
                pair,
                probability: if is_undone[index] { 0.0 } else { belief.step_probabilities[index] },
                rise: after - before,
                confirmation: direct.map_or(Verdict::Undecided, |losses| verdict(losses, least_step)),
            }
        };
        (0..points.len() - 1).map(gap).collect()
    }

    /// The less certain end of a gap, if more rounds would still tell more about it.
    fn doubtful_end(&self, gap: Pair) -> Option<usize> {
        let noise = shared_noise(self.rounds.values());
        let ends = self.measured().filter(|(position, _)| [gap.before, gap.after].contains(position));
        let errors = ends.map(|(position, losses)| (position, estimate(losses, noise).error));
        let (position, error) = errors.max_by(|a, b| a.1.total_cmp(&b.1))?;
        (error > BUILD_NOISE_SHARE * self.least_step()).then_some(position)
    }

    /// The commit nearest to the middle of a gap that is likely to work. None if none is left to try.
    fn best_split(&self, gap: Pair) -> Option<usize> {
        let worth = |position: usize| {
            let nearest = self.broken.range(gap.before..gap.after).map(|at| at.abs_diff(position)).min();
            let works = nearest.map_or(1.0, |distance| 1.0 - BREAKAGE_PERSISTS.powf(distance as f64));
            works * ((position - gap.before) * (gap.after - position)) as f64
        };
        let untried = (gap.before + 1..gap.after).filter(|position| !self.broken.contains(position));
        untried.max_by(|a, b| worth(*a).total_cmp(&worth(*b)))
    }

    /// A fall after a step may undo all of it, and hide the rise that lasts. So it is halved too.
    fn split_of_fall(&self, gaps: &[Gap]) -> Option<usize> {
        let after_step = gaps.iter().skip_while(|gap| !gap.is_step());
        after_step.filter(|gap| gap.rise < -self.least_step()).find_map(|gap| self.best_split(gap.pair))
    }

    /// The range that holds all but the first and last tenth of what the steps leave unexplained.
    fn slope(&self, gaps: &[Gap]) -> Option<(Pair, f64)> {
        let rise_of = |gap: &Gap| if gap.is_step() { 0.0 } else { gap.rise };
        let rest: f64 = gaps.iter().map(rise_of).sum();
        let has_steps = gaps.iter().any(Gap::is_step);
        if has_steps && rest < self.threshold.max(MIN_SLOPE_SHARE * self.whole()) {
            return None;
        }
        let mut range = self.ends();
        let mut risen = 0.0;
        for gap in gaps {
            risen += rise_of(gap);
            if risen >= 0.9 * rest {
                range.after = gap.pair.after;
                break;
            } else if risen <= 0.1 * rest {
                range.before = gap.pair.after;
            }
        }
        Some((range, rest))
    }
}

impl Gap {
    fn is_open(&self, least_probability: f64) -> bool {
        self.confirmation == Verdict::Undecided && self.probability >= least_probability
    }

    /// The two commits differ, and so do their neighbours. Otherwise one build is just odd.
    fn is_step(&self) -> bool {
        self.confirmation == Verdict::Slower && self.probability >= 0.5
    }

    /// The largest step is found first, in case the time runs out.
    fn urgency(&self) -> f64 {
        self.probability * self.rise.abs()
    }
}
