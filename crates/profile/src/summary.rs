//! From samples to one row for each function.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::function::Function;
use crate::model::{Profile, Role, Sample, SampleType, Selection, StackId};
use crate::walk::{Visitor, walk};

/// What a function cost, in the unit of the sample type.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(from = "UsageDocument", into = "UsageDocument")]
pub struct Usage {
    pub in_app: bool,
    /// As the leaf.
    #[serde(rename = "self")]
    #[schema(value_type = Option<i64>)]
    pub own: i64,
    /// On the stack, with recursion counted once.
    #[schema(value_type = Option<i64>)]
    pub total: i64,
    /// As the leaf, or as the nearest application caller of a library leaf.
    pub charged: i64,
    /// The part of `charged` spent in known sleeps, locks and idle loops.
    pub waiting: i64,
    /// With `min` and `max`: the uninterrupted stretches of charged time. All three are 0 without any.
    pub count: u64,
    pub min: i64,
    pub max: i64,
    /// Some of it came without stacks, so `own` and `total` are unknown.
    #[serde(skip)]
    pub is_summary: bool,
}

#[derive(Serialize, Deserialize)]
struct UsageDocument {
    in_app: bool,
    #[serde(rename = "self")]
    own: Option<i64>,
    total: Option<i64>,
    charged: i64,
    waiting: i64,
    count: u64,
    min: i64,
    max: i64,
}

impl From<Usage> for UsageDocument {
    fn from(usage: Usage) -> Self {
        let Usage { in_app, charged, waiting, count, min, max, .. } = usage;
        Self {
            in_app,
            own: usage.known(usage.own),
            total: usage.known(usage.total),
            charged,
            waiting,
            count,
            min,
            max,
        }
    }
}

impl From<UsageDocument> for Usage {
    fn from(UsageDocument { in_app, own, total, charged, waiting, count, min, max }: UsageDocument) -> Self {
        Self {
            in_app,
            own: own.unwrap_or(0),
            total: total.unwrap_or(0),
            charged,
            waiting,
            count,
            min,
            max,
            is_summary: own.is_none(),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub function: Function,
    pub usage: Usage,
    /// The thread of the longest stretch.
    pub thread_id: Option<Arc<str>>,
}

/// A function and its cost, as documents show them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FunctionUsage {
    pub fingerprint: String,
    pub package: Arc<str>,
    pub name: Arc<str>,
    #[serde(flatten)]
    pub usage: Usage,
}

/// The document of `profile top`.
#[derive(Debug, Serialize)]
pub struct Top {
    #[serde(flatten)]
    pub sample_type: SampleType,
    /// The value of all samples.
    pub total: i64,
    pub functions: Vec<FunctionUsage>,
}

impl Usage {
    pub fn add(&mut self, other: &Self) {
        if other.count > 0 {
            (self.min, self.max) = if self.count == 0 {
                (other.min, other.max)
            } else {
                (self.min.min(other.min), self.max.max(other.max))
            };
        }
        self.in_app |= other.in_app;
        self.is_summary |= other.is_summary;
        self.own = self.own.saturating_add(other.own);
        self.total = self.total.saturating_add(other.total);
        self.charged = self.charged.saturating_add(other.charged);
        self.waiting = self.waiting.saturating_add(other.waiting);
        self.count += other.count;
    }

    fn make_one_stretch(&mut self) {
        (self.count, self.min, self.max) = (u64::from(self.charged != 0), self.charged, self.charged);
    }

    /// For `own` and `total`.
    pub fn known(&self, value: i64) -> Option<i64> {
        (!self.is_summary).then_some(value)
    }

    /// Nearly all that it is charged with is waiting.
    pub fn is_idle(&self) -> bool {
        self.waiting > 0 && self.waiting as f64 >= 0.9 * self.charged as f64
    }
}

impl FunctionUsage {
    pub fn function(&self) -> Function {
        Function { package: self.package.clone(), name: self.name.clone() }
    }

    pub fn new(function: Function, usage: Usage) -> Self {
        Self {
            fingerprint: function.fingerprint().to_string(),
            package: function.package,
            name: function.name,
            usage,
        }
    }
}

/// Adds up parts of one sample type.
#[derive(Default)]
pub struct TopBuilder {
    usages: IndexMap<Function, Usage, foldhash::fast::RandomState>,
    total: i64,
    has_timeline: bool,
}

impl TopBuilder {
    pub fn add(&mut self, profile: &Profile, selection: &Selection) {
        let samples = profile.select(selection).flat_map(|(_, samples)| samples);
        self.total = self.total.saturating_add(samples.map(|sample| sample.value).sum());
        self.has_timeline |= profile.has_timeline();
        for row in profile.summarise(selection) {
            self.usages.entry(row.function).or_default().add(&row.usage);
        }
    }

