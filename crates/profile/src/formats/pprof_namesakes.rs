//! Keeps apart the functions of a pprof file that have one name, but are in different files or binaries.
//!
//! pprof has no packages, and outside Go a name does not hold one. So only such functions get a package.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::frame_names::{base_name, has_own_names};
use super::pprof_messages as proto;
use super::pprof_tables::Strings;
use crate::limits::truncate_name;

/// The files and the binaries that have each name.
#[derive(Default)]
pub struct Namesakes<'a>(HashMap<&'a str, Homes<'a>>);

#[derive(Default)]
struct Homes<'a> {
    files: BTreeSet<&'a str>,
    binaries: BTreeSet<&'a str>,
}

impl<'a> Namesakes<'a> {
    pub fn find(
        tables: &proto::Profile,
        strings: &'a Strings,
        functions: &HashMap<u64, &proto::Function>,
        mappings: &HashMap<u64, &proto::Mapping>,
    ) -> Self {
        let uses = tables
            .location
            .iter()
            .flat_map(|at| at.line.iter().map(|line| (line.function_id, at.mapping_id)));
        let mut namesakes = Self::default();
        for (function_id, mapping_id) in uses.collect::<HashSet<_>>() {
            let Some(function) = functions.get(&function_id) else { continue };
            let file = truncate_name(strings.get(function.filename));
            if file.ends_with(".go") {
                continue;
            }
            let homes = namesakes.0.entry(truncate_name(function.name_in(strings))).or_default();
            homes.files.extend(has_own_names(file).then_some(file));
            let binary = mappings.get(&mapping_id).map_or("", |mapping| strings.get(mapping.filename));
            homes.binaries.extend(Some(base_name(truncate_name(binary))).filter(|name| !name.is_empty()));
        }
        namesakes
    }

    /// What tells a function from the others of its name. None if there are none.
    pub fn home<'b>(&self, name: &str, file: &'b str, binary: &'b str) -> Option<&'b str> {
        let homes = self.0.get(truncate_name(name))?;
        if homes.files.len() > 1 && has_own_names(file) {
            return Some(file);
        }
        (homes.binaries.len() > 1).then(|| base_name(binary))
    }
}
