//! The cost of single lines of the source, in a profile that has kept them.

use std::sync::Arc;

use foldhash::HashMap;

use crate::function::Function;
use crate::model::{Profile, Sample, Selection, StackId};
use crate::walk::{Visitor, walk};

/// One line of a function, with its cost.
#[derive(Debug, Clone)]
pub struct LineUsage {
    pub package: Arc<str>,
    pub name: Arc<str>,
    pub file: Arc<str>,
    pub line: u32,
    /// The value of the samples that end on this line.
    pub own: i64,
    /// The value of the samples that have this line anywhere on their stack.
    pub total: i64,
}

/// Adds up the lines of any number of profiles.
#[derive(Default)]
pub(crate) struct LineRanking(HashMap<(Function, Arc<str>, u32), LineUsage>);

/// A function's index in some table, and a line.
type LineKey = (usize, u32);
/// A line, with its file if that is not its function's.
type PlacedLine<'a> = (LineKey, Option<&'a Arc<str>>);

impl LineRanking {
    pub fn add(&mut self, profile: &Profile, selection: &Selection) {
        if !profile.has_lines() {
            return;
        }
        let mut sums = LineSums { profile, elapsed: 0, open: Vec::new(), lines: HashMap::default() };
        walk(profile, profile.selected_samples(selection), &mut sums);
        for (((function, line), inlined_file), sum) in sums.lines {
            let info = &profile.functions[function];
            let Function { package, name } = info.function.clone();
            let file = inlined_file.unwrap_or(&info.file);
            let unused = LineUsage { package, name, file: file.clone(), line, own: 0, total: 0 };
            // A function's own file may be named differently in another profile.
            let key = (info.function.clone(), inlined_file.cloned().unwrap_or_default(), line);
            let usage = self.0.entry(key).or_insert(unused);
            usage.own = usage.own.saturating_add(sum.own);
            usage.total = usage.total.saturating_add(sum.total);
        }
    }

    /// Ranks the lines as functions are ranked.
    pub fn finish(self) -> Vec<LineUsage> {
        let mut lines: Vec<_> = self.0.into_iter().collect();
        let weight = |usage: &LineUsage| (usage.own.abs(), usage.total.abs());
        lines.sort_unstable_by(|(a, a_usage), (b, b_usage)| {
            weight(b_usage).cmp(&weight(a_usage)).then(a.cmp(b))
        });
        lines.into_iter().map(|(_, usage)| usage).collect()
    }
}

struct LineSums<'a> {
    profile: &'a Profile,
    /// The value of all samples so far.
    elapsed: i64,
    /// The line of each frame that has been entered.
    open: Vec<Option<PlacedLine<'a>>>,
    lines: HashMap<PlacedLine<'a>, LineSum>,
}

#[derive(Default)]
struct LineSum {
    own: i64,
    total: i64,
    /// How often the line is on the stack. Only the outermost time counts.
    depth: u32,
}

impl Visitor for LineSums<'_> {
    fn enter(&mut self, stack: StackId) {
        let frame = self.profile.leaf(stack);
        let inlined_file = self.profile.inlined_files.get(&self.profile.stack(stack).frame);
        let key = frame.line.map(|line| ((frame.function as usize, line.get()), inlined_file));
        self.open.push(key);
        if let Some(key) = key {
            let sum = self.lines.entry(key).or_default();
            sum.total -= if sum.depth == 0 { self.elapsed } else { 0 };
            sum.depth += 1;
        }
    }

    fn sample(&mut self, sample: Sample) {
        self.elapsed += sample.value;
        if let Some(Some(key)) = self.open.last() {
            self.lines.entry(*key).or_default().own += sample.value;
        }
    }

    fn leave(&mut self) {
        if let Some(key) = self.open.pop().flatten() {
            let sum = self.lines.entry(key).or_default();
            sum.depth -= 1;
            sum.total += if sum.depth == 0 { self.elapsed } else { 0 };
        }
    }
}

/// The cost of each line with all that it calls. In a recursion only a function's innermost frame counts, so
/// that its lines add up to its total. `indexes` gives each of the profile's functions its index in the keys.
pub(crate) fn innermost_lines(
    profile: &Profile,
    samples: impl Iterator<Item = Sample>,
    indexes: &[usize],
) -> HashMap<LineKey, i64> {
    let (by_function, costs) = Default::default();
    let mut lines = InnermostLines { profile, indexes, elapsed: 0, open: Vec::new(), by_function, costs };
    walk(profile, samples, &mut lines);
    lines.costs
}

struct InnermostLines<'a> {
    profile: &'a Profile,
    indexes: &'a [usize],
    elapsed: i64,
    /// The function of each frame that has been entered.
    open: Vec<usize>,
    by_function: HashMap<usize, OpenFrames>,
    costs: HashMap<LineKey, i64>,
}

/// One function's frames on the stack.
#[derive(Default)]
struct OpenFrames {
    lines: Vec<Option<u32>>,
    /// When the last of them became the innermost.
    since: i64,
}

impl InnermostLines<'_> {
    /// Charges the function's innermost line with what has elapsed, and returns its lines.
    fn settle(&mut self, function: usize) -> &mut Vec<Option<u32>> {
        let frames = self.by_function.entry(function).or_default();
        if let Some(&Some(line)) = frames.lines.last() {
            *self.costs.entry((function, line)).or_default() += self.elapsed - frames.since;
        }
        frames.since = self.elapsed;
        &mut frames.lines
    }
}

impl Visitor for InnermostLines<'_> {
    fn enter(&mut self, stack: StackId) {
        let frame = self.profile.leaf(stack);
        let function = self.indexes[frame.function as usize];
        self.open.push(function);
        let is_in_own_file = !self.profile.inlined_files.contains_key(&self.profile.stack(stack).frame);
        self.settle(function).push(frame.line.filter(|_| is_in_own_file).map(u32::from));
    }

    fn sample(&mut self, sample: Sample) {
        self.elapsed += sample.value;
    }

    fn leave(&mut self) {
        if let Some(function) = self.open.pop() {
            self.settle(function).pop();
        }
    }
}