    /// Ranks all functions by `self`.
    pub fn finish(self, sample_type: SampleType) -> Top {
        let Self { mut usages, total, has_timeline } = self;
        if !has_timeline {
            usages.values_mut().for_each(Usage::make_one_stretch);
        }
        let weight = |usage: &Usage| (usage.own.abs(), usage.total.abs());
        usages
            .sort_unstable_by(|a, a_usage, b, b_usage| weight(b_usage).cmp(&weight(a_usage)).then(a.cmp(b)));
        // Where nothing is application code, everything is.
        let has_app = usages.values().any(|usage| usage.in_app);
        let shown = |(function, usage): (_, Usage)| {
            FunctionUsage::new(function, Usage { in_app: usage.in_app || !has_app, ..usage })
        };
        Top { sample_type, total, functions: usages.into_iter().map(shown).collect() }
    }
}

impl Profile {
    /// A row for each function on a selected stack, in no particular order.
    pub fn summarise(&self, selection: &Selection) -> Vec<Row> {
        let mut summariser = Summariser {
            profile: self,
            tallies: vec![Tally::default(); self.functions.len()],
            open: Vec::new(),
            elapsed: 0,
            track: 0,
        };
        let (mut threads, mut has_timeline) = (Vec::new(), false);
        for (track, samples) in self.select(selection) {
            summariser.track = threads.len();
            threads.push(&track.thread_id);
            has_timeline |= track.is_timeline;
            walk(self, samples, &mut summariser);
        }
        let tallies = self.functions.iter().zip(summariser.tallies);
        let rows = tallies.filter_map(|(info, Tally { mut usage, best_track, .. })| {
            if !has_timeline {
                usage.make_one_stretch();
            }
            Some(Row { function: info.function.clone(), usage, thread_id: threads[best_track?].clone() })
        });
        rows.collect()
    }
}

#[derive(Clone, Default)]
struct Tally {
    usage: Usage,
    /// None until the function is seen in a frame that counts.
    best_track: Option<usize>,
    is_waiting: Option<bool>,
    /// How often the function is on the stack now, and the elapsed value when it first got there.
    depth: u32,
    since: i64,
}

struct Stretch {
    function: usize,
    role: Role,
    /// The position of the nearest application frame, at or above this one.
    owner: Option<usize>,
    charged: i64,
}

struct Summariser<'a> {
    profile: &'a Profile,
    tallies: Vec<Tally>,
    open: Vec<Stretch>,
    elapsed: i64,
    track: usize,
}

impl Visitor for Summariser<'_> {
    fn enter(&mut self, stack: StackId) {
        let frame = self.profile.leaf(stack);
        let tally = &mut self.tallies[frame.function as usize];
        if tally.depth == 0 {
            tally.since = self.elapsed;
        }
        tally.depth += 1;
        tally.usage.in_app |= frame.role == Role::Application;
        if frame.role != Role::Skipped {
            tally.best_track.get_or_insert(self.track);
        }
        let owner = if frame.role == Role::Application {
            Some(self.open.len())
        } else {
            self.open.last().and_then(|caller| caller.owner)
        };
        self.open.push(Stretch { function: frame.function as usize, role: frame.role, owner, charged: 0 });
    }

    fn sample(&mut self, Sample { value, .. }: Sample) {
        self.elapsed += value;
        let Some(&Stretch { function, role, owner, .. }) = self.open.last() else { return };
        let leaf = &mut self.tallies[function];
        leaf.usage.own += value;
        let is_waiting =
            *leaf.is_waiting.get_or_insert_with(|| self.profile.functions[function].function.is_waiting());
        let library_leaf = (role == Role::Library).then(|| self.open.len() - 1);
        for position in library_leaf.into_iter().chain(owner) {
            let stretch = &mut self.open[position];
            stretch.charged += value;
            self.tallies[stretch.function].usage.waiting += if is_waiting { value } else { 0 };
        }
    }

    fn leave(&mut self) {
        let Some(Stretch { function, charged, .. }) = self.open.pop() else { return };
        let tally = &mut self.tallies[function];
        tally.depth -= 1;
        if tally.depth == 0 {
            tally.usage.total += self.elapsed - tally.since;
        }
        if charged != 0 {
            if charged > tally.usage.max {
                tally.best_track = Some(self.track);
            }
            tally.usage.add(&Usage { charged, count: 1, min: charged, max: charged, ..Usage::default() });
        }
    }
}
