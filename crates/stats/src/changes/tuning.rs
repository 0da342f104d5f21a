//! Every constant of the change-point detector, in the order of the steps that use them.
//!
//! These judge one series at a time, and one set serves all series. The rules for a whole suite, which
//! decide what reaches the inbox, are in the service crate's `detect/tuning.rs`.
//!
//! The detector works on logarithms, so a size of 0.01 is a change of about 1%. A *spread* is a robust
//! standard deviation of the noise, a *level* is the run of points between two steps, and n is the number
//! of points.
//!
//! Each comment says why a constant exists. Most exact values are empirical, and `docs/performance.md` has
//! how well they do together. Score a change on both generated and real histories, with
//! `scripts/integration.sh outside_data`.

// Measuring the noise

/// Values at or below zero are scaled by the series' typical size. This bound on the quotient keeps it
/// finite.
pub const MAX_RELATIVE_SIZE: f64 = 1e100;
/// The median distance between two independent standard normal values. Dividing by it gives a spread.
pub const NORMAL_MEDIAN_DISTANCE: f64 = 0.954;
/// The standard deviation of a normal distribution over its median absolute deviation.
pub const SPREAD_PER_MEDIAN_DEVIATION: f64 = 1.4826;
/// Coarse values mostly tie, so their median difference is 0. Their spread is at least their smallest move,
/// times the share of neighbours that differ, times this. So flickering between two values is no step.
pub const FLICKER_WEIGHT: f64 = 1.5;
/// The most that this floor can be, as a share of the smallest move. A lasting move thus stays above it.
pub const MAX_FLICKER: f64 = 0.6;
/// The least spread of a series. It keeps the grid coarse on counters; no step this small is reported anyway.
pub const MIN_SPREAD: f64 = 0.0005;

// The grid

/// A level must hold for this many points; anything shorter is a spike.
pub const MIN_LEVEL_POINTS: usize = 3;
/// How fine the grid is. Rounding to it must be small beside the noise, and the work grows with it.
pub const CELLS_PER_SPREAD: f64 = 3.0;
/// Bounds the work per point. Only a long, steep ramp needs more cells, and it gets a coarser grid.
pub const MAX_CELLS: f64 = 256.0;
/// Further apart than this many spreads, values are simply unlike, so wider gaps are closed up.
pub const MAX_GAP_SPREADS: f64 = 12.0;

// The first segmentation

/// A point further than this many spreads from its level costs no more, so a spike cannot pay for a step.
pub const LOSS_CAP_SPREADS: f64 = 3.0;
/// A step costs this many times ln n, since a longer series has more places where noise can look like one.
pub const FIRST_PENALTY_PER_LN_POINTS: f64 = 1.5;
/// What a step costs on top of that, so that it is not cheap in a short series.
pub const FIRST_PENALTY_BASE: f64 = 2.0;

// Segmenting again under the series' own noise

/// How often at most the noise is learned and the series segmented again. Each round costs a segmentation.
pub const LEARNING_ROUNDS: usize = 2;
/// As [`FIRST_PENALTY_PER_LN_POINTS`], for the learned loss.
pub const LEARNED_PENALTY_PER_LN_POINTS: f64 = 1.2;
/// As [`FIRST_PENALTY_BASE`], for the learned loss.
pub const LEARNED_PENALTY_BASE: f64 = 0.5;
/// The penalty grows by (1 + ρ)/(1 − ρ) with the residuals' correlation ρ. This cap keeps that factor under
/// six.
pub const MAX_PENALTY_CORRELATION: f64 = 0.7;
/// The width, in spreads, of the kernel that smooths the residuals' density. A narrow one follows chance
/// bumps, and a wide one blurs two modes into one.
pub const BANDWIDTH_SPREADS: f64 = 0.8;
/// The length of series at which the kernel has exactly that width.
pub const BANDWIDTH_REFERENCE_POINTS: f64 = 100.0;
/// The kernel narrows with this power of n, since more residuals show more detail.
pub const BANDWIDTH_EXPONENT: f64 = -0.1;
/// The kernel is cut off this many widths from its middle, where it is under a thousandth of its peak.
pub const KERNEL_REACH_WIDTHS: f64 = 4.0;
/// The weight of a heavy (Cauchy) tail under the density, which gives a finite loss to residuals that have
/// not been seen.
pub const TAIL_SHARE: f64 = 0.03;
/// The width of that tail, which is wide enough to reach past the bulk of the residuals.
pub const TAIL_WIDTH_SPREADS: f64 = 3.0;
/// The tail is flat beyond this many of its widths, which is as far as [`MAX_GAP_SPREADS`].
pub const TAIL_REACH_WIDTHS: f64 = 4.0;

// Dropping weak steps

