//! Tells apart the functions of a diff that share a stable key, such as `render` in two files called `index.js`.
//!
//! A stable key leaves out the folders, since a program may be installed anywhere. So where one profile has
//! a key in several files, each is paired with the file of earlier profiles whose path ends most like its own.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::names::stable_key;
use crate::formats::frame_names::has_own_names;
use crate::model::FunctionInfo;

/// Beyond this many files with one key, only equal paths are paired, which bounds the work.
const MAX_COMPARED: usize = 100;

/// For each stable key, the latest file of each function that has it.
#[derive(Default)]
pub struct Keys(HashMap<String, Vec<Arc<str>>>);

impl Keys {
    /// The key of each of a profile's functions. It is the stable key, with a number for all files but the first.
    pub fn of_functions(&mut self, functions: &[FunctionInfo]) -> Vec<String> {
        let mut keys: Vec<_> = functions.iter().map(key_without_folders).collect();
        let present: HashSet<_> = functions.iter().map(|info| &*info.function.package).collect();
        let mut homes = HashMap::<_, BTreeSet<_>>::default();
        for (key, info) in keys.iter().zip(functions) {
            homes.entry(key.clone()).or_default().insert(home_of(info));
        }
        let mut numbers = HashMap::default();
        for (key, homes) in homes {
            let paired = pair(self.0.entry(key.clone()).or_default(), homes, &present);
            numbers.insert(key, paired);
        }
        for (key, info) in keys.iter_mut().zip(functions) {
            let number = numbers[key][home_of(info)];
            if number > 0 {
                *key += &format!("#{number}");
            }
        }
        keys
    }
}

/// A package that only tells namesakes apart is missing from a profile with one of them, so it is left out.
fn key_without_folders(info: &FunctionInfo) -> String {
    stable_key(if info.is_namesake { "" } else { &info.function.package }, &info.function.name)
}

/// A function that is alone with its name in one pprof file may have a namesake in the next, and is then
/// known by its file.
fn home_of(info: &FunctionInfo) -> &Arc<str> {
    if info.function.package.is_empty() && has_own_names(&info.file) {
        &info.file
    } else {
        &info.function.package
    }
}

/// Gives each of a profile's `homes` its position among the `known` ones, to which it is added if it is new.
fn pair<'a>(
    known: &mut Vec<Arc<str>>,
    homes: BTreeSet<&'a Arc<str>>,
    present: &HashSet<&str>,
) -> HashMap<&'a Arc<str>, usize> {
    let mut paired: HashMap<_, _> = HashMap::default();
    let mut candidates = Vec::new();
    for (position, old) in known.iter().enumerate() {
        if let Some(&same) = homes.get(old) {
            paired.insert(same, position);
        } else if position < MAX_COMPARED && (old.is_empty() || !present.contains(&**old)) {
            // A file that this profile has under its old path has not moved.
            candidates.extend(
                homes.iter().take(MAX_COMPARED).map(|&new| (Reverse(common_end(old, new)), position, new)),
            );
        }
    }
    candidates.sort_unstable();
    for (_, position, home) in candidates {
        if !paired.contains_key(home) && !paired.values().any(|taken| *taken == position) {
            paired.insert(home, position);
            known[position] = home.clone();
        }
    }
    for home in homes {
        paired.entry(home).or_insert_with(|| {
            known.push(home.clone());
            known.len() - 1
        });
    }
    paired
}

/// In how many parts two paths end alike.
fn common_end(a: &str, b: &str) -> usize {
    let separators = ['/', '\\', ':', '.'];
    a.rsplit(separators).zip(b.rsplit(separators)).take_while(|(a, b)| a == b).count()
}
