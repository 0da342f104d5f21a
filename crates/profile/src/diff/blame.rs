//! Picks the functions that changed, one after another, and gives each the calls that it answers for.

use std::collections::BTreeSet;

use super::amount::Amount;
use super::calls::{Call, Calls};
use super::edits::Edits;
use super::evidence::Scales;
use super::hypotheses::{Hypothesis, Judge};
use super::merge::{MergedTree, ROOT};
use super::priors;
use super::scale::Scale;

/// At most this many changed functions are looked for.
const MAX_FINDINGS: usize = 6;
/// A finding is set against this many of the next best hypotheses.
const MAX_RIVALS: usize = 12;
/// Another hypothesis is a rival if it answers for this share of the finding's calls, by their cost.
const RIVAL_OVERLAP: f64 = 0.4;
/// With this much evidence beyond what the number of candidates gives by chance, a change is taken as real.
const REAL_EVIDENCE: f64 = 1.0;

/// Who answers for what.
pub struct Blame {
    /// In the order of their evidence.
    pub findings: Vec<Finding>,
    pub scale: Scale,
}

/// A function that changed, by the best hypothesis that was left.
pub struct Finding {
    pub best: Claim,
    /// The other functions that could explain the same calls, the likeliest first.
    pub rivals: Vec<Claim>,
    /// The probability of `best` against all other hypotheses, and not only its rivals.
    pub overall_probability: f64,
    /// Chance explains its evidence, and it is only the best that there is.
    pub is_guess: bool,
}

/// What a function answers for if it is the one that changed.
pub struct Claim {
    pub function: usize,
    pub amount: Amount,
    /// Among the finding and its rivals.
    pub probability: f64,
}

pub fn assign(merged: &MergedTree, calls: &Calls, known: Option<Scale>, edits: Option<&Edits>) -> Blame {
    // A garbage collector's threads follow from everything, and speak for no function.
    let is_background = |call: &Call| call.is_runtime && call.parent == ROOT;
    let own_amount = |call: &Call| if is_background(call) { Amount::default() } else { call.self_amount };
    let mut amounts: Vec<_> = calls.nodes.iter().map(own_amount).collect();
    let scales = Scales::new(calls.total(), known);
    let judge = Judge { merged, calls, edits, scales };

    let mut findings = Vec::new();
    let mut unchanged = calls.total();
    for _ in 0..MAX_FINDINGS {
        let left: Amount = amounts.iter().copied().sum();
        if left.baseline() > 0.0 && left.experiment() > 0.0 {
            unchanged = left;
        }
        let hypotheses = judge.hypotheses(&amounts);
        let by_chance = (hypotheses.len().max(1) as f64).ln();
        let is_real = |hypothesis: &Hypothesis| hypothesis.evidence > by_chance + REAL_EVIDENCE;
        // Where nothing stands out, the likeliest slowdown is still the best guess.
        let is_guess = !hypotheses.first().is_some_and(is_real);
        let Some(best) = hypotheses.iter().find(|it| it.is_slower || !is_guess) else { break };
        if is_guess && !findings.is_empty() {
            break;
        }
        let claimed = claimed_calls(calls, best);
        if best.is_slower {
            findings.push(Finding { is_guess, ..finding(&judge, best, &claimed, &hypotheses, &amounts) });
        }
        claimed.iter().for_each(|index| amounts[*index] = Amount::default());
        if is_guess {
            break;
        }
    }
    let scale = known.unwrap_or_else(|| Scale::equalising(unchanged));
    Blame { findings, scale }
}

fn finding(
    judge: &Judge,
    best: &Hypothesis,
    claimed: &BTreeSet<usize>,
    hypotheses: &[Hypothesis],
    amounts: &[Amount],
) -> Finding {
    let sum = |calls: &mut dyn Iterator<Item = &usize>| calls.map(|index| amounts[*index]).sum::<Amount>();
    let odds = |hypothesis: &Hypothesis| (hypothesis.score - best.score).exp();
    let amount = sum(&mut claimed.iter());
    let others = hypotheses.iter().filter(|other| other.is_slower && other.function != best.function);
    let mut rivals = Vec::new();
    for other in others.clone().take(MAX_RIVALS) {
        let others_calls = claimed_calls(judge.calls, other);
        if sum(&mut others_calls.intersection(claimed)).experiment() >= RIVAL_OVERLAP * amount.experiment() {
            let amount = sum(&mut others_calls.iter());
            rivals.push(Claim { function: other.function, amount, probability: odds(other) });
        }
    }
    let rival_odds = 1.0 + rivals.iter().map(|rival| rival.probability).sum::<f64>();
    rivals.iter_mut().for_each(|rival| rival.probability /= rival_odds);

    let all: Amount = amounts.iter().copied().sum();
    let spread = priors::SPREAD * (judge.scales.of_change(all, all).0 - best.score).exp();
    Finding {
        best: Claim { function: best.function, amount, probability: 1.0 / rival_odds },
        rivals,
        overall_probability: 1.0 / (1.0 + spread + others.map(odds).sum::<f64>()),
        is_guess: false,
    }
}

/// The calls whose own cost lies in the parts that changed.
fn claimed_calls(calls: &Calls, hypothesis: &Hypothesis) -> BTreeSet<usize> {
    let mut is_below_callee = vec![false; calls.nodes.len()];
    let mut claimed = BTreeSet::new();
    for (index, call) in calls.below_root() {
        let is_called_by_it = calls.nodes[call.parent].function == hypothesis.function;
        let is_own = call.function == hypothesis.function || is_called_by_it && call.is_runtime;
        is_below_callee[index] = is_below_callee[call.parent]
            || is_called_by_it && hypothesis.parts.contains(&Some(call.function));
        if is_below_callee[index] || is_own && hypothesis.parts.contains(&None) {
            claimed.insert(index);
        }
    }
    claimed
}
