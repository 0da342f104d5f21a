//! Ranks the blamed functions, and decides which of them can be called a cause.

use indexmap::IndexMap;
use perftrail_stats::NOISE_FLOOR;

use super::amount::Amount;
use super::blame::{Blame, Finding};
use super::calls::Calls;
use super::edits::Edits;
use super::hunk::{Hunk, LineCost, lines_and_hunk};
use super::merge::MergedTree;
use super::scale::Scale;
use crate::tree::TreeFunction;

/// How many functions a diff lists.
const MAX_SUSPECTS: usize = 100;
/// Of those, so many places are kept for the functions that got faster by most.
const PLACES_FOR_FASTER: usize = 10;
/// If each second costs less than this share of what it did, a function that grew may only have had more calls.
const MIN_RATIO_PER_SECOND: f64 = 0.9;
/// The share of the slowdown that a function must explain to be called its cause.
const MIN_CAUSE_SHARE: f64 = 0.25;
const MIN_SECOND_CAUSE_SHARE: f64 = 0.4;
/// How likely it must be against its rivals.
const MIN_CAUSE_PROBABILITY: f64 = 0.75;
/// A rival that is at least this likely is listed next to a finding that is not sure.
const MIN_LISTED_PROBABILITY: f64 = 0.03;
/// The least share of all instructions by which a cause has grown.
const COUNTED_FLOOR: f64 = 0.005;
/// Sets the threshold of [`significant_z`], so that about 1% of comparisons have a false cause.
const FALSE_CAUSE_FACTOR: f64 = 15.0;

/// A function that may explain a diff.
///
/// Its figures cover what it answers for: its own code, the library code that it calls, and the functions
/// that it calls anew or more often. Two suspects may answer for the same time, where either could be the cause.
#[derive(Debug, Clone)]
pub struct Suspect {
    pub function: TreeFunction,
    /// The cost of what it answers for, in the baseline.
    pub baseline: f64,
    /// The cost of what it answers for, in the experiment.
    pub experiment: f64,
    /// How much that cost grew.
    pub change: f64,
    /// The standard error of `change`.
    pub error: f64,
    /// The share of the slowdown that `change` explains, at most 1; `None` if there is no slowdown.
    pub share: Option<f64>,
    /// Its total, with all that it calls, over the same in the baseline; `None` for a new function.
    pub ratio: Option<f64>,
    /// Its change is real, explains at least a quarter of the slowdown, and fits no other function as well.
    pub is_cause: bool,
    /// The baseline does not run it, and its time did not just move there from another function.
    pub is_new: bool,
    /// Whether the source's diff touches it; `None` without one.
    pub is_edited: Option<bool>,
    /// With a diff of the source: its lines that have a cost, in their order.
    pub lines: Vec<LineCost>,
    /// The edit in it that costs most. Where no function was edited, it is an edit in its file.
    pub hunk: Option<Hunk>,
}

impl Suspect {
    /// The `±` of `change`. It is two standard errors, which is about a 95% interval.
    pub fn margin(&self) -> f64 {
        2.0 * self.error
    }
}

/// What the suspects of one diff are measured against.
struct Ranker<'a> {
    merged: &'a MergedTree,
    blame: &'a Blame,
    edits: Option<&'a Edits<'a>>,
    function_totals: Vec<Amount>,
    charged: Vec<Amount>,
    slowdown: f64,
    /// The scale of the figures, where it is not the one that the blame rests on.
    per_second: Option<Scale>,
    unscaled_total: Amount,
    noise_floor: f64,
    needed_z: f64,
}

