//! For each function, how well "only this one was changed" explains the samples.
//!
//! An edit can change what a function's own code costs, what it calls, and how often. It cannot change the
//! proportions within what it calls. So the true cause has the `parts` that isolate the growth best: a caller
//! further up dilutes it, and a callee holds only some of it. Where two do equally well, the `priors` decide.

use std::collections::{BTreeMap, BTreeSet};

use super::amount::{Amount, SIDES};
use super::calls::Calls;
use super::edits::Edits;
use super::evidence::SampleCounter;
use super::merge::MergedTree;
use super::names::is_special_method;
use super::parts::{Parts, without_strays};
use super::priors;

/// A function with less than this share of both sides is no candidate.
const MIN_SHARE: f64 = 0.002;
/// A function with this share of both sides is an entry point.
const ENTRY_SHARE: f64 = 0.9;
/// A function with this share in one part is a wrapper around that.
const WRAPPER_SHARE: f64 = 0.9;
/// A further part with less than this share of the main evidence is lost in the error of the scale.
const MIN_FURTHER_EVIDENCE: f64 = 0.03;

/// One way in which a single function may have changed.
pub struct Hypothesis {
    pub function: usize,
    /// The logarithm of its odds against no change at all, before the number of candidates is allowed for.
    pub score: f64,
    /// The part of the score that comes from the samples.
    pub evidence: f64,
    pub is_slower: bool,
    /// The parts that changed: callees by their index, and `None` for its own code.
    pub parts: BTreeSet<Option<usize>>,
}

/// What the hypotheses of one diff are judged by.
pub struct Judge<'a> {
    pub merged: &'a MergedTree,
    pub calls: &'a Calls,
    pub edits: Option<&'a Edits<'a>>,
    /// By the function's index: whether the patch shows an edit, or without one, whether the profiles do.
    pub is_edited: Vec<bool>,
    pub counter: SampleCounter,
}

/// The functions of one set of amounts, while they are judged.
struct Candidates<'a> {
    judge: &'a Judge<'a>,
    by_function: BTreeMap<usize, Parts>,
    all: Amount,
}

/// One part of the function that is being judged.
struct Part {
    callee: Option<usize>,
    kind: Kind,
    amount: Amount,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Own,
    Library,
    /// A callee that the baseline does not call from here.
    New,
    /// A callee that may have changed itself.
    Old,
}

impl Judge<'_> {
    /// The best hypothesis of each candidate in each direction, the best first. `amounts` has each call's own cost.
    pub fn hypotheses(&self, amounts: &[Amount]) -> Vec<Hypothesis> {
        let amounts = without_strays(self.calls, amounts);
        let all = amounts.iter().copied().sum();
        let candidates = Candidates { judge: self, by_function: Parts::of_all(self.calls, &amounts), all };
        let mut hypotheses = Vec::new();
        for &function in candidates.by_function.keys().filter(|function| candidates.is_candidate(**function))
        {
            hypotheses.extend(
                [true, false].into_iter().filter_map(|is_slower| candidates.best(function, is_slower)),
            );
        }
        hypotheses.sort_by(|a, b| b.score.total_cmp(&a.score));
        hypotheses
    }
}

