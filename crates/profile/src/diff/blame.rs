//! Picks the functions that changed, one after another, and gives each the calls that it answers for.

use std::collections::BTreeSet;

use super::amount::Amount;
use super::calls::{Call, Calls};
use super::edits::Edits;
use super::evidence::SampleCounter;
use super::hypotheses::{Hypothesis, Judge};
use super::merge::{MergedTree, ROOT};
use super::priors;
use super::rewrites::rewritten_functions;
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
    /// Nothing but the samples says that anything got slower.
    pub is_scale_estimated: bool,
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
    let counter = SampleCounter::new(calls.total(), known);
    let is_edited = match edits {
        Some(edits) => (0..calls.function_count).map(|function| edits.is_edited(function)).collect(),
        None => rewritten_functions(merged, calls.total()),
    };
    let judge = Judge { merged, calls, edits, is_edited, counter };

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
        let best =
            edited_within(&judge, best, hypotheses.iter().filter(|it| is_real(it)), &amounts).unwrap_or(best);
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
    Blame { findings, scale, is_scale_estimated: known.is_none() }
}

/// An edited function below an untouched one that answers for much of the same. Its caller may fit the samples
/// better, since an edit can be slower for just one caller's input.
fn edited_within<'a>(
    judge: &Judge,
    best: &Hypothesis,
    others: impl Iterator<Item = &'a Hypothesis>,
    amounts: &[Amount],
) -> Option<&'a Hypothesis> {
    if judge.is_edited[best.function] || !best.is_slower {
        return None;
    }
    let claimed = claimed_calls(judge.calls, best);
    let within: BTreeSet<_> = claimed.iter().map(|call| judge.calls.nodes[*call].function).collect();
    let is_edited_within = |function: usize| judge.is_edited[function] && within.contains(&function);
    let mut edited =
        others.filter(|other| other.is_slower && is_edited_within(other.function)).take(MAX_RIVALS);
    edited.find(|other| overlaps(&claimed, &claimed_calls(judge.calls, other), amounts))
}

fn sum<'a>(calls: impl IntoIterator<Item = &'a usize>, amounts: &[Amount]) -> Amount {
    calls.into_iter().map(|index| amounts[*index]).sum()
}

fn overlaps(claimed: &BTreeSet<usize>, others: &BTreeSet<usize>, amounts: &[Amount]) -> bool {
    sum(claimed.intersection(others), amounts).experiment()
        >= RIVAL_OVERLAP * sum(claimed, amounts).experiment()
}

fn finding(
    judge: &Judge,
    best: &Hypothesis,
    claimed: &BTreeSet<usize>,
    hypotheses: &[Hypothesis],
    amounts: &[Amount],
) -> Finding {
    let odds = |hypothesis: &Hypothesis| (hypothesis.score - best.score).exp();
    // Those that score higher have been passed over as untouched.
    let others =
        hypotheses.iter().filter(|it| it.is_slower && it.function != best.function && it.score <= best.score);
    let mut rivals = Vec::new();
    for other in others.clone().take(MAX_RIVALS) {
        let others_calls = claimed_calls(judge.calls, other);
        if overlaps(claimed, &others_calls, amounts) {
            rivals.push(Claim {
                function: other.function,
                amount: sum(&others_calls, amounts),
                probability: odds(other),
            });
        }
    }
    let rival_odds = 1.0 + rivals.iter().map(|rival| rival.probability).sum::<f64>();
    rivals.iter_mut().for_each(|rival| rival.probability /= rival_odds);

    let all: Amount = amounts.iter().copied().sum();
    let spread = priors::SPREAD * (judge.counter.of_change(all, all).0 - best.score).exp();
    Finding {
        best: Claim { function: best.function, amount: sum(claimed, amounts), probability: 1.0 / rival_odds },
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
