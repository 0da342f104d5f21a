//! Finds the file of a patch that a profile's path means.

use foldhash::{HashMap, HashSet};

use super::patch::{FilePatch, Patch};

/// A patch's files by the last part of their paths.
pub struct FileIndex<'a> {
    by_name: HashMap<&'a str, Vec<(&'a str, &'a FilePatch)>>,
    extensions: HashSet<&'a str>,
}

impl<'a> FileIndex<'a> {
    pub fn of(patch: &'a Patch) -> Self {
        let mut index = Self { by_name: HashMap::default(), extensions: HashSet::default() };
        for file in &patch.files {
            for path in file.paths.iter().filter(|path| !path.is_empty()) {
                index.by_name.entry(file_name(path)).or_default().push((path, file));
                index.extensions.extend(extension(path));
            }
        }
        index
    }

    /// The file whose path has the longest ending in common with `path`, and any folder that `path` has before
    /// that. Profilers give paths from the root, or from a folder within the repository.
    pub fn find(&self, path: &'a str) -> Option<(&'a FilePatch, Option<&'a str>)> {
        let folder_before = |long: &'a str, short: &str| {
            long.strip_suffix(short).filter(|front| front.is_empty() || front.ends_with('/'))
        };
        let matches = self.by_name.get(file_name(path))?.iter().filter_map(|&(known, file)| {
            match folder_before(path, known) {
                Some(root) => Some((known.len(), file, Some(root))),
                None => folder_before(known, path).map(|_| (path.len(), file, None)),
            }
        });
        let (_, file, root) =
            matches.max_by_key(|(common, file, root)| (*common, root.is_some(), !file.lines.is_empty()))?;
        Some((file, root.filter(|root| !root.is_empty())))
    }

    /// Whether `path` is a file of the same language as one of the patch's, and so no binary.
    pub fn has_kind_of(&self, path: &str) -> bool {
        extension(path).is_some_and(|extension| self.extensions.contains(extension))
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn extension(path: &str) -> Option<&str> {
    Some(file_name(path).rsplit_once('.')?.1)
}
