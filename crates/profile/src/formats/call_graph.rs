//! Makes stacks for a format that has only callers and callees.
//!
//! Each function's own cost climbs to the roots, and at each step divides among the callers as their calls'
//! costs do. So every `self` stays exact, but the stacks are an estimate: they assume that a function does
//! the same whoever calls it. The file's own totals are kept beside them.

use std::cmp::Reverse;

use crate::builder::Builder;
use crate::error::ProfileError;
use crate::limits::MAX_DEPTH;
use crate::model::{FrameId, Sample, StackId};

/// A share of the whole below one in this many is not divided further, which bounds the number of stacks.
const RESOLUTION: i64 = 20_000;

/// The costs and calls of one sample type. A function is its index in the builder.
pub struct CallGraph {
    /// The own cost of a function, or of one of its lines.
    pub costs: Vec<(FrameId, i64)>,
    /// The calls to each function, each with all that it cost.
    callers: Vec<Vec<(FrameId, i64)>>,
    /// The cost of each function with all that it calls, and with recursion counted once.
    pub totals: Vec<i64>,
}

/// A part of a cost on its way up.
struct Climb {
    frame: FrameId,
    /// How many frames are below `frame`.
    height: usize,
    value: i64,
}

impl CallGraph {
    pub fn new(functions: usize) -> Self {
        Self { costs: Vec::new(), callers: vec![Vec::new(); functions], totals: vec![0; functions] }
    }

    pub fn add_call(&mut self, caller: FrameId, callee: usize, cost: i64) {
        if cost > 0 {
            self.callers[callee].push((caller, cost));
        }
    }

    pub fn estimate_samples(&mut self, builder: &mut Builder) -> Result<Vec<Sample>, ProfileError> {
        let whole = self.costs.iter().fold(0_i64, |sum, (_, cost)| sum.saturating_add(*cost));
        for total in &mut self.totals {
            *total = (*total).clamp(0, whole.max(0));
        }
        for callers in &mut self.callers {
            callers.sort_by_key(|(_, cost)| Reverse(*cost));
        }
        let mut samples = Vec::new();
        let mut path = Path { frames: Vec::new(), has_function: vec![false; self.totals.len()] };
        let costs = self.costs.iter().filter(|(_, cost)| *cost > 0);
        let mut climbs: Vec<_> = costs.map(|&(frame, value)| Climb { frame, height: 0, value }).collect();
        while let Some(climb) = climbs.pop() {
            path.move_to(&climb, builder);
            builder.spend_steps(1 + self.callers[builder.function_of(climb.frame)].len() as u64)?;
            let at_root = self.divide(&climb, (whole / RESOLUTION).max(1), &path, builder, &mut climbs);
            if at_root > 0 {
                let mut from_root = path.frames.iter().rev();
                let stack = from_root.try_fold(StackId::EMPTY, |stack, frame| builder.push(stack, *frame))?;
                samples.push(Sample { stack, offset: 0, value: at_root });
            }
        }
        Ok(samples)
    }

    /// Passes a cost on to its function's callers, and returns the part that has no caller.
    fn divide(
        &self,
        climb: &Climb,
        least: i64,
        path: &Path,
        builder: &Builder,
        climbs: &mut Vec<Climb>,
    ) -> i64 {
        let function = builder.function_of(climb.frame);
        let sum =
            |costs: &mut dyn Iterator<Item = &(FrameId, i64)>| costs.map(|call| call.1 as f64).sum::<f64>();
        let is_other = |(caller, _): &&(FrameId, i64)| builder.function_of(*caller) != function;
        let uncalled = (self.totals[function] as f64
            - sum(&mut self.callers[function].iter().filter(is_other)))
        .max(0.0);
        // A recursion is folded into its outermost call.
        let mut callers = self.callers[function]
            .iter()
            .filter(|(caller, _)| !path.has_function[builder.function_of(*caller)]);
        let all = uncalled + sum(&mut callers.clone());
        let Some(&(main_caller, main_cost)) = callers.next().filter(|_| path.frames.len() < MAX_DEPTH) else {
            return climb.value;
        };
        let share_of =
            |cost: f64| Some((climb.value as f64 * cost / all) as i64).filter(|share| *share >= least);

        let mut left = climb.value;
        let mut pass_on = |frame, share: i64, left: &mut i64| {
            let value = share.min(*left);
            climbs.push(Climb { frame, height: climb.height + 1, value });
            *left -= value;
        };
        for (caller, share) in callers.map_while(|&(caller, cost)| Some((caller, share_of(cost as f64)?))) {
            pass_on(caller, share, &mut left);
        }
        // What is too small to divide goes to whichever is larger.
        let main_share = if uncalled > main_cost as f64 {
            share_of(main_cost as f64).unwrap_or(0)
        } else {
            left - share_of(uncalled).unwrap_or(0)
        };
        if main_share > 0 {
            pass_on(main_caller, main_share, &mut left);
        }
        left
    }
}

/// The frames from a cost's own up to where it has climbed.
struct Path {
    frames: Vec<FrameId>,
    has_function: Vec<bool>,
}

impl Path {
    fn move_to(&mut self, climb: &Climb, builder: &Builder) {
        for frame in self.frames.drain(climb.height..) {
            self.has_function[builder.function_of(frame)] = false;
        }
        self.frames.push(climb.frame);
        self.has_function[builder.function_of(climb.frame)] = true;
    }
}
