//! How unlikely a residual is, on the series' true scale. Placing a step needs that, and the grid lacks it:
//! there, a point is as far from a level 12 spreads away as from one that is 100 away.

use std::f64::consts::{PI, TAU};

use super::robust::median_and_spread;
use super::tuning::{self, CELLS_PER_SPREAD};

/// A model of a series' noise.
pub trait Noise {
    /// The negative logarithm of a residual's probability after the previous one, apart from a constant.
    fn loss(&self, previous_residual: f64, residual: f64) -> f64;
}

/// Noise with one mode and no spikes, in which each residual carries on a share of the one before.
pub struct BellNoise {
    variance: f64,
    correlation: f64,
}

impl BellNoise {
    /// Returns `None` if the residuals, left by fitting this many `levels`, have another shape.
    pub fn fit(residuals: &[f64], levels: usize) -> Option<Self> {
        let n = residuals.len() as f64;
        let moment = |power| residuals.iter().map(|residual| residual.powi(power)).sum::<f64>() / n;
        let variance = moment(2);
        let products: f64 = residuals.windows(2).map(|pair| pair[0] * pair[1]).sum();
        // Fitting each level takes about 1/n off the correlation.
        let bias = levels as f64 / n;
        let correlation = (products / (variance * n) + bias).clamp(0.0, tuning::MAX_PLACEMENT_CORRELATION);

        let (_, spread) = median_and_spread(residuals);
        let has_spikes = variance.sqrt() >= tuning::SPIKY_DEVIATION_RATIO * spread;
        let has_two_modes = moment(4) <= tuning::MAX_BIMODAL_KURTOSIS * variance * variance
            && correlation <= tuning::MAX_BIMODAL_CORRELATION;
        if has_spikes || has_two_modes { None } else { Some(Self { variance, correlation }) }
    }
}

impl Noise for BellNoise {
    /// Student's distribution of the part of a residual that the last one does not predict.
    fn loss(&self, previous_residual: f64, residual: f64) -> f64 {
        let Self { variance, correlation } = *self;
        let degrees = tuning::PLACEMENT_DEGREES_OF_FREEDOM;
        let surprise = residual - correlation * previous_residual;
        let scale = degrees * variance * (1.0 - correlation * correlation);
        (degrees + 1.0) / 2.0 * (surprise * surprise / scale).ln_1p()
    }
}

/// Noise of any shape: the residuals' smoothed density, with a tail that keeps falling however far out.
///
/// Large residuals are squeezed together before they are smoothed, since one spike says more about spikes of
/// about its size than about its exact value.
pub struct LearnedNoise {
    spread: f64,
    /// Each cell of squeezed residuals that has any: its middle, and its share of them.
    cells: Vec<(f64, f64)>,
    /// The weight of the tail. The fewer residuals were seen, the more there may be that were not.
    tail_share: f64,
    inflation: f64,
}

impl LearnedNoise {
    /// `inflation` is the factor by which correlation lessens what each point says.
    pub fn fit(residuals: &[f64], spread: f64, inflation: f64) -> Self {
        let n = residuals.len() as f64;
        let cell = |residual: &f64| (squeeze(residual / spread) * CELLS_PER_SPREAD).round() as i32;
        let mut all: Vec<_> = residuals.iter().map(cell).collect();
        all.sort_unstable();
        let cells =
            all.chunk_by(i32::eq).map(|same| (f64::from(same[0]) / CELLS_PER_SPREAD, same.len() as f64 / n));
        let tail_share = tuning::TAIL_SHARE + 1.0 / (n + 1.0);
        Self { spread, cells: cells.collect(), tail_share, inflation }
    }
}

impl Noise for LearnedNoise {
    fn loss(&self, _: f64, residual: f64) -> f64 {
        let spreads = residual / self.spread;
        let squeezed = squeeze(spreads);
        let mut seen = 0.0;
        for (middle, share) in &self.cells {
            let widths = (squeezed - middle) / tuning::BANDWIDTH_SPREADS;
            if widths.abs() < tuning::KERNEL_REACH_WIDTHS {
                seen += share * (-0.5 * widths * widths).exp();
            }
        }
        let stretch = ((spreads / tuning::SQUEEZE_SPREADS).powi(2) + 1.0).sqrt();
        let seen = seen / (tuning::BANDWIDTH_SPREADS * TAU.sqrt() * stretch);
        let widths = spreads / tuning::TAIL_WIDTH_SPREADS;
        let unseen = self.tail_share / (PI * tuning::TAIL_WIDTH_SPREADS * (1.0 + widths * widths));
        -(seen + unseen).ln() / self.inflation
    }
}

fn squeeze(spreads: f64) -> f64 {
    let size = spreads.abs() / tuning::SQUEEZE_SPREADS;
    // This is `asinh`, which the standard library makes exact near zero at several times the cost.
    (tuning::SQUEEZE_SPREADS * (size + (size * size + 1.0).sqrt()).ln()).copysign(spreads)
}
