//! Gives each benchmark the shortest name that tells it from the others.
//!
//! Both sides are named together, so that a benchmark is still paired when only one side has its namesake.

use foldhash::{HashMap, HashSet};

use crate::identity::{Identity, Variant, tail};
use crate::results::{Results, SeriesKey};
use crate::trouble::FailureKind;

/// A plain name, and the keys of its variants. Those keep apart JMH's modes, whose units differ anyway.
type Family = (String, Vec<String>);

/// How the benchmarks of one family differ.
#[derive(Default)]
struct Differences {
    variant_keys: HashSet<String>,
    /// For each side, the paths of their sources.
    paths: [HashSet<Vec<String>>; 2],
    /// How many of the last parts of those paths it takes to tell them apart.
    source_depth: usize,
}

/// Takes one side or two.
pub(crate) fn shorten_names(sides: &mut [&mut Results]) {
    let families = differences_by_family(sides.iter().map(|side| &**side));
    for (number, side) in sides.iter_mut().enumerate() {
        rename(side, |identity| families[&family_of(identity)].shorten(number, identity));
    }
}

/// Undoes [`shorten_names`], so that runs can be pooled in which one name may mean different benchmarks.
pub(crate) fn restore_full_names(side: &mut Results) {
    rename(side, |identity| identity.full_name());
}

/// For each benchmark of `later` that `earlier` has under another name, that name. The two were named apart.
pub(crate) fn earlier_names(earlier: &Results, later: &Results) -> HashMap<String, String> {
    let families = differences_by_family([earlier, later].into_iter());
    let joint_name =
        |side, identity: &Identity| families[&family_of(identity)].shorten(side, &mut identity.clone());
    let by_joint_name: HashMap<_, _> =
        earlier.identities.iter().map(|(name, identity)| (joint_name(0, identity), name)).collect();
    let mut names = HashMap::default();
    for (name, identity) in &later.identities {
        if let Some(&earlier_name) =
            by_joint_name.get(&joint_name(1, identity)).filter(|other| **other != name)
        {
            names.insert(name.clone(), earlier_name.clone());
        }
    }
    names
}

fn family_of(identity: &Identity) -> Family {
    (identity.plain_name(), identity.variants.iter().map(|variant| variant.key.clone()).collect())
}

fn differences_by_family<'a>(sides: impl Iterator<Item = &'a Results>) -> HashMap<Family, Differences> {
    let mut families = HashMap::<Family, Vec<(usize, &Identity)>>::default();
    for (side, results) in sides.enumerate() {
        for identity in results.identities.values() {
            families.entry(family_of(identity)).or_default().push((side, identity));
        }
    }
    families.into_iter().map(|(family, members)| (family, Differences::among(&members))).collect()
}

impl Differences {
    /// Each member comes with the number of its side.
    fn among(members: &[(usize, &Identity)]) -> Self {
        let mut differences = Self::default();
        if members.len() == 1 {
            return differences;
        }
        let mut first_values = HashMap::default();
        for (side, identity) in members {
            for Variant { key, value, is_label } in &identity.variants {
                if *first_values.entry((key, is_label.then_some(side))).or_insert(value) != value {
                    differences.variant_keys.insert(key.clone());
                }
            }
            differences.paths[*side].extend(identity.source.iter().map(|source| source.path.clone()));
        }
        differences.source_depth = differences.depth_to_tell_apart();
        if differences.source_depth == 0 {
            differences.paths = Default::default();
        }
        differences
    }

    /// A path that ends in another of its side is the same file, reached from elsewhere.
    fn shortest<'a>(&self, side: usize, path: &'a [String]) -> &'a [String] {
        (1..path.len())
            .map(|depth| tail(path, depth))
            .find(|end| self.paths[side].contains(*end))
            .unwrap_or(path)
    }

    fn depth_to_tell_apart(&self) -> usize {
        let tails = |side: usize, depth| -> HashSet<_> {
            self.paths[side].iter().map(|path| tail(self.shortest(side, path), depth)).collect()
        };
        let suffices =
            |depth: &usize| (0..2).all(|side| tails(side, *depth).len() == tails(side, usize::MAX).len());
        let depth = (0..).find(suffices).unwrap_or(0);
        // Folders that no two sides share are those of reruns.
        let has_both_sides = self.paths.iter().all(|paths| !paths.is_empty());
        if depth > 1 && has_both_sides && tails(0, depth).is_disjoint(&tails(1, depth)) {
            return usize::from((0..2).any(|side| tails(side, 1).len() > 1));
        }
        depth
    }

    /// Also forgets the folders that the name does not need, since another run may have others.
    fn shorten(&self, side: usize, identity: &mut Identity) -> String {
        if let Some(source) = &mut identity.source {
            source.path = tail(self.shortest(side, &source.path), self.source_depth.max(1)).to_vec();
        }
        identity.name_with(|variant| self.variant_keys.contains(&variant.key), self.source_depth)
    }
}

/// Benchmarks that get the same name become one.
fn rename(side: &mut Results, new_name_of: impl Fn(&mut Identity) -> String) {
    let mut new_names = HashMap::default();
    for (name, mut identity) in std::mem::take(&mut side.identities) {
        let new_name = new_name_of(&mut identity);
        side.identities.insert(new_name.clone(), identity);
        if new_name != name {
            new_names.insert(name, new_name);
        }
    }
    if new_names.is_empty() {
        return;
    }
    side.move_series(|key| {
        let name = new_names.get(&*key.name)?.as_str().into();
        Some((SeriesKey { name, ..key.clone() }, 1.0))
    });
    let exits =
        side.exits.drain().map(|(name, ending)| (new_names.get(&name).cloned().unwrap_or(name), ending));
    side.exits = exits.collect();
    for failure in &mut side.failures {
        if let FailureKind::Benchmark(name) = &mut failure.kind
            && let Some(new_name) = new_names.get(name)
        {
            name.clone_from(new_name);
        }
    }
}
