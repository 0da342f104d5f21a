//! Joins the profiles' functions to a patch: which file each is in, and whether its lines were edited.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::amount::SIDES;
use super::definitions::Source;
use super::files::FileIndex;
use super::merge::{MergedFunction, MergedTree, Place};
use super::names::{identifier, is_anonymous};
use super::patch::{FilePatch, Patch, PatchLine};

/// Where the patch does not show a function's definition, it is taken to reach this far beyond its samples.
const UNSAMPLED_LINES: u32 = 2;

/// The functions that are in a file of the patch.
pub struct Edits<'a> {
    pub merged: &'a MergedTree,
    /// By the function's index in the merged tree.
    located: BTreeMap<usize, Located<'a>>,
    /// What the profiles' paths have before the repository's.
    roots: Vec<&'a str>,
}

/// A function within the patch of its file.
pub struct Located<'a> {
    pub file: &'a FilePatch,
    /// Its lines on each side where those are known.
    pub extents: [Option<RangeInclusive<u32>>; 2],
    is_edited: bool,
}

impl<'a> Edits<'a> {
    pub fn new(patch: &'a Patch, merged: &'a MergedTree) -> Self {
        let mut edits = Self { merged, located: BTreeMap::new(), roots: Vec::new() };
        let mut by_path = BTreeMap::<&str, Vec<usize>>::new();
        for (index, function) in merged.functions.values().enumerate().filter(|(_, it)| it.shown.in_app) {
            by_path.entry(function.shown.file.as_deref().unwrap_or_default()).or_default().push(index);
        }
        let files = FileIndex::of(patch);
        let mut sourceless = Vec::new();
        for (path, functions) in by_path {
            if let Some((file, root)) = files.find(path) {
                edits.roots.extend(root);
                let sources = SIDES.map(|side| Source::of(file, side));
                functions.into_iter().for_each(|function| edits.locate(function, file, &sources));
            } else if !files.has_kind_of(path) {
                sourceless
                    .extend(functions.into_iter().filter(|index| !merged.functions[*index].has_lines()));
            }
        }
        if !sourceless.is_empty() {
            edits.locate_by_name(patch, &sourceless);
        }
        edits.roots.sort_by_key(|root| (root.len(), *root));
        edits.roots.dedup();
        edits
    }

    /// For functions of which only the binary is known. A name that several files define stays unplaced.
    fn locate_by_name(&mut self, patch: &'a Patch, functions: &[usize]) {
        let sources: Vec<_> =
            patch.files.iter().map(|file| SIDES.map(|side| Source::of(file, side))).collect();
        let mut files_by_name = HashMap::<&str, BTreeSet<usize>>::default();
        for (file, sides) in sources.iter().enumerate() {
            for name in sides.iter().flat_map(Source::names) {
                files_by_name.entry(name).or_default().insert(file);
            }
        }
        for &function in functions {
            let files = files_by_name.get(&*identifier(&self.merged.functions[function].shown.name));
            if let Some(&file) = files.filter(|files| files.len() == 1).and_then(BTreeSet::first) {
                self.locate(function, &patch.files[file], &sources[file]);
            }
        }
    }

    fn locate(&mut self, function: usize, file: &'a FilePatch, sources: &[Source; 2]) {
        let extents = SIDES.map(|side| extent(&self.merged.functions[function], side, &sources[side]));
        let located = Located { file, extents, is_edited: false };
        let is_edited = located.lines().any(PatchLine::is_edit);
        self.located.insert(function, Located { is_edited, ..located });
    }

    pub fn located(&self, function: usize) -> Option<&Located<'a>> {
        self.located.get(&function)
    }

    pub fn is_edited(&self, function: usize) -> bool {
        self.located(function).is_some_and(|located| located.is_edited)
    }

    /// Whether no function of the profiles was edited.
    pub fn spares_every_function(&self) -> bool {
        self.located.values().all(|located| !located.is_edited)
    }

    pub fn has_edited_file(&self, function: usize) -> bool {
        self.located(function).is_some_and(|located| !located.file.lines.is_empty())
    }

    /// The function's file as the repository names it, or else as the profile does.
    pub fn path_of(&self, function: usize) -> Option<&'a str> {
        if let Some(located) = self.located(function) {
            return located.file.paths.iter().rfind(|path| !path.is_empty()).map(String::as_str);
        }
        let path = self.merged.functions[function].shown.file.as_deref()?;
        Some(self.roots.iter().find_map(|root| path.strip_prefix(root)).unwrap_or(path))
    }
}

impl<'a> Located<'a> {
    /// The patch's lines within the function.
    pub fn lines(&self) -> impl Iterator<Item = &'a PatchLine> {
        let all = &self.file.lines;
        let spans = SIDES.into_iter().filter_map(|side| {
            let extent = self.extents[side].as_ref()?;
            let up_to = |number: u32| all.partition_point(|line| line.numbers[side] < number);
            Some(up_to(*extent.start())..up_to(extent.end().saturating_add(1)))
        });
        let span = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        all.get(span)
            .unwrap_or_default()
            .iter()
            .filter(|line| SIDES.iter().any(|&side| self.holds(line, side)))
    }

    /// A line that a side lacks is within the function there if it lies between two of its lines.
    fn holds(&self, line: &PatchLine, side: usize) -> bool {
        let number = line.numbers[side];
        let is_within = |extent: &RangeInclusive<u32>| {
            extent.contains(&number) && (line.is_on[side] || number > *extent.start())
        };
        self.extents[side].as_ref().is_some_and(is_within)
    }
}

impl MergedFunction {
    fn has_lines(&self) -> bool {
        self.places.iter().any(|place| place.anchor().is_some())
    }
}

impl Place {
    /// A line that is surely the function's own.
    fn anchor(&self) -> Option<u32> {
        let costliest = self.costs.iter().max_by(|a, b| a.1.total_cmp(b.1));
        self.start.or(costliest.map(|(line, _)| *line))
    }
}

fn extent(function: &MergedFunction, side: usize, source: &Source) -> Option<RangeInclusive<u32>> {
    let place = &function.places[side];
    // The anonymous functions of a file count as one, which is nowhere in particular.
    if is_anonymous(&function.shown.name) {
        let line = place.costs.iter().max_by(|a, b| a.1.total_cmp(b.1))?.0;
        return Some(*line..=*line);
    }
    let by_name = || source.function_named(&identifier(&function.shown.name), place.anchor());
    let Some(anchor) = place.anchor() else {
        return if function.has_lines() { None } else { by_name() };
    };
    place.start.and_then(|start| source.function_at(start)).or_else(by_name).or_else(|| {
        let first =
            place.start.or(place.costs.keys().next().map(|line| line.saturating_sub(UNSAMPLED_LINES)));
        let last = place.costs.keys().next_back().map_or(anchor, |line| line.saturating_add(UNSAMPLED_LINES));
        Some(first?..=last.max(anchor))
    })
}