/// A level's own spread is blended with the series', which counts as this many points, because a short level
/// says little about its noise.
pub const PRIOR_POINTS: f64 = 4.0;
/// A level's spread is at least this share of the series', since a few points can be calm by chance.
pub const MIN_LEVEL_SPREAD_SHARE: f64 = 0.5;
/// Values are pulled in to this many spreads from their level's median, so that spikes hardly move its mean.
pub const WINSOR_SPREADS: f64 = 2.5;
/// Keeps a division finite where a fit is perfect, as on a counter.
pub const MIN_VARIANCE: f64 = 1e-18;
/// The smallest step that is reported. A smaller one is not worth a look, however certain it is.
pub const MIN_STEP: f64 = 0.005;
/// The smallest step in spreads of the two levels beside it. A smaller one cannot be placed at a commit.
pub const MIN_STEP_SPREADS: f64 = 1.0;
/// The smallest step in standard errors. It removes steps between levels too short to tell apart.
pub const MIN_STEP_STANDARD_ERRORS: f64 = 3.0;
/// A step must explain this many variances more than a straight line does, or else a drifting series would
/// come out as a staircase.
pub const MIN_LEAD_OVER_LINE: f64 = 4.0;
/// A step of more spreads than this is plain to the eye, and only has to do as well as the line.
pub const OBVIOUS_STEP_SPREADS: f64 = 4.0;
/// Puts the lead over the line on the scale of the other tests. It decides only which failing step is dropped
/// first.
pub const LEAD_PER_MARGIN: f64 = 10.0;

// Placing steps

/// Noise has spikes if its standard deviation is this many times its robust spread; for normal noise the two
/// are equal.
pub const SPIKY_DEVIATION_RATIO: f64 = 1.2;
/// Noise has two modes if its kurtosis is at most this; normal noise has 3, and two equal peaks have 1.
pub const MAX_BIMODAL_KURTOSIS: f64 = 2.2;
/// Noise that is more correlated than this is never taken to have two modes, since slow wandering has a low
/// kurtosis too.
pub const MAX_BIMODAL_CORRELATION: f64 = 0.3;
/// The most that one residual is taken to predict of the next. Near 1, the level would no longer count.
pub const MAX_PLACEMENT_CORRELATION: f64 = 0.8;
/// The degrees of freedom of the Student's distribution that scores each position, whose tails are a little
/// heavier than normal ones.
pub const PLACEMENT_DEGREES_OF_FREEDOM: f64 = 15.0;
/// Beyond this many spreads, residuals are squeezed together before their density is learned.
pub const SQUEEZE_SPREADS: f64 = 15.0;
/// How many points a step may move either way. That bounds the work, and the range that a step can have.
pub const MAX_MOVE_POINTS: usize = 30;
/// A step of one standard deviation would need this many points, and one of twice that a quarter as many.
pub const MOVE_POINTS_PER_VARIANCE: f64 = 80.0;
/// However sharp a step is, it may move this far, past a few spikes.
pub const MIN_MOVE_POINTS: usize = 5;
/// The probability that lies outside a step's likely range.
pub const UNLIKELY_SHARE: f64 = 0.05;
/// The probability that lies outside its possible range.
pub const IMPOSSIBLE_SHARE: f64 = 0.002;
/// How often at most the steps are tested and placed. Each round removes levels that turn out too short.
pub const PLACEMENT_ROUNDS: usize = 3;
/// Far residuals within this many points of a step teach nothing of the noise, as they may be on its wrong side.
pub const DOUBTFUL_POINTS: usize = 3;

// Short levels

/// A point strays if it is this many spreads from its level.
pub const STRAY_SPREADS: f64 = 8.0;
/// A single point between two levels shows two steps only if it is this far from both.
pub const MIN_LONE_LANDING: f64 = 0.06;

// Drift

/// A flat or straight piece costs this many times ln n, in variances of the noise.
pub const PIECE_PENALTY_PER_LN_POINTS: f64 = 2.0;
/// What a slope costs on top of that. The less it is, the more often small steps are taken for a drift.
pub const SLOPE_PENALTY_PER_LN_POINTS: f64 = 1.5;
/// A gentle slope has no step at its ends, so this many evenly spaced places are tried as well.
pub const SLOPE_GRID_EDGES: usize = 20;
/// Bounds the work on a series with very many steps. The grid of levels gives one slope fewer than this.
pub const MAX_PLACES_IN_A_PIECE: usize = 300;
/// A slope is fitted to values that are pulled in to the median of this many points around them.
pub const SPIKE_NEIGHBOURS: usize = 7;
/// The shortest stretch that can be said to drift.
pub const MIN_DRIFT_POINTS: usize = 10;
/// The least that a slope must add up to. It is above the 2% floor, as machines drift too.
pub const MIN_DRIFT: f64 = 0.03;
/// The same in spreads of the series; a drift must reach both.
pub const MIN_DRIFT_SPREADS: f64 = 2.0;
/// Over few points, wandering noise looks like a slope. So a drift's spreads times its points must reach this.
pub const SHORT_DRIFT_SPREAD_POINTS: f64 = 100.0;
/// How many standard errors a slope must be from none. It is strict, since wandering noise makes that error
/// look too small.
pub const MIN_DRIFT_STANDARD_ERRORS: f64 = 6.0;
/// Fitting a line lowers the residuals' correlation, so this much over the level's length is added back.
pub const DRIFT_CORRELATION_BIAS: f64 = 4.0;
/// Caps the correlation that widens a slope's standard error, which would otherwise grow without bound.
pub const MAX_DRIFT_CORRELATION: f64 = 0.9;
/// The ends of a slope are known to about its length over this.
pub const SLOPE_LENGTH_PER_MARGIN: usize = 4;
/// A step on a slope must be obvious even beyond what the slope gains in this many points.
pub const REMAINDER_SLOPE_POINTS: f64 = 2.0;
