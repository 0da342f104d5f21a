//! How much consecutive samples resemble each other.
//!
//! On a machine whose speed wanders, n samples carry less than n samples' worth of evidence. Ten
//! values cannot show that, but the many samples of one suite together can.

/// Beyond this the correction would hide even plain changes in a tidy, ordered sample.
const MAX_CORRELATION: f64 = 0.5;
/// Fewer samples than this say too little about the machine.
const MIN_SAMPLES: usize = 20;
/// A sample of n values has the weight n − 3, so a shorter one than this has none.
const MIN_VALUES: usize = 4;

/// The lag-one rank correlation of many samples together, each sample being one benchmark's values.
#[derive(Default)]
pub struct SerialCorrelation {
    weighted_sum: f64,
    weight: f64,
    samples: usize,
}

impl SerialCorrelation {
    /// Adds one sample, given both in the order of measurement and sorted.
    pub fn add(&mut self, in_order: &[f64], sorted: &[f64]) {
        if sorted.len() < MIN_VALUES || sorted.first() == sorted.last() {
            return;
        }
        let n = sorted.len() as f64;
        let mut previous = 0.0;
        let mut products = 0.0;
        let mut squares = 0.0;
        for value in in_order {
            let twice_rank = sorted.partition_point(|other| other < value)
                + sorted.partition_point(|other| other <= value);
            let centred = twice_rank as f64 - n;
            products += previous * centred;
            squares += centred * centred;
            previous = centred;
        }
        // For a correlation ρ the estimate averages ρ − (1 + 3ρ)/n, with a variance of about 1/n.
        self.weighted_sum += n * products / squares + 1.0;
        self.weight += n - 3.0;
        self.samples += 1;
    }

    /// The factor by which a mean varies more than independent samples would make it.
    ///
    /// One standard error is taken off the correlation, so that chance alone costs little.
    pub fn variance_inflation(&self) -> f64 {
        if self.samples < MIN_SAMPLES {
            return 1.0;
        }
        let standard_error = self.weight.sqrt().recip();
        let correlation = (self.weighted_sum / self.weight - standard_error).clamp(0.0, MAX_CORRELATION);
        (1.0 + correlation) / (1.0 - correlation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inflation(in_order: [f64; 8]) -> f64 {
        let mut sorted = in_order;
        sorted.sort_by(f64::total_cmp);
        let mut correlation = SerialCorrelation::default();
        (0..50).for_each(|_| correlation.add(&in_order, &sorted));
        correlation.variance_inflation()
    }

    #[test]
    fn only_wandering_samples_inflate_the_variance() {
        assert_eq!(inflation([5.0, 1.0, 7.0, 3.0, 4.0, 8.0, 2.0, 6.0]), 1.0);
        assert_eq!(inflation([3.0; 8]), 1.0);
        assert_eq!(inflation([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]), 3.0);
    }
}
