//! Least-squares lines through evenly spaced points.

use std::ops::Range;

/// Running sums of a series, from which the line through any stretch follows in constant time.
pub struct Lines {
    /// Is taken off all values, so that the sums keep their precision.
    origin: f64,
    /// Before each index: the sums of the values, of each value times its index, and of their squares.
    sums: Vec<[f64; 3]>,
}

/// The line that fits a stretch of at least two points best.
pub struct Line {
    /// Its value in the middle of the stretch.
    pub mean: f64,
    pub slope: f64,
    /// The points' sum of squares around their mean.
    pub total: f64,
    /// The part of `total` that the line accounts for.
    pub explained: f64,
}

impl Lines {
    pub fn of(values: &[f64]) -> Self {
        let origin = values[0];
        let mut sums = Vec::with_capacity(values.len() + 1);
        let mut sum = [0.0; 3];
        sums.push(sum);
        for (index, value) in values.iter().enumerate() {
            let value = value - origin;
            sum = [sum[0] + value, sum[1] + index as f64 * value, sum[2] + value * value];
            sums.push(sum);
        }
        Self { origin, sums }
    }

    pub fn through(&self, Range { start, end }: Range<usize>) -> Line {
        let [values, weighted, squares] = [0, 1, 2].map(|sum| self.sums[end][sum] - self.sums[start][sum]);
        let n = (end - start) as f64;
        let middle = (start + end - 1) as f64 / 2.0;
        let products = weighted - middle * values;
        // The divisor is the sum of the squared distances from the middle, in closed form.
        let slope = products / (n * (n * n - 1.0) / 12.0);
        Line {
            mean: self.origin + values / n,
            slope,
            total: squares - values * values / n,
            explained: slope * products,
        }
    }
}
