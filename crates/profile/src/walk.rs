//! Follows a thread from sample to sample, as frames are entered and left.

use crate::model::{Profile, Sample, StackId};

/// Hears of each uninterrupted stretch of a frame. Callers are entered before, and left after, callees.
pub trait Visitor {
    fn enter(&mut self, stack: StackId);
    fn sample(&mut self, sample: Sample);
    fn leave(&mut self);
}

/// Consecutive samples that share a path from the root extend the stretches on it.
pub fn walk(profile: &Profile, samples: impl Iterator<Item = Sample>, visitor: &mut impl Visitor) {
    let (mut current, mut entering) = (StackId::EMPTY, Vec::new());
    for sample in samples.map(Some).chain([None]) {
        let next = sample.map_or(StackId::EMPTY, |sample| sample.stack);
        let mut shared = next;
        // A node is always interned after its parent, so the larger id cannot be the shared one.
        while current != shared {
            if current.0 > shared.0 {
                visitor.leave();
                current = profile.stack(current).parent;
            } else {
                entering.push(shared);
                shared = profile.stack(shared).parent;
            }
        }
        entering.drain(..).rev().for_each(|stack| visitor.enter(stack));
        current = next;
        sample.into_iter().for_each(|sample| visitor.sample(sample));
    }
}
