//! What the measured commits say about the true level at each of them, and so about each gap between them.
//!
//! This is a hidden Markov model on a grid of levels. From one measured commit to the next, the level may
//! step, and may creep. A measurement is the level plus noise with heavy tails, so one odd commit is
//! outvoted by its neighbours.

/// The levels that are told apart.
const CELLS: usize = 48;
/// How many steps a range is expected to hold.
const EXPECTED_STEPS: f64 = 1.2;
/// The mean and standard deviation of a step, as shares of the whole slowdown. A sixth of them go down.
const STEP: Normal = Normal { mean: 0.6, deviation: 0.6 };
/// How the level moves between steps over the whole range, in the same unit, and how likely each way is:
/// not at all, wandering, up an even slope, and up an uneven one.
const CREEPS: [(Normal, f64); 4] = [
    (Normal { mean: 0.0, deviation: 0.0 }, 0.7),
    (Normal { mean: 0.0, deviation: 0.25 }, 0.2),
    (Normal { mean: 1.0, deviation: 0.3 }, 0.05),
    (Normal { mean: 1.0, deviation: 0.9 }, 0.05),
];
/// A rise of this share of the whole slowdown is searched for a step even on a slope.
pub const STEEP_SHARE: f64 = 0.3;
/// A level further than this many times the whole slowdown from the ends would only coarsen the grid.
const MAX_EXCURSION: f64 = 4.0;

/// A value that was measured, with its standard error.
#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    pub center: f64,
    pub error: f64,
}

/// A commit that has been measured against the first one.
pub struct Point {
    pub position: usize,
    pub level: Estimate,
    /// The rise from the point before, if the two were also measured against each other.
    pub rise: Option<Estimate>,
}

/// What is believed after all measurements.
pub struct Belief {
    /// The expected level at each point.
    pub levels: Vec<f64>,
    /// For each point but the last, the probability of a step up on the way to the next.
    pub step_probabilities: Vec<f64>,
}

#[derive(Clone, Copy)]
struct Normal {
    mean: f64,
    deviation: f64,
}

/// A weight for each level.
type Weights = [f64; CELLS];
/// A weight for each move, from `1 - CELLS` cells to `CELLS - 1`.
type Moves = [f64; 2 * CELLS - 1];

/// The chance of each move across one gap, and the part of that in which the move counts as a step.
struct Crossing {
    all: Moves,
    by_step: Moves,
}

struct Grid {
    lowest: f64,
    width: f64,
    /// The loss from end to end.
    whole: f64,
    least_step: f64,
}

/// The first point is the good end and the last the bad one, which is slower.
pub fn believe(points: &[Point], least_step: f64) -> Belief {
    let whole = points[points.len() - 1].level.center;
    let within_reach = |level: f64| level.clamp(-MAX_EXCURSION * whole, (1.0 + MAX_EXCURSION) * whole);
    let centers: Vec<_> = points.iter().map(|point| within_reach(point.level.center)).collect();
    let lowest = centers.iter().copied().fold(0.0, f64::min) - least_step;
    let highest = centers.iter().copied().fold(0.0, f64::max) + least_step;
    let grid = Grid { lowest, width: (highest - lowest) / (CELLS - 1) as f64, whole, least_step };
    let fits: Vec<Weights> = (points.iter().zip(centers))
        .map(|(point, center)| {
            std::array::from_fn(|cell| grid.fit(grid.level(cell), Estimate { center, ..point.level }))
        })
        .collect();

    let mut belief =
        Belief { levels: vec![0.0; points.len()], step_probabilities: vec![0.0; points.len() - 1] };
    let mut total = 0.0;
    for (creep, prior) in CREEPS {
        let crossings: Vec<_> = (1..points.len()).map(|to| grid.crossing(points, to, creep)).collect();
        total += prior * add_paths(&mut belief, &grid, &fits, &crossings, prior);
    }
    for value in belief.levels.iter_mut().chain(&mut belief.step_probabilities) {
        *value /= total;
    }
    belief
}

