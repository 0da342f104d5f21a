//! The Benjamini-Hochberg correction, which keeps a large suite from raising alarms by chance alone.

/// The largest p that counts as a discovery when the expected share of false ones is held to `rate`.
pub fn benjamini_hochberg_cutoff(mut p_values: Vec<f64>, rate: f64) -> Option<f64> {
    p_values.sort_unstable_by(f64::total_cmp);
    let tests = p_values.len() as f64;
    for (index, &p) in p_values.iter().enumerate().rev() {
        let rank = (index + 1) as f64;
        if p <= rate * rank / tests {
            return Some(p);
        }
    }
    None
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