/// Gives the likeliest causes, the likeliest first.
pub fn rank(
    merged: &MergedTree,
    calls: &Calls,
    blame: &Blame,
    edits: Option<&Edits>,
    per_second: Option<Scale>,
) -> Vec<Suspect> {
    let scale = blame.scale;
    let total = scale.apply(calls.total());
    let noise_floor = if total.is_counted { COUNTED_FLOOR } else { NOISE_FLOOR } * total.baseline();
    let charged = calls.charged_by_function();
    let candidates = charged.iter().filter(|it| scale.apply(**it).experiment() >= noise_floor).count();
    let ranker = Ranker {
        merged,
        blame,
        edits,
        function_totals: calls.totals_by_function(),
        charged,
        slowdown: total.change(),
        per_second,
        unscaled_total: calls.total(),
        noise_floor: noise_floor.max(least_share_shown(merged, blame) * total.baseline()),
        needed_z: significant_z(candidates),
    };
    let mut order: Vec<_> = ranker.order().into_iter().collect();
    if let Some(scale) = per_second {
        let fall = |amount: Amount| (-scale.apply(amount).change()).max(0.0);
        order.sort_by(|(_, (a, _)), (_, (b, _))| fall(*a).total_cmp(&fall(*b)));
    }
    if order.len() > MAX_SUSPECTS {
        order.drain(MAX_SUSPECTS - PLACES_FOR_FASTER..order.len() - PLACES_FOR_FASTER);
    }
    order.into_iter().map(|(function, it)| ranker.suspect(function, it)).collect()
}

