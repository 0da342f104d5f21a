//! Tells the rises that last from those that a later commit undoes.

/// A fall undoes a rise if their sizes differ by no more than this share.
const TOLERANCE: f64 = 0.2;

/// For each gap between `levels`, whether it rises and that is undone later.
///
/// A fall undoes the one earlier rise of its own size, as a revert does. Where two are of that size, both stay
/// suspects. A return to the first level undoes all that came before.
pub fn undone_rises(levels: &[f64], least_step: f64) -> Vec<bool> {
    let rises: Vec<_> = levels.windows(2).map(|two| two[1] - two[0]).collect();
    let mut is_undone = vec![false; rises.len()];
    for (gap, &change) in rises.iter().enumerate() {
        let tolerance = (TOLERANCE * -change).max(least_step / 2.0);
        let matches = |earlier: &usize| !is_undone[*earlier] && (rises[*earlier] + change).abs() <= tolerance;
        if change <= -least_step
            && let [only] = (0..gap).filter(matches).collect::<Vec<_>>()[..]
        {
            is_undone[only] = true;
        }
        let level = levels[gap + 1];
        for earlier in (0..gap).filter(|earlier| level <= levels[earlier + 1] - least_step) {
            is_undone[earlier] |= level < levels[0].min(levels[earlier]) + least_step / 2.0;
        }
    }
    is_undone
}