impl Candidates<'_> {
    /// A library that only one caller finds slower was called otherwise.
    fn is_candidate(&self, function: usize) -> bool {
        let parts = &self.by_function[&function];
        let total = parts.total();
        let has_changed = |amount: &&Amount| {
            amount.baseline() > 0.0 && self.judge.counter.of_change(**amount, self.all - total).0 > 0.0
        };
        let is_callers_doing = parts.is_library
            && !parts.callers.is_empty()
            && parts.callers.values().filter(has_changed).count() < 2;
        SIDES.iter().any(|&side| total.value[side] > MIN_SHARE * self.all.value[side])
            && self.judge.merged.functions[function].is_blamable
            && !is_callers_doing
    }

    /// The likeliest way in which the function got slower, or faster. None if no part of it did.
    fn best(&self, function: usize, is_slower: bool) -> Option<Hypothesis> {
        let parts = self.parts_of(function);
        let prior = self.prior_of(function) * if is_slower { 1.0 } else { priors::GOT_FASTER };
        let scored = self.choices(function, &parts).into_iter().filter_map(|(chosen, choice_prior)| {
            let changed: Amount = chosen.iter().map(|part| part.amount).sum();
            let (evidence, has_grown) = self.judge.counter.of_change(changed, self.all - changed);
            let score =
                evidence + (prior * choice_prior).ln() + self.judge.counter.of_scale(changed, self.all);
            let parts = chosen.iter().map(|part| part.callee).collect();
            let is_possible = has_grown == is_slower && changed.value != [0.0; 2];
            is_possible.then_some((Hypothesis { function, score, evidence, is_slower, parts }, changed))
        });
        let (mut best, changed) = scored.max_by(|a, b| a.0.score.total_cmp(&b.0.score))?;
        let rests_on_callees =
            parts.iter().any(|part| part.kind == Kind::Old && best.parts.contains(&part.callee));
        for part in &parts {
            self.add_further_part(&mut best, part, changed, rests_on_callees);
        }
        Some(best)
    }

    /// A callee that was edited answers for itself, unless its caller was edited too.
    fn parts_of(&self, function: usize) -> Vec<Part> {
        let Judge { merged, is_edited, counter, .. } = self.judge;
        let Parts { own, callees, .. } = &self.by_function[&function];
        let part_of = |(&callee, &amount): (&usize, &Amount)| {
            let kind = if counter.is_new(amount) && !is_special_method(&merged.functions[callee].shown.name) {
                Kind::New
            } else if self.by_function[&callee].is_library {
                Kind::Library
            } else {
                Kind::Old
            };
            Part { callee: Some(callee), kind, amount }
        };
        let callees = callees.iter().filter(|(callee, _)| is_edited[function] || !is_edited[**callee]);
        callees.map(part_of).chain([Part { callee: None, kind: Kind::Own, amount: *own }]).collect()
    }

    /// The sets of parts that one edit may have changed alike, each with its prior.
    fn choices<'p>(&self, function: usize, parts: &'p [Part]) -> Vec<(Vec<&'p Part>, f64)> {
        let of_kinds =
            |kinds: &[Kind]| parts.iter().filter(|part| kinds.contains(&part.kind)).collect::<Vec<_>>();
        let total = self.by_function[&function].total();
        let is_entry_point =
            SIDES.iter().all(|&side| total.value[side] >= ENTRY_SHARE * self.all.value[side]);
        let of_calls = if is_entry_point { priors::ENTRY_POINT } else { 1.0 };
        let mut choices = vec![
            (of_kinds(&[Kind::Own, Kind::Library]), priors::OWN_CODE),
            (of_kinds(&[Kind::Own, Kind::Library, Kind::New]), priors::NEW_CALLS),
            (of_kinds(&[Kind::New]), priors::NEW_CALLS),
        ];
        for (kind, prior) in [
            (Kind::Library, priors::MORE_CALLS_OF_A_LIBRARY),
            (Kind::Old, of_calls * priors::MORE_CALLS_OF_ONE),
        ] {
            let callees = of_kinds(&[kind]);
            choices
                .extend(callees.iter().map(|callee| (vec![*callee], prior / (callees.len() as f64).sqrt())));
        }
        // For a function that mostly passes a call on, that is just more calls of one.
        let largest = parts.iter().map(|part| part.amount.experiment()).fold(0.0, f64::max);
        let is_wrapper = largest >= WRAPPER_SHARE * total.experiment();
        let prior = if is_wrapper { priors::MORE_CALLS_OF_ONE } else { priors::MORE_OF_EVERYTHING };
        choices.push((parts.iter().collect(), of_calls * prior));
        choices
    }

    /// An edit often changes several parts, each by a factor of its own.
    fn add_further_part(&self, best: &mut Hypothesis, part: &Part, changed: Amount, rests_on_callees: bool) {
        let counter = &self.judge.counter;
        let is_chosen = best.parts.contains(&part.callee);
        let (evidence, has_grown) = match is_chosen {
            true => (counter.of_difference(part.amount, changed - part.amount), best.is_slower),
            false => counter.of_change(part.amount, self.all - changed - part.amount),
        };
        if evidence < MIN_FURTHER_EVIDENCE * best.evidence {
            return;
        }
        // A compiler that runs beside the program moves time between a caller and its callees from run to run.
        if rests_on_callees && (is_chosen || has_grown != best.is_slower) {
            return;
        }
        let chance = if part.kind == Kind::Old { priors::FURTHER_CALLEE } else { priors::FURTHER_OWN_PART };
        let limit =
            if rests_on_callees { priors::MAX_FACTOR_BESIDE_CALLEE } else { priors::MAX_FURTHER_FACTOR };
        let odds = chance * evidence.exp().min(limit);
        best.score += (1.0 - chance + odds).ln().max(0.0);
        if part.kind != Kind::Old && odds > 1.0 {
            best.parts.insert(part.callee);
        }
    }

    fn prior_of(&self, function: usize) -> f64 {
        let Judge { merged, edits, counter, .. } = self.judge;
        let parts = &self.by_function[&function];
        let by_edits = match edits {
            Some(edits) if edits.is_edited(function) => return 1.0,
            Some(edits) if edits.has_edited_file(function) => priors::UNEDITED_IN_EDITED_FILE,
            Some(_) => priors::UNEDITED,
            None if self.judge.is_edited[function] => return priors::REWRITTEN,
            None => 1.0,
        };
        let file_of = |function: usize| &merged.functions[function].shown.file;
        let by_kind = match parts.main_caller().filter(|_| counter.is_new(parts.total())) {
            _ if parts.is_harness => priors::HARNESS,
            _ if parts.is_library => priors::LIBRARY,
            Some(caller) if counter.is_new(self.by_function[&caller].total()) => priors::NEW_BELOW_NEW,
            Some(caller) if file_of(caller) == file_of(function) => priors::NEW_BESIDE_CALLER,
            Some(_) => priors::NEW_ELSEWHERE,
            None => 1.0,
        };
        by_edits * by_kind
    }
}
