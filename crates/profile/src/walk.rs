//! Follows a thread from sample to sample, as frames are entered and left.
//!
//! A *stretch* is a run of consecutive samples in which a frame stays on the stack under the same callers:
//! one bar of a timeline. Only the frames that change between two samples are visited.

use crate::model::{Profile, Sample, StackId};

/// A receiver of a walk's events. A caller is entered before its callees, and left after them.
pub trait Visitor {
    /// A stretch of the innermost frame of `stack` begins.
    fn enter(&mut self, stack: StackId);
    /// A sample was taken, whose stack is exactly the frames that have been entered and not left.
    fn sample(&mut self, sample: Sample);
    /// The stretch that began last ends.
    fn leave(&mut self);
}

/// Walks through the samples of one track, and ends by leaving every frame.
pub fn walk(profile: &Profile, samples: impl Iterator<Item = Sample>, visitor: &mut impl Visitor) {
    let mut current = StackId::EMPTY;
    let mut entering = Vec::new();
    // The final `None` moves to the empty stack.
    for sample in samples.map(Some).chain([None]) {
        let next = sample.map_or(StackId::EMPTY, |sample| sample.stack);
        // Climb from both stacks to their common prefix. A stack is always interned after its parent,
        // so the larger id cannot be the common one.
        let mut common = next;
        while current != common {
            if current.0 > common.0 {
                visitor.leave();
                current = profile.stack(current).parent;
            } else {
                entering.push(common);
                common = profile.stack(common).parent;
            }
        }
        for stack in entering.drain(..).rev() {
            visitor.enter(stack);
        }
        current = next;
        if let Some(sample) = sample {
            visitor.sample(sample);
        }
    }
}
