//! Joins the profiles' functions to a patch: which file each is in, and whether its lines were edited.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::amount::SIDES;
use super::definitions::Source;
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
        let mut by_path = HashMap::<&str, Vec<usize>>::default();
        for (index, function) in merged.functions.values().enumerate().filter(|(_, it)| it.shown.in_app) {
            let has_lines = function.places.iter().any(|place| place.anchor().is_some());
            let path = function.shown.file.as_deref().filter(|_| has_lines);
            by_path.entry(path.unwrap_or_default()).or_default().push(index);
        }
        for (path, functions) in by_path {
            if path.is_empty() {
                patch.files.iter().for_each(|file| edits.locate(file, &functions));
            } else if let Some((file, root)) = file_at(patch, path) {
                edits.roots.extend(root.filter(|root| !edits.roots.contains(root)));
                edits.locate(file, &functions);
            }
        }
        edits.roots.sort_by_key(|root| (root.len(), *root));
        edits
    }

    /// A function without lines, as from a binary without debugging information, is found by its name alone.
    fn locate(&mut self, file: &'a FilePatch, functions: &[usize]) {
        let sources = SIDES.map(|side| Source::of(file, side));
        for &index in functions {
            let function = &self.merged.functions[index];
            let mut located = Located {
                file,
                extents: SIDES.map(|side| extent(function, side, &sources[side])),
                is_edited: false,
            };
            let is_edited = located.lines().any(PatchLine::is_edit);
            located.is_edited = is_edited;
            let is_found = located.extents != [None, None];
            if is_found && !self.is_edited(index) {
                self.located.insert(index, located);
            }
        }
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
        self.file.lines.iter().filter(|line| SIDES.iter().any(|&side| self.holds(line, side)))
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

impl Place {
    /// A line that is surely the function's own.
    fn anchor(&self) -> Option<u32> {
        let costliest = self.costs.iter().max_by(|a, b| a.1.total_cmp(b.1));
        self.start.or(costliest.map(|(line, _)| *line))
    }
}

/// The file whose path has the longest ending in common with a profile's, and what the latter has before that.
/// Profilers give paths from the root, or from a folder within the repository.
fn file_at<'a>(patch: &'a Patch, path: &'a str) -> Option<(&'a FilePatch, Option<&'a str>)> {
    let before = |long: &'a str, short: &str| {
        long.strip_suffix(short)
            .filter(|front| !short.is_empty() && (front.is_empty() || front.ends_with('/')))
    };
    let known_paths = patch.files.iter().flat_map(|file| file.paths.iter().map(move |known| (file, known)));
    let matches = known_paths.filter_map(|(file, known)| match before(path, known) {
        Some(root) => Some((known.len(), file, Some(root))),
        None => before(known, path).map(|_| (path.len(), file, None)),
    });
    let (_, file, root) =
        matches.max_by_key(|(common, file, root)| (*common, root.is_some(), !file.lines.is_empty()))?;
    Some((file, root.filter(|root| !root.is_empty())))
}

fn extent(function: &MergedFunction, side: usize, source: &Source) -> Option<RangeInclusive<u32>> {
    let place = &function.places[side];
    // The anonymous functions of a file count as one, which is nowhere in particular.
    if is_anonymous(&function.shown.name) {
        let line = place.costs.iter().max_by(|a, b| a.1.total_cmp(b.1))?.0;
        return Some(*line..=*line);
    }
    let has_lines = function.places.iter().any(|place| place.anchor().is_some());
    let by_name = || source.function_named(&identifier(&function.shown.name), place.anchor());
    let Some(anchor) = place.anchor() else {
        return if has_lines { None } else { by_name() };
    };
    place.start.and_then(|start| source.function_at(start)).or_else(by_name).or_else(|| {
        let first =
            place.start.or(place.costs.keys().next().map(|line| line.saturating_sub(UNSAMPLED_LINES)));
        let last = place.costs.keys().next_back().map_or(anchor, |line| line.saturating_add(UNSAMPLED_LINES));
        Some(first?..=last.max(anchor))
    })
}
