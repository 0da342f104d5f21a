//! Gives each benchmark the shortest name that tells it from the others.
//!
//! Both sides are named together, so that a benchmark is still paired when only one side has its namesake.

use foldhash::{HashMap, HashSet};

use crate::identity::{Identity, Source, Variant};
use crate::results::{FailureKind, Results, SeriesKey};

/// How the benchmarks of one plain name differ.
#[derive(Default)]
struct Differences {
    variant_keys: HashSet<String>,
    /// How many of the last parts of their sources' paths it takes to tell those apart.
    source_depth: usize,
}

pub(crate) fn shorten_names(sides: &mut [&mut Results]) {
    let mut namesakes = HashMap::<String, Vec<(usize, &Identity)>>::default();
    for (side, results) in sides.iter().enumerate() {
        for identity in results.identities.values() {
            namesakes.entry(identity.plain_name()).or_default().push((side, identity));
        }
    }
    let differences: HashMap<_, _> =
        namesakes.into_iter().map(|(name, namesakes)| (name, Differences::among(&namesakes))).collect();
    for side in sides {
        rename(side, |identity| differences[&identity.plain_name()].shorten(identity));
    }
}

/// Undoes [`shorten_names`], so that runs can be pooled in which one name may mean different benchmarks.
pub(crate) fn restore_full_names(side: &mut Results) {
    rename(side, |identity| identity.full_name());
}

impl Differences {
    fn among(namesakes: &[(usize, &Identity)]) -> Self {
        let mut differences = Self::default();
        let mut first_values = HashMap::default();
        for (side, identity) in namesakes {
            for Variant { key, value, is_label } in &identity.variants {
                if *first_values.entry((key, is_label.then_some(side))).or_insert(value) != value {
                    differences.variant_keys.insert(key.clone());
                }
            }
        }
        for of_one_side in namesakes.chunk_by(|a, b| a.0 == b.0) {
            let sources: Vec<_> = of_one_side.iter().filter_map(|(_, it)| it.source.as_ref()).collect();
            differences.source_depth = differences.source_depth.max(depth_to_tell_apart(&sources));
        }
        differences
    }

    /// Also forgets the folders that the name does not need, since another run may have others.
    fn shorten(&self, identity: &mut Identity) -> String {
        if let Some(source) = &mut identity.source {
            source.path = source.tail(self.source_depth.max(1)).to_vec();
        }
        identity.name_with(|variant| self.variant_keys.contains(&variant.key), self.source_depth)
    }
}

fn depth_to_tell_apart(sources: &[&Source]) -> usize {
    let distinct = |depth| sources.iter().map(|source| source.tail(depth)).collect::<HashSet<_>>().len();
    let all = distinct(usize::MAX);
    (0..).find(|&depth| distinct(depth) == all).unwrap_or(0)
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
