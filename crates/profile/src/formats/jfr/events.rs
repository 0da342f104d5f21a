//! Says which of a chunk's events are samples, of which types, and what each weighs.

use foldhash::HashMap;
use perftrail_text::excerpt;

use super::chunk::{Chunk, Value};
use crate::sample_type::{SampleType, Unit};

/// async-profiler's events that are a clock of CPU time. Others, such as `cache-misses`, are counts.
const CPU_CLOCKS: [&str; 5] = ["", "cpu", "itimer", "ctimer", "cpu-clock"];
/// What async-profiler means by an interval of 0, in nanoseconds.
const DEFAULT_INTERVAL: i64 = 10_000_000;
const DEFAULT_WALL_INTERVAL: i64 = 50_000_000;
/// A thread that parks on any other class is idle, as in a pool that waits for work.
const LOCK_CLASSES: [&str; 4] = ["ReentrantLock", "ReentrantReadWriteLock", "StampedLock", "Semaphore"];

#[derive(Clone, Copy)]
enum Kind {
    Execution,
    WallClock,
    /// The field that has the bytes which the sample stands for.
    Allocation(&'static str),
    MonitorEnter,
    Park,
}

const KINDS: [(&str, Kind); 7] = [
    ("jdk.ExecutionSample", Kind::Execution),
    ("profiler.WallClockSample", Kind::WallClock),
    ("jdk.JavaMonitorEnter", Kind::MonitorEnter),
    ("jdk.ThreadPark", Kind::Park),
    ("jdk.ObjectAllocationSample", Kind::Allocation("weight")),
    ("jdk.ObjectAllocationInNewTLAB", Kind::Allocation("tlabSize")),
    ("jdk.ObjectAllocationOutsideTLAB", Kind::Allocation("allocationSize")),
];

/// How the events are weighed. A setting holds until a later chunk changes it.
#[derive(Default)]
pub struct Scales {
    /// By the ids of the current chunk's classes.
    kinds: HashMap<i64, Kind>,
    nanoseconds_per_tick: f64,
    /// The nanoseconds between two samples of execution, and between two of async-profiler's wall clock.
    period: Option<i64>,
    wall_period: Option<i64>,
    /// What async-profiler sampled by. The JDK's own recorder leaves it empty.
    event: String,
    /// A recording without any wait for a lock then shows that there was none.
    pub records_locks: bool,
}

impl Scales {
    /// `period` counts if the recording states none.
    pub fn new(period: Option<i64>) -> Self {
        Self { period, ..Self::default() }
    }

    pub fn enter(&mut self, chunk: &Chunk) {
        self.kinds = KINDS.iter().filter_map(|(name, kind)| Some((chunk.class_id(name)?, *kind))).collect();
        self.nanoseconds_per_tick = 1e9 / chunk.ticks_per_second.max(1) as f64;
        let setting = chunk.class_id("jdk.ActiveSetting");
        let allocation_sample = chunk.class_id("jdk.ObjectAllocationSample");
        let mut has_allocation_samples = false;
        for event in chunk.events() {
            has_allocation_samples |= Some(event.class) == allocation_sample;
            if Some(event.class) == setting {
                self.apply_setting(event);
            }
        }
        // The events about allocation buffers cover the same bytes again.
        if has_allocation_samples {
            self.kinds
                .retain(|id, kind| !matches!(kind, Kind::Allocation(_)) || Some(*id) == allocation_sample);
        }
    }

    /// The event's value in each sample type that it counts in.
    pub fn values(&self, event: Value) -> Vec<(SampleType, i64)> {
        let number = |field| event.number(field).unwrap_or(0).max(0);
        match self.kinds.get(&event.class) {
            Some(Kind::Execution) if self.event == "wall" => self.wall_values(event, 1, self.period),
            Some(Kind::Execution) if !CPU_CLOCKS.contains(&&*self.event) => {
                vec![(SampleType::new(&self.event, Unit::Samples), 1)]
            }
            // With `--wall` beside `-e cpu`, older versions put the sleeping threads among these events.
            Some(Kind::Execution) if !self.event.is_empty() && !is_running(event) => Vec::new(),
            Some(Kind::Execution) => {
                let time = self.period.map(|period| (SampleType::cpu(), period));
                time.into_iter().chain([(SampleType::samples(), 1)]).collect()
            }
            Some(Kind::WallClock) => {
                self.wall_values(event, number("samples"), self.wall_period.or(self.period))
            }
            Some(Kind::Allocation(field)) => {
                vec![(SampleType::new("alloc_space", Unit::Bytes), number(field))]
            }
            Some(Kind::Park) if !is_parked_on_a_lock(event) => Vec::new(),
            Some(Kind::MonitorEnter | Kind::Park) => {
                let delay = (number("duration") as f64 * self.nanoseconds_per_tick).round() as i64;
                lock_types().into_iter().zip([delay, 1]).collect()
            }
            None => Vec::new(),
        }
    }

    fn wall_values(&self, event: Value, samples: i64, period: Option<i64>) -> Vec<(SampleType, i64)> {
        let time = samples.saturating_mul(period.unwrap_or(DEFAULT_WALL_INTERVAL));
        let is_only_clock = self.event == "wall";
        let cpu = (is_only_clock && is_running(event)).then(|| (SampleType::cpu(), time));
        cpu.into_iter().chain([(SampleType::wall(), time)]).collect()
    }

    fn apply_setting(&mut self, setting: Value) {
        let (Some(name), Some(value)) = (setting.text("name"), setting.text("value")) else { return };
        let kind = setting.number("id").and_then(|id| self.kinds.get(&id)).copied();
        let is_of_execution = matches!(kind, Some(Kind::Execution));
        let positive = |period: &i64| *period > 0;
        match &*name {
            "event" => self.event = excerpt(&value, 100),
            "enabled" if matches!(kind, Some(Kind::MonitorEnter)) => self.records_locks |= value == "true",
            "period" if is_of_execution => {
                self.period = parse_period(&value).filter(positive).or(self.period)
            }
            "interval" if is_of_execution => {
                let default = if self.event == "wall" { DEFAULT_WALL_INTERVAL } else { DEFAULT_INTERVAL };
                self.period = Some(value.parse().ok().filter(positive).unwrap_or(default));
            }
            "wall" => self.wall_period = value.parse().ok().filter(positive),
            _ => {}
        }
    }
}

pub fn lock_types() -> [SampleType; 2] {
    [SampleType::new("lock_delay", Unit::Ns), SampleType::new("lock_contentions", Unit::Samples)]
}

fn is_running(event: Value) -> bool {
    event.text("state").is_none_or(|state| state != "STATE_SLEEPING")
}

fn is_parked_on_a_lock(event: Value) -> bool {
    let Some(class) = event.get("parkedClass").and_then(|class| class.text("name")) else { return false };
    let outer_class = class.rsplit(['/', '.']).next().and_then(|name| name.split('$').next());
    class.starts_with("java") && outer_class.is_some_and(|name| LOCK_CLASSES.contains(&name))
}

/// Parses `10 ms` to nanoseconds.
fn parse_period(text: &str) -> Option<i64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let scale = match unit.trim() {
        "ns" => 1,
        "us" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        _ => return None,
    };
    number.parse::<i64>().ok()?.checked_mul(scale)
}
