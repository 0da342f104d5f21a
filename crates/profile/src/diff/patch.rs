//! Reads how the source changed, from a unified diff as git prints it.

use std::sync::LazyLock;

use regex::Regex;

use super::amount::{BASELINE, EXPERIMENT, SIDES};

/// A longer diff is refused.
pub const MAX_PATCH_BYTES: usize = 64 << 20;
/// The path that stands for a file which one side lacks.
const NO_FILE: &str = "/dev/null";

static HUNK_HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^@@ -([0-9]{1,9})(?:,([0-9]{1,9}))? \+([0-9]{1,9})(?:,([0-9]{1,9}))? @@")
        .expect("it is valid")
});

/// The files that differ between two commits, with their edits and the lines around those.
///
/// It is best with whole functions around each edit, as from `git diff --function-context`. A file without
/// hunks counts as unedited, and keeps another of the same name from being taken for it.
#[derive(Debug, Default)]
pub struct Patch {
    pub(super) files: Vec<FilePatch>,
}

/// One file of a [`Patch`].
#[derive(Debug, Default)]
pub(super) struct FilePatch {
    /// Its path within the repository on each side. It is empty where a side lacks the file.
    pub paths: [String; 2],
    /// The lines of all hunks, in order.
    pub lines: Vec<PatchLine>,
}

/// A line that was removed, added or kept.
#[derive(Debug)]
pub(super) struct PatchLine {
    /// Its number on each side that has it. On a side that lacks it, that of the next line there.
    pub numbers: [u32; 2],
    pub is_on: [bool; 2],
    pub text: String,
}

impl Patch {
    /// Lines that are no part of a hunk, such as git's headers, are passed over.
    pub fn parse(text: &str) -> Self {
        let mut files = Vec::<FilePatch>::new();
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if let Some(path) = line.strip_prefix("--- ") {
                files.push(FilePatch { paths: [path_in(path), String::new()], lines: Vec::new() });
            } else if let Some(file) = files.last_mut() {
                if let Some(path) = line.strip_prefix("+++ ") {
                    file.paths[EXPERIMENT] = path_in(path);
                } else if let Some(header) = HUNK_HEADER.captures(line) {
                    let number =
                        |group| header.get(group).map_or(1, |digits| digits.as_str().parse().unwrap_or(0));
                    file.read_hunk([number(1), number(3)], [number(2), number(4)], &mut lines);
                }
            }
        }
        Self { files }
    }
}

/// Drops the `a/` or `b/`, and the tab that follows a path with spaces.
fn path_in(header: &str) -> String {
    let path = header.trim_end_matches('\t').trim_matches('"');
    if path == NO_FILE {
        String::new()
    } else {
        path.split_once('/').map_or(path, |(_, rest)| rest).to_owned()
    }
}

impl FilePatch {
    fn read_hunk<'a>(
        &mut self,
        starts: [u32; 2],
        mut left: [u32; 2],
        lines: &mut impl Iterator<Item = &'a str>,
    ) {
        // A side without lines is given by the line before.
        let mut numbers = SIDES.map(|side| starts[side] + u32::from(left[side] == 0));
        while left != [0; 2]
            && let Some(line) = lines.next()
        {
            let is_on = match line.bytes().next() {
                Some(b'-') => [true, false],
                Some(b'+') => [false, true],
                Some(b'\\') => continue,
                Some(b' ') | None => [true; 2],
                Some(_) => break,
            };
            self.lines.push(PatchLine { numbers, is_on, text: line.get(1..).unwrap_or_default().to_owned() });
            for side in SIDES.into_iter().filter(|side| is_on[*side]) {
                numbers[side] = numbers[side].saturating_add(1);
                left[side] = left[side].saturating_sub(1);
            }
        }
    }

    /// The number that a line of the baseline has in the experiment. None if it was removed or rewritten.
    pub fn follow(&self, number: u32) -> Option<u32> {
        let after = self.lines.partition_point(|line| line.numbers[BASELINE] <= number);
        let Some(last) = self.lines[..after].last() else { return Some(number) };
        if last.is_on[BASELINE] && last.numbers[BASELINE] == number {
            return last.number_on(EXPERIMENT);
        }
        let [old, new] = SIDES.map(|side| i64::from(last.numbers[side]) + i64::from(last.is_on[side]));
        u32::try_from(i64::from(number) + new - old).ok()
    }
}

impl PatchLine {
    pub fn number_on(&self, side: usize) -> Option<u32> {
        self.is_on[side].then_some(self.numbers[side])
    }

    /// Whether it was added or removed, and is more than a comment or a blank.
    pub fn is_edit(&self) -> bool {
        let code = self.text.trim();
        self.is_on != [true; 2] && !code.is_empty() && !code.starts_with("//") && !code.starts_with("# ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_only_moved_are_followed() {
        let text = "diff --git a/a b.go b/a b.go\n--- a/a b.go\t\n+++ b/a b.go\t\n\
            @@ -2,0 +3,2 @@\n+one\n+two\n@@ -5,3 +7,2 @@ func f() {\n kept\n--- removed\n kept\n";
        let patch = Patch::parse(text);
        let [file] = &patch.files[..] else { panic!("{patch:?}") };
        assert_eq!(file.paths, ["a b.go", "a b.go"]);
        let followed = [1, 2, 3, 5, 6, 7, 20].map(|number| file.follow(number));
        assert_eq!(followed, [Some(1), Some(2), Some(5), Some(7), None, Some(8), Some(21)]);
    }
}
