//! The cost of a function's lines on both sides, and the edit among them that costs most.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use perftrail_text::excerpt;

use super::amount::{BASELINE, EXPERIMENT, SIDES};
use super::edits::{Edits, Located};
use super::names::is_anonymous;
use super::patch::PatchLine;

/// A hunk shows this many lines around each edit.
const CONTEXT_LINES: usize = 3;
const MAX_HUNK_LINES: usize = 40;
const MAX_LINE_CHARS: usize = 160;
/// A line that was not edited is shown too if it has this share of what the function's lines gained.
const MIN_SHOWN_SHARE: f64 = 0.3;

/// What one line of the source costs on each side, with all that it calls.
#[derive(Debug, Clone)]
pub struct LineCost {
    pub file: Arc<str>,
    /// Its number in the experiment; `None` if it was removed or rewritten.
    pub line: Option<u32>,
    /// Its number in the baseline; `None` if it is new, or had no cost there.
    pub old_line: Option<u32>,
    pub baseline: f64,
    pub experiment: f64,
}

/// An edit with the lines around it. Their numbers jump where lines between are left out.
#[derive(Debug, Clone)]
pub struct Hunk {
    pub file: Arc<str>,
    pub lines: Vec<HunkLine>,
}

/// A line of a [`Hunk`]. One without `old_line` was added, and one without `line` removed.
#[derive(Debug, Clone)]
pub struct HunkLine {
    pub line: Option<u32>,
    pub old_line: Option<u32>,
    pub text: String,
    pub baseline: f64,
    pub experiment: f64,
}

/// Each side's cost by line number.
type Costs = [BTreeMap<u32, f64>; 2];

/// `factors` bring each side's costs to the common scale.
pub fn lines_and_hunk(edits: &Edits, function: usize, factors: [f64; 2]) -> (Vec<LineCost>, Option<Hunk>) {
    let Some(file) = edits.path_of(function).map(Arc::from) else { return (Vec::new(), None) };
    let located = edits.located(function);
    let costs = SIDES.map(|side| {
        let costs = costs_on(side, edits, function, located);
        costs.into_iter().map(|(line, cost)| (line, cost * factors[side])).collect()
    });
    let patch_lines = match located {
        Some(located) if edits.is_edited(function) => located.lines().collect(),
        // What slowed it may be a constant or a table beside it.
        Some(located) if edits.spares_every_function() => located.file.lines.iter().collect(),
        _ => Vec::new(),
    };
    let hunk = Some(costliest_hunk(&patch_lines, &costs)).filter(|lines| !lines.is_empty());
    (followed_lines(&file, located, &costs), hunk.map(|lines| Hunk { file, lines }))
}

/// The function's own lines, and those of the closures within it.
fn costs_on(side: usize, edits: &Edits, function: usize, located: Option<&Located>) -> BTreeMap<u32, f64> {
    let own = &edits.merged.functions[function];
    let mut costs = own.places[side].costs.clone();
    if let Some(extent) = located.and_then(|located| located.extents[side].clone())
        && edits.is_edited(function)
        && !is_anonymous(&own.shown.name)
    {
        // V8 gives a function the lines of others that were inlined into it.
        costs.retain(|line, _| extent.contains(line));
        let in_file = edits.merged.functions.values().filter(|other| other.shown.file == own.shown.file);
        for closure in in_file.filter(|other| is_anonymous(&other.shown.name)) {
            for (&line, &cost) in closure.places[side].costs.range(extent.clone()) {
                costs.entry(line).and_modify(|known| *known = known.max(cost)).or_insert(cost);
            }
        }
    }
    costs.retain(|_, cost| *cost != 0.0);
    costs
}

/// The lines that the experiment has, and then those that were removed.
fn followed_lines(file: &Arc<str>, located: Option<&Located>, [old, new]: &Costs) -> Vec<LineCost> {
    let unused = |line| LineCost { file: file.clone(), line, old_line: None, baseline: 0.0, experiment: 0.0 };
    let mut kept: BTreeMap<_, _> = new
        .iter()
        .map(|(&line, &experiment)| (line, LineCost { experiment, ..unused(Some(line)) }))
        .collect();
    let mut removed = Vec::new();
    for (&old_line, &baseline) in old {
        match located.map_or(Some(old_line), |located| located.file.follow(old_line)) {
            Some(line) => {
                let cost = kept.entry(line).or_insert(unused(Some(line)));
                (cost.old_line, cost.baseline) = (Some(old_line), baseline);
            }
            None => removed.push(LineCost { old_line: Some(old_line), baseline, ..unused(None) }),
        }
    }
    kept.into_values().chain(removed).collect()
}

fn costliest_hunk(patch_lines: &[&PatchLine], costs: &Costs) -> Vec<HunkLine> {
    let cost = |line: &PatchLine, side: usize| {
        line.number_on(side).and_then(|number| costs[side].get(&number)).copied().unwrap_or(0.0)
    };
    let gain = |index: usize| cost(patch_lines[index], EXPERIMENT) - cost(patch_lines[index], BASELINE);
    let with_context = |first: usize, last: usize, context: usize| {
        first.saturating_sub(context)..(last + context + 1).min(patch_lines.len())
    };

    let edited: Vec<_> = (0..patch_lines.len()).filter(|index| patch_lines[*index].is_edit()).collect();
    let groups = edited.chunk_by(|a, b| b - a <= 2 * CONTEXT_LINES);
    let hunks = groups.rev().map(|group| with_context(group[0], group[group.len() - 1], CONTEXT_LINES));
    let gain_of = |indexes: &Range<usize>| indexes.clone().map(gain).sum::<f64>();
    let Some(hunk) = hunks.max_by(|a, b| gain_of(a).total_cmp(&gain_of(b))) else { return Vec::new() };

    // Of a long hunk, the lines nearest to the costliest one are shown.
    let center = hunk.clone().rev().max_by(|a, b| gain(*a).total_cmp(&gain(*b))).unwrap_or(0);
    let mut shown: Vec<_> = hunk.collect();
    shown.sort_by_key(|index| index.abs_diff(center));
    shown.truncate(MAX_HUNK_LINES);
    let whole_gain: f64 = (0..patch_lines.len()).map(|index| gain(index).max(0.0)).sum();
    for index in (0..patch_lines.len()).filter(|index| gain(*index) > MIN_SHOWN_SHARE * whole_gain) {
        shown.extend(with_context(index, index, 1));
    }
    shown.sort_unstable();
    shown.dedup();

    let hunk_line = |index: usize| {
        let line = patch_lines[index];
        HunkLine {
            line: line.number_on(EXPERIMENT),
            old_line: line.number_on(BASELINE),
            text: excerpt(&line.text.replace('\t', "    "), MAX_LINE_CHARS),
            baseline: cost(line, BASELINE),
            experiment: cost(line, EXPERIMENT),
        }
    };
    shown.into_iter().map(hunk_line).collect()
}
