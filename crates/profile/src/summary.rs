//! Summarises a profile's samples as one row for each function, in a single walk.
//!
//! A sample is *charged* to its leaf, and also to the nearest application caller if the leaf is not
//! application code. A skipped frame is never charged.

use std::sync::Arc;

use crate::function::Function;
use crate::model::{Profile, Role, Sample, Selection, StackId};
use crate::usage::Usage;
use crate::walk::{Visitor, walk};

/// What one function cost in one profile.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub function: Function,
    pub usage: Usage,
    /// The thread on which the function had its longest stretch.
    pub thread_id: Option<Arc<str>>,
}

impl Profile {
    /// Gives a row for each function that counts on a selected stack, in no particular order.
    pub fn summarise(&self, selection: &Selection) -> Vec<Row> {
        let mut summariser = Summariser {
            profile: self,
            tallies: vec![Tally::default(); self.functions.len()],
            open_frames: Vec::new(),
            elapsed: 0,
            track: 0,
            counts_waiting: self.sample_types[selection.sample_type].is_run_time(),
        };
        let mut thread_ids = Vec::new();
        let mut has_timeline = false;
        for (track, samples) in self.select(selection) {
            summariser.track = thread_ids.len();
            thread_ids.push(&track.thread_id);
            has_timeline |= track.is_timeline;
            walk(self, samples, &mut summariser);
        }

        let exact_totals = self.exact_totals.get(selection.sample_type);
        let mut rows = Vec::new();
        for (index, Tally { mut usage, mut longest_track, .. }) in summariser.tallies.into_iter().enumerate()
        {
            let info = &self.functions[index];
            if let Some(totals) = exact_totals {
                usage.total = totals[index].max(usage.own);
                // The estimated stacks may miss a function that has no cost of its own.
                longest_track = (usage.total > 0 && !thread_ids.is_empty()).then_some(0);
            }
            let Some(track) = longest_track else { continue };
            if !has_timeline {
                usage.merge_stretches();
            }
            rows.push(Row { function: info.function.clone(), usage, thread_id: thread_ids[track].clone() });
        }
        rows
    }
}

/// The state of the walk that adds up each function's usage.
struct Summariser<'a> {
    profile: &'a Profile,
    /// A tally for each of the profile's functions.
    tallies: Vec<Tally>,
    open_frames: Vec<OpenFrame>,
    /// The sum of all values so far. A function's total is how much this grows while it is on the stack.
    elapsed: i64,
    /// The position of the current track among the selected ones.
    track: usize,
    /// In a profile of locks or goroutines, waiting is what is measured, and is not set apart.
    counts_waiting: bool,
}

/// What the walk knows about one function so far.
#[derive(Clone, Default)]
struct Tally {
    usage: Usage,
    /// The track of its longest stretch. It is `None` until the function has a frame that is not skipped.
    longest_track: Option<usize>,
    /// The cached result of [`Function::is_waiting`], which only leaves need.
    is_waiting: Option<bool>,
    /// How many frames of the current stack are this function's. A recursion has several.
    depth: u32,
    /// The value of `elapsed` when the outermost of those frames was entered.
    entered_at: i64,
}

/// A frame on the current stack.
struct OpenFrame {
    function: usize,
    role: Role,
    /// The position on the stack of the nearest application frame: this one, or one of its callers.
    nearest_app: Option<usize>,
    /// What the frame has been charged with in this stretch.
    charged: i64,
}

impl Summariser<'_> {
    fn charge(&mut self, position: usize, value: i64, is_waiting: bool) {
        let frame = &mut self.open_frames[position];
        frame.charged += value;
        if is_waiting {
            self.tallies[frame.function].usage.waiting += value;
        }
    }
}

impl Visitor for Summariser<'_> {
    fn enter(&mut self, stack: StackId) {
        let frame = self.profile.leaf(stack);
        let function = frame.function as usize;
        let tally = &mut self.tallies[function];
        if tally.depth == 0 {
            tally.entered_at = self.elapsed;
        }
        tally.depth += 1;
        tally.usage.in_app |= frame.role == Role::Application;
        if frame.role != Role::Skipped {
            tally.longest_track.get_or_insert(self.track);
        }
        let nearest_app = if frame.role == Role::Application {
            Some(self.open_frames.len())
        } else {
            self.open_frames.last().and_then(|caller| caller.nearest_app)
        };
        self.open_frames.push(OpenFrame { function, role: frame.role, nearest_app, charged: 0 });
    }

    fn sample(&mut self, Sample { value, .. }: Sample) {
        self.elapsed += value;
        let Some(&OpenFrame { function, role, nearest_app, .. }) = self.open_frames.last() else { return };
        let leaf = &mut self.tallies[function];
        leaf.usage.own += value;
        let is_waiting = self.counts_waiting
            && *leaf.is_waiting.get_or_insert_with(|| self.profile.functions[function].function.is_waiting());
        if role == Role::Library {
            self.charge(self.open_frames.len() - 1, value, is_waiting);
        }
        if let Some(position) = nearest_app {
            self.charge(position, value, is_waiting);
        }
    }

    fn leave(&mut self) {
        let Some(OpenFrame { function, charged, .. }) = self.open_frames.pop() else { return };
        let tally = &mut self.tallies[function];
        tally.depth -= 1;
        if tally.depth == 0 {
            tally.usage.total += self.elapsed - tally.entered_at;
        }
        if charged != 0 {
            if charged > tally.usage.max {
                tally.longest_track = Some(self.track);
            }
            tally.usage.add(&Usage::of_stretch(charged));
        }
    }
}
