//! Correction for many comparisons.

/// The largest p that counts as a discovery when the expected share of false ones is held to `rate`.
pub fn benjamini_hochberg_cutoff(mut p_values: Vec<f64>, rate: f64) -> Option<f64> {
    p_values.sort_unstable_by(f64::total_cmp);
    let tests = p_values.len() as f64;
    p_values.iter().enumerate().rfind(|&(rank, &p)| p <= rate * (rank + 1) as f64 / tests).map(|(_, &p)| p)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_p_under_the_line_carries_those_before_it() {
        assert_eq!(benjamini_hochberg_cutoff(vec![0.9, 0.03, 0.02, 0.029], 0.05), Some(0.03));
        assert_eq!(benjamini_hochberg_cutoff(vec![0.9, 0.03], 0.05), None);
        assert_eq!(benjamini_hochberg_cutoff(vec![], 0.05), None);
    }
}
