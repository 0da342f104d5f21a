//! Tells what a pprof file's sample types mean. The format does not say, but Go's profiles have habits.

use super::pprof_messages as proto;
use super::pprof_tables::Strings;
use crate::sample_type::{Declared, Meaning, SampleType, Unit};

/// Go charges the wait for a mutex to the code that releases it, so only that profile has these functions.
const UNLOCKS: [&str; 5] = [
    "sync.(*Mutex).Unlock",
    "sync.(*RWMutex).Unlock",
    "sync.(*RWMutex).RUnlock",
    "runtime.unlock",
    "runtime._LostContendedRuntimeLock",
];
/// Unless the profile has a duration, Go counts these from the start of the process.
const GO_TOTALS: [&str; 4] = ["alloc_objects", "alloc_space", "contentions", "delay"];

/// What a file's tables give away.
pub struct Habits<'a> {
    declared: &'a Declared,
    is_go: bool,
    has_unlock: bool,
    has_duration: bool,
    has_one_type: bool,
}

impl<'a> Habits<'a> {
    pub fn of(tables: &proto::Profile, strings: &Strings, declared: &'a Declared) -> Self {
        let functions = || tables.function.iter();
        // A process that has not waited yet has no function to be known by.
        let is_empty_of_known_kind = tables.function.is_empty() && declared.kind.is_some();
        Self {
            declared,
            is_go: is_empty_of_known_kind || functions().any(|it| strings.get(it.filename).ends_with(".go")),
            has_unlock: functions().any(|function| UNLOCKS.contains(&strings.get(function.name))),
            has_duration: tables.duration_nanos > 0,
            has_one_type: tables.sample_type.len() == 1,
        }
    }

    pub fn interpret(&self, stated: SampleType) -> SampleType {
        let guessed = if self.is_go { self.as_go_means_it(&stated) } else { stated.clone() };
        self.declared.apply(&stated.name, guessed)
    }

    fn as_go_means_it(&self, stated: &SampleType) -> SampleType {
        let Declared { kind, is_delta, is_averaged, types } = self.declared;
        let is_declared = *is_delta || *is_averaged || !types.is_empty() || kind.as_deref() == Some("memory");
        let name = match stated.name.as_str() {
            "contentions" | "delay" if self.has_unlock => format!("mutex_{}", stated.name),
            "contentions" | "delay" => format!("block_{}", stated.name),
            // With `?seconds=`, Go sends the difference of two snapshots.
            name if stated.is_snapshot() && self.has_duration && !is_declared => format!("{name}_change"),
            name => name.to_owned(),
        };
        let mut guessed = SampleType::new(&name, stated.unit);
        let is_own_count = self.has_one_type && stated.unit == Unit::Samples && stated.name != "samples";
        if !self.has_duration && GO_TOTALS.contains(&stated.name.as_str()) {
            guessed.meaning = Meaning::Total;
        } else if !self.has_duration && is_own_count {
            // A program's own profile, from `pprof.NewProfile`, lists what it holds.
            guessed.meaning = Meaning::Snapshot;
        }
        guessed
    }
}