impl Ranker<'_> {
    /// Each function with what it answers for, and whether it is a cause: first the findings with their
    /// rivals, and then the rest by what is charged to them.
    fn order(&self) -> IndexMap<usize, (Amount, bool)> {
        let is_edited = |function| self.edits.is_some_and(|edits| edits.is_edited(function));
        let mut findings: Vec<_> = self.blame.findings.iter().collect();
        findings.retain(|it| !it.is_guess || is_edited(it.best.function) || self.is_sure(it));
        let weight = |finding: &Finding| {
            let change = self.trusted_change(finding.best.amount);
            let is_large = change >= MIN_CAUSE_SHARE * self.slowdown;
            (is_large && is_edited(finding.best.function), change)
        };
        findings.sort_by(|a, b| weight(b).partial_cmp(&weight(a)).unwrap_or(std::cmp::Ordering::Equal));

        let mut order = IndexMap::new();
        let mut has_cause = true;
        for finding in findings.into_iter().filter(|it| self.trusted_change(it.best.amount) > 0.0) {
            // No function is called a cause below a larger slowdown whose cause is unclear.
            has_cause &= self.is_sure(finding) && (order.is_empty() || self.is_second_cause(finding));
            order.entry(finding.best.function).or_insert((finding.best.amount, has_cause));
            for rival in
                finding.rivals.iter().filter(|it| !has_cause && it.probability >= MIN_LISTED_PROBABILITY)
            {
                order.entry(rival.function).or_insert((rival.amount, false));
            }
        }
        let mut rest: Vec<_> = self.charged.iter().copied().enumerate().collect();
        rest.retain(|(_, amount)| amount.value != [0.0; 2]);
        let weight = |&(function, amount): &(usize, Amount)| {
            let change = self.trusted_change(amount);
            let is_blamable_growth = self.merged.functions[function].is_blamable && change > 0.0;
            (is_blamable_growth, is_blamable_growth && is_edited(function), change)
        };
        rest.sort_by(|a, b| weight(b).partial_cmp(&weight(a)).unwrap_or(std::cmp::Ordering::Equal));
        for (function, amount) in rest {
            order.entry(function).or_insert((amount, false));
        }
        order
    }

    /// The change, discounted by how much of it could be error.
    fn trusted_change(&self, amount: Amount) -> f64 {
        let amount = self.blame.scale.apply(amount);
        let (change, error) = (amount.change(), self.blame.scale.standard_error(&amount));
        change.powi(3) / (change.powi(2) + error * error).max(f64::MIN_POSITIVE)
    }

    fn is_sure(&self, finding: &Finding) -> bool {
        let scale = self.blame.scale;
        let amount = scale.apply(finding.best.amount);
        let is_large = self.slowdown >= self.noise_floor
            && amount.change() >= self.noise_floor.max(MIN_CAUSE_SHARE * self.slowdown);
        let is_beyond_chance = amount.change() >= self.needed_z * scale.standard_error(&amount);
        // A measurement has shown the slowdown, so the samples only have to choose among the edits.
        let is_only_edit_that_fits = scale.is_measured
            && self.edits.is_some_and(|edits| edits.is_edited(finding.best.function))
            && finding.overall_probability >= MIN_CAUSE_PROBABILITY;
        let partner =
            finding.rivals.first().filter(|rival| self.are_one_change(finding.best.function, rival.function));
        let stands_out =
            finding.best.probability + partner.map_or(0.0, |it| it.probability) >= MIN_CAUSE_PROBABILITY;
        let fits_the_diff = self
            .edits
            .is_none_or(|edits| edits.is_edited(finding.best.function) || edits.spares_every_function());
        is_large && fits_the_diff && (is_beyond_chance && stands_out || is_only_edit_that_fits)
    }

    /// A new helper and the caller that was edited to call it are one change, so either is a right answer.
    fn are_one_change(&self, function: usize, rival: usize) -> bool {
        let is_new = |function: usize| self.function_totals[function].baseline() == 0.0;
        let file_of = |function: usize| &self.merged.functions[function].shown.file;
        match self.edits {
            Some(edits) => edits.is_edited(function) && edits.is_edited(rival),
            None => is_new(function) && file_of(function) == file_of(rival),
        }
    }

    /// Profilers move some time between neighbours, so a second cause needs more than the first.
    fn is_second_cause(&self, finding: &Finding) -> bool {
        match self.edits {
            Some(edits) => edits.is_edited(finding.best.function),
            None => {
                self.blame.scale.apply(finding.best.amount).change() >= MIN_SECOND_CAUSE_SHARE * self.slowdown
            }
        }
    }

    fn suspect(&self, function: usize, (amount, is_cause): (Amount, bool)) -> Suspect {
        let scale = self.per_second.unwrap_or(self.blame.scale);
        let (amount, total) = (scale.apply(amount), scale.apply(self.function_totals[function]));
        let whole = scale.apply(self.unscaled_total);
        let costs_more =
            amount.change() >= 2.0 * scale.standard_error(&amount) && whole.ratio() >= MIN_RATIO_PER_SECOND;
        let is_cause = is_cause && (self.per_second.is_none() || costs_more);
        let mut shown = self.merged.functions[function].shown.clone();
        let (mut lines, mut hunk) = (Vec::new(), None);
        if let Some(edits) = self.edits {
            shown.file = edits.path_of(function).map(Into::into);
            (lines, hunk) = lines_and_hunk(edits, function, scale.factors);
        }
        Suspect {
            function: shown,
            baseline: amount.baseline(),
            experiment: amount.experiment(),
            change: amount.change(),
            error: scale.standard_error(&amount),
            share: (whole.change() > 0.0).then(|| (amount.change() / whole.change()).min(1.0)),
            ratio: (total.baseline() > 0.0).then(|| total.ratio()),
            is_cause,
            is_new: total.baseline() == 0.0,
            is_edited: self.edits.map(|edits| edits.is_edited(function)),
            lines,
            hunk,
        }
    }
}

/// How many standard errors a change needs to be beyond chance. It grows with the number of functions that
/// are large enough to be a cause, since each is another chance of a false one.
fn significant_z(candidates: usize) -> f64 {
    (2.0 * (FALSE_CAUSE_FACTOR * candidates.max(2) as f64).ln()).sqrt()
}

/// Where the samples alone must show a slowdown, a small one could come from picking the part that grew most.
/// So it has to be twice the relative error of their count.
fn least_share_shown(merged: &MergedTree, blame: &Blame) -> f64 {
    let samples = merged.sides[0].samples.min(merged.sides[1].samples);
    if blame.is_scale_estimated { 2.0 / samples.sqrt() } else { 0.0 }
}
