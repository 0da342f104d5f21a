//! Turns two readings of a process's totals into what was spent between them.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::model::Profile;
use crate::sample_type::Meaning;

/// A process's totals never fall. Rounding may lower a few, but a restart lowers more than this share.
const MAX_FALLEN_SHARE: f64 = 0.01;

/// What a process had spent at one moment, by the hash of a sample type, labels and a stack.
#[derive(Default, Clone)]
pub struct Totals(HashMap<u64, i64>);

impl Totals {
    /// Whether these can be the totals of the process that had `earlier` before.
    pub fn continues(&self, earlier: &Self) -> bool {
        let fall = |(key, before): (&u64, &i64)| (before - self.0.get(key).unwrap_or(&0)).max(0) as f64;
        earlier.0.iter().map(fall).sum::<f64>() <= MAX_FALLEN_SHARE * earlier.size()
    }

    /// It only serves to tell which of two readings is further on, so it adds up all sample types.
    pub fn size(&self) -> f64 {
        self.0.values().map(|value| *value as f64).sum()
    }
}

impl Profile {
    pub fn has_totals(&self) -> bool {
        self.sample_types.iter().any(|sample_type| sample_type.meaning == Meaning::Total)
    }

    pub fn totals(&self) -> Totals {
        let stacks = self.stack_hashes();
        let mut totals = Totals::default();
        for (position, track) in self.tracks_of_totals() {
            for sample in &self.tracks[position].samples {
                *totals.0.entry(hash((track, stacks[sample.stack.0 as usize]))).or_default() += sample.value;
            }
        }
        totals
    }

    /// Makes flows of its totals, by taking away those of the same process from `duration` nanoseconds earlier.
    pub fn subtract(&mut self, Totals(mut earlier): Totals, duration: i64) {
        let stacks = self.stack_hashes();
        for (position, track) in self.tracks_of_totals() {
            for sample in &mut self.tracks[position].samples {
                if let Some(left) = earlier.get_mut(&hash((track, stacks[sample.stack.0 as usize]))) {
                    let taken = sample.value.min(*left).max(0);
                    sample.value -= taken;
                    *left -= taken;
                }
            }
        }
        for sample_type in self.sample_types.iter_mut().filter(|known| known.meaning == Meaning::Total) {
            sample_type.meaning = Meaning::Flow;
        }
        self.duration = duration;
    }

    /// The position of each, with the hash of its sample type and labels.
    fn tracks_of_totals(&self) -> Vec<(usize, u64)> {
        let mut found = Vec::new();
        for (position, track) in self.tracks.iter().enumerate() {
            let sample_type = &self.sample_types[track.sample_type];
            if sample_type.meaning == Meaning::Total {
                found.push((position, hash((&sample_type.name, &track.labels))));
            }
        }
        found
    }

    /// A stack has the same hash in every profile that was read with the same options.
    fn stack_hashes(&self) -> Vec<u64> {
        let names: Vec<_> = self.functions().map(|function| hash(&function.name)).collect();
        let mut hashes = vec![0];
        for stack in &self.stacks[1..] {
            let frame = self.frame(stack.frame);
            hashes.push(hash((hashes[stack.parent.0 as usize], names[frame.function as usize], frame.line)));
        }
        hashes
    }
}

fn hash(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}
