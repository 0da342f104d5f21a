//! What a profile's values measure, and how those of several profiles combine.

use std::collections::BTreeMap;

use strum::{EnumString, IntoStaticStr};

/// Other profilers' names for a sample type, each with the name that it has here.
const SYNONYMS: [(&str, &str); 5] = [
    ("mutex_duration", "mutex_delay"),
    ("mutex_count", "mutex_contentions"),
    ("block_duration", "block_delay"),
    ("block_count", "block_contentions"),
    ("goroutines", "goroutine"),
];
/// How the names of snapshots begin.
const SNAPSHOTS: [&str; 5] = ["inuse_", "goroutine", "threadcreate", "live_", "heap-live-"];

/// What a sample's value measures, such as `cpu` in nanoseconds. Values of different types never add up.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SampleType {
    pub name: String,
    pub unit: Unit,
    pub meaning: Meaning,
}

/// The unit of a sample type. Other units, such as milliseconds, are converted when a profile is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Unit {
    Ns,
    Bytes,
    Objects,
    Samples,
}

/// How the values of several profiles combine.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Meaning {
    /// What was spent while the profile ran, such as CPU time. Flows add up.
    #[default]
    Flow,
    /// What was held at one moment, such as the live heap. Snapshots are averaged.
    Snapshot,
    /// What was spent since the process began. The difference of two totals is a flow.
    Total,
}

/// What a sender says about its sample types. It overrides what the profile itself suggests.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Declared {
    /// The kind of profile, such as `mutex`.
    pub kind: Option<String>,
    /// The sender has turned its totals into differences.
    pub is_delta: bool,
    /// What it sends are snapshots.
    pub is_averaged: bool,
    /// By the name that a sample type has in the profile.
    pub types: BTreeMap<String, DeclaredType>,
}

/// What a sender says about one sample type.
#[derive(Debug, Clone, PartialEq)]
pub struct DeclaredType {
    pub display_name: Option<String>,
    pub meaning: Meaning,
}

impl SampleType {
    /// Its meaning is the one that its name suggests.
    pub fn new(name: &str, unit: Unit) -> Self {
        let is_snapshot = SNAPSHOTS.iter().any(|start| name.starts_with(start)) && !name.ends_with("_change");
        Self {
            name: name.to_owned(),
            unit,
            meaning: if is_snapshot { Meaning::Snapshot } else { Meaning::Flow },
        }
    }

    /// Elapsed time, whether or not the thread was running.
    pub fn wall() -> Self {
        Self::new("wall", Unit::Ns)
    }

    pub(crate) fn cpu() -> Self {
        Self::new("cpu", Unit::Ns)
    }

    /// A plain count of samples, for formats that do not say what they measure.
    pub(crate) fn samples() -> Self {
        Self::new("samples", Unit::Samples)
    }

    /// Whether both measure the same thing, however it was sent.
    pub fn is_like(&self, other: &Self) -> bool {
        self.name == other.name && self.unit == other.unit
    }

    pub fn is_snapshot(&self) -> bool {
        self.meaning == Meaning::Snapshot
    }

    /// Whether it measures the waits for locks and channels.
    pub fn is_contention(&self) -> bool {
        self.name.ends_with("delay") || self.name.ends_with("contentions")
    }

    /// Whether it says where a program's time goes. Only there is waiting something to leave out.
    pub fn is_run_time(&self) -> bool {
        let is_other = self.is_snapshot() || self.is_contention() || self.name.starts_with("off");
        matches!(self.unit, Unit::Ns | Unit::Samples) && !is_other
    }

    /// The positions of the types that a person could mean by `name`. A lock's `delay` may be that of
    /// mutexes or of blocking, but a type that has the very name is the only one meant.
    pub fn find_named(types: &[Self], name: &str) -> Vec<usize> {
        let positions = |is_meant: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..types.len()).filter(|index| is_meant(&types[*index].name)).collect()
        };
        let exact = positions(&|known| known == name);
        if !exact.is_empty() {
            return exact;
        }
        positions(&|known| {
            let without_kind = known.strip_prefix("mutex_").or(known.strip_prefix("block_"));
            known == usual_name(name) || without_kind.or(known.strip_suffix("_change")) == Some(name)
        })
    }

    /// What to tell a person whose `name` is that of none of `types`.
    pub(crate) fn none_named(types: &[Self], name: &str) -> String {
        let names: Vec<_> = types.iter().map(|known| known.name.as_str()).collect();
        format!("there is no sample type `{name}`; give one of: {}", names.join(", "))
    }
}

impl Unit {
    /// The reverse of [`Self::as_str`]. An unknown name counts as samples.
    pub fn named(name: &str) -> Self {
        name.parse().unwrap_or(Self::Samples)
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl Declared {
    /// `stated` is the type's name in the profile, and `guessed` is what the profile alone makes of it.
    pub(crate) fn apply(&self, stated: &str, guessed: SampleType) -> SampleType {
        let declared = self.types.get(stated);
        let display_name = declared.and_then(|declared| declared.display_name.as_deref());
        let name = match (display_name, self.kind.as_deref(), stated) {
            (Some(name), ..) => usual_name(name).to_owned(),
            (_, Some(kind @ ("mutex" | "block")), "delay" | "contentions") => format!("{kind}_{stated}"),
            _ => usual_name(&guessed.name).to_owned(),
        };
        let can_be_averaged = guessed.unit != Unit::Ns && !stated.starts_with("alloc_");
        let meaning = match declared {
            Some(declared) => declared.meaning,
            None if self.is_averaged && can_be_averaged => Meaning::Snapshot,
            None if self.is_delta && guessed.meaning == Meaning::Total => Meaning::Flow,
            None => guessed.meaning,
        };
        // A live heap is no flow, even if its sender leaves out how to combine it.
        let by_name = SampleType::new(&name, guessed.unit);
        if by_name.is_snapshot() { by_name } else { SampleType { meaning, ..by_name } }
    }
}

fn usual_name(name: &str) -> &str {
    SYNONYMS.iter().find(|(other, _)| *other == name).map_or(name, |(_, usual)| usual)
}