/// Adds up all paths through the levels by the forward-backward algorithm, and returns their likelihood.
fn add_paths(belief: &mut Belief, grid: &Grid, fits: &[Weights], crossings: &[Crossing], prior: f64) -> f64 {
    let mut forward = vec![fits[0]];
    for (crossing, fit) in crossings.iter().zip(&fits[1..]) {
        let mut reached = [0.0; CELLS];
        for (from, weight) in forward[forward.len() - 1].iter().enumerate() {
            for (sum, chance) in reached.iter_mut().zip(&crossing.all[CELLS - 1 - from..]) {
                *sum += weight * chance;
            }
        }
        forward.push(std::array::from_fn(|cell| reached[cell] * fit[cell]));
    }

    let mut backward = [1.0; CELLS];
    for point in (0..fits.len()).rev() {
        let level_sum: f64 = (0..CELLS).map(|at| forward[point][at] * backward[at] * grid.level(at)).sum();
        belief.levels[point] += prior * level_sum;
        let Some(gap) = point.checked_sub(1) else { break };
        let ahead: Weights = std::array::from_fn(|cell| backward[cell] * fits[point][cell]);
        for from in 0..CELLS {
            let Crossing { all, by_step } = &crossings[gap];
            backward[from] = dot(&all[CELLS - 1 - from..], &ahead);
            let by_step = dot(&by_step[CELLS - 1..], &ahead[from..]);
            belief.step_probabilities[gap] += prior * forward[gap][from] * by_step;
        }
    }
    forward[fits.len() - 1].iter().sum()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Grid {
    fn level(&self, cell: usize) -> f64 {
        self.lowest + cell as f64 * self.width
    }

    fn distance(&self, index: usize) -> f64 {
        (index as f64 - (CELLS - 1) as f64) * self.width
    }

    /// How well a true value fits an estimate: Student's density with five degrees of freedom, unscaled.
    fn fit(&self, value: f64, estimate: Estimate) -> f64 {
        let z = (value - estimate.center) / estimate.error.max(self.width / 2.0);
        (1.0 + z * z / 5.0).powi(-3)
    }

    /// The way from the point before to `points[to]`.
    fn crossing(&self, points: &[Point], to: usize, creep: Normal) -> Crossing {
        let whole = self.whole;
        let commits = points[to].position - points[to - 1].position;
        let share = commits as f64 / points[points.len() - 1].position as f64;
        let creep =
            Normal { mean: whole * creep.mean * share, deviation: whole * creep.deviation * share.sqrt() };
        let step = Normal {
            mean: creep.mean + whole * STEP.mean,
            deviation: creep.deviation.hypot(whole * STEP.deviation),
        };
        let has_step = -(-EXPECTED_STEPS * share).exp_m1();
        let [creeping, stepping] = [creep, step].map(|normal| self.spread(normal));
        let mut crossing = Crossing { all: creeping, by_step: [0.0; _] };
        for index in 0..creeping.len() {
            let distance = self.distance(index);
            let fit = points[to].rise.map_or(1.0, |rise| self.fit(distance, rise));
            let step = fit * has_step * stepping[index];
            crossing.all[index] = fit * (1.0 - has_step) * creeping[index] + step;
            if distance + self.width / 2.0 >= self.least_step {
                let is_steep = distance >= STEEP_SHARE * whole;
                crossing.by_step[index] = if is_steep { crossing.all[index] } else { step };
            }
        }
        crossing
    }

    fn spread(&self, normal: Normal) -> Moves {
        /// Beyond this many standard deviations, the density is taken as 0.
        const REACH: f64 = 6.0;
        let deviation = normal.deviation.max(self.width / 3.0);
        let densities: Moves = std::array::from_fn(|index| {
            let z = (self.distance(index) - normal.mean) / deviation;
            if z.abs() < REACH { (-z * z / 2.0).exp() } else { 0.0 }
        });
        let total: f64 = densities.iter().sum();
        densities.map(|density| density / total)
    }
}
