//! The few probability functions that the tests need.

/// The logarithm of the binomial coefficient, which itself would soon overflow.
pub fn ln_choose(n: usize, k: usize) -> f64 {
    let ln_factorial = |x: usize| libm::lgamma(x as f64 + 1.0);
    ln_factorial(n) - ln_factorial(k) - ln_factorial(n - k)
}

/// P(|Z| ≥ z) for a standard normal Z.
pub fn normal_two_sided(z: f64) -> f64 {
    libm::erfc(z.abs() / std::f64::consts::SQRT_2)
}

/// P(|T| ≥ t) for Student's T.
pub fn student_two_sided(t: f64, degrees: f64) -> f64 {
    incomplete_beta(degrees / 2.0, 0.5, degrees / (degrees + t * t))
}

/// The t at which [`student_two_sided`] is `p`.
pub fn student_critical(p: f64, degrees: f64) -> f64 {
    const HALVINGS: usize = 40;
    let mut low = 1e-3_f64;
    let mut high = 1e12_f64;
    for _ in 0..HALVINGS {
        let middle = (low * high).sqrt();
        if student_two_sided(middle, degrees) > p { low = middle } else { high = middle }
    }
    high
}

/// P(X ≥ k) for X ~ Binomial(n, p), with 1 ≤ k ≤ n.
pub fn binomial_at_least(k: usize, n: usize, p: f64) -> f64 {
    incomplete_beta(k as f64, (n - k + 1) as f64, p)
}

/// The regularised incomplete beta function.
fn incomplete_beta(a: f64, b: f64, x: f64) -> f64 {
    if x <= 0.0 || x >= 1.0 {
        return x.clamp(0.0, 1.0);
    }
    // The continued fraction converges quickly only left of the mean, so the other side is mirrored.
    if x > (a + 1.0) / (a + b + 2.0) { 1.0 - left_tail(b, a, 1.0 - x) } else { left_tail(a, b, x) }
}

/// Evaluates the incomplete beta function's continued fraction (DLMF 8.17.22) by Lentz's method.
fn left_tail(a: f64, b: f64, x: f64) -> f64 {
    /// Stands in for a zero that would be divided by.
    const TINY: f64 = 1e-300;
    /// A term that changes the fraction by a smaller share than this is lost in rounding.
    const TOLERANCE: f64 = 1e-15;
    /// Ends the loop for arguments on which it cannot converge, such as NaN.
    const MAX_TERMS: i32 = 1_000_000;

    let nonzero = |value: f64| if value.abs() < TINY { TINY } else { value };
    let mut fraction = 1.0;
    let mut numerator_ratio = 1.0;
    let mut denominator_ratio = 0.0;
    for step in 1..MAX_TERMS {
        let m = f64::from(step / 2);
        let term = if step % 2 == 0 {
            m * (b - m) * x / ((a + 2.0 * m - 1.0) * (a + 2.0 * m))
        } else {
            -(a + m) * (a + b + m) * x / ((a + 2.0 * m) * (a + 2.0 * m + 1.0))
        };
        numerator_ratio = nonzero(1.0 + term / numerator_ratio);
        denominator_ratio = 1.0 / nonzero(1.0 + term * denominator_ratio);
        let factor = numerator_ratio * denominator_ratio;
        fraction *= factor;
        if (factor - 1.0).abs() < TOLERANCE {
            break;
        }
    }
    let ln_beta = libm::lgamma(a) + libm::lgamma(b) - libm::lgamma(a + b);
    (a * x.ln() + b * (-x).ln_1p() - ln_beta).exp() / (a * fraction)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn student_matches_its_closed_forms() {
        for t in [0.0, 0.3, 1.0, 4.0, 250.0] {
            let cauchy = 1.0 - 2.0 * f64::atan(t) / std::f64::consts::PI;
            let two_degrees = 1.0 - t / f64::sqrt(2.0 + t * t);
            assert!((student_two_sided(t, 1.0) - cauchy).abs() < 1e-13);
            assert!((student_two_sided(t, 2.0) - two_degrees).abs() < 1e-13);
        }
        assert!((student_two_sided(2.5, 2e5) - normal_two_sided(2.5)).abs() < 1e-5);
    }

    #[test]
    fn critical_values_are_those_of_the_tables() {
        assert!((student_critical(0.05, 5.0) - 2.5706).abs() < 1e-4);
        assert!((student_critical(0.001, 1.0) - 636.62).abs() < 1e-2);
    }

    #[test]
    fn binomial_tails_are_exact() {
        assert!((binomial_at_least(8, 10, 0.5) - 56.0 / 1024.0).abs() < 1e-14);
        assert!((binomial_at_least(50_001, 100_001, 0.5) - 0.5).abs() < 1e-9);
    }
}
