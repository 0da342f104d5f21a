//! Three weeks of production profiles in Sentry's envelopes: per transaction, and continuous with spans.

use anyhow::Result;
use fastrand::Rng;
use indexmap::IndexSet;
use jiff::{SignedDuration, Timestamp};
use perftrail_model::{ProfileOverrides, Project, Upload, UploadKind};
use perftrail_service::{Retention, Service};
use serde_json::{Value, json};

use crate::shop::{self, hex_id, noise};

const HOURS: i64 = 21 * 24;
/// Each release, and for how many days it has been out.
const RELEASES: [(&str, i64); 2] = [("shop@2.3.1", 22), ("shop@2.4.0", 6)];
const TRANSACTIONS: [(&str, &str); 3] =
    [("POST /checkout", "api.Checkout"), ("GET /search", "api.Search"), ("GET /product/:id", "api.Product")];
const SAMPLE_NANOSECONDS: f64 = 5e6;
/// A request makes this many of the calls that a benchmark makes once.
const ITEMS: f64 = 2500.0;
const THREAD: &str = "1";
const ITEMS_PER_ENVELOPE: usize = 200;
const RETENTION: Retention = Retention { requested: None, default: 90 };

/// An item of an envelope: its type, and its payload.
type Item = (&'static str, Value);

pub fn load(service: &Service, project: &Project, now: Timestamp) -> Result<()> {
    let mut random = Rng::with_seed(11);
    let mut items = Vec::new();
    let [earlier_release, later_release] = RELEASES;
    for hour in 0..HOURS {
        let start = now - SignedDuration::from_mins(60 * hour + random.i64(2..55));
        let (release, age) = if hour < 24 * later_release.1 { later_release } else { earlier_release };
        let head = json!({"platform": "go", "release": release, "environment": "production"});
        let transaction = TRANSACTIONS[hour as usize % TRANSACTIONS.len()];
        items.push(transaction_profile(&mut random, head.clone(), start, age, transaction));
        if hour % 12 == 0 {
            items.extend(chunk_with_spans(&mut random, head, start, age));
        }
    }
    for items in items.chunks(ITEMS_PER_ENVELOPE) {
        service.ingest.upload(&project.name, vec![envelope(items)], RETENTION, &mut |_| true)?;
    }
    Ok(())
}

fn envelope(items: &[Item]) -> Upload {
    let mut text = "{}\n".to_owned();
    for (kind, payload) in items {
        text += &format!("{}\n{payload}\n", json!({"type": kind}));
    }
    Upload { kind: UploadKind::Envelope, body: text.into(), overrides: ProfileOverrides::default() }
}

/// One profile of all benchmarks, each of which runs for the same time.
pub fn of_benchmarks(random: &mut Rng, start: Timestamp, age: i64) -> String {
    const SAMPLES_A_BENCHMARK: f64 = 400.0;
    let mut thread = Thread::default();
    for function in shop::BENCHMARKED {
        let harness = function.replace('.', ".Benchmark");
        let stacks = shop::stacks(function, age);
        let total: f64 = stacks.iter().map(|(_, cost)| cost).sum();
        for (stack, cost) in stacks {
            thread.add(
                &[&["~testing.runN", &harness], &stack[..]].concat(),
                (SAMPLES_A_BENCHMARK * cost / total * noise(random, 0.03)) as usize,
            );
        }
    }
    thread.transaction(json!({"platform": "go"}), random, start, "benchmarks").to_string()
}

fn transaction_profile(
    random: &mut Rng,
    head: Value,
    start: Timestamp,
    age: i64,
    (name, handler): (&str, &'static str),
) -> Item {
    let mut thread = Thread::default();
    thread.serve(random, handler, age);
    ("profile", thread.transaction(head, random, start, name))
}

/// A chunk of a continuous profile in which six requests are served, with a transaction for each.
fn chunk_with_spans(random: &mut Rng, mut head: Value, start: Timestamp, age: i64) -> Vec<Item> {
    let profiler = hex_id(random, 32);
    let mut thread = Thread::default();
    let mut items = Vec::new();
    let second = |elapsed: f64| Value::from(start.as_second() as f64 + elapsed / 1e9);
    for (name, handler) in TRANSACTIONS.into_iter().cycle().take(6) {
        let began = thread.elapsed();
        thread.serve(random, handler, age);
        let trace = json!({
            "trace_id": hex_id(random, 32),
            "span_id": hex_id(random, 16),
            "data": {"thread.id": THREAD},
        });
        let contexts = json!({"profile": {"profiler_id": profiler}, "trace": trace});
        let transaction = json!({
            "event_id": hex_id(random, 32),
            "transaction": name,
            "start_timestamp": second(began),
            "timestamp": second(thread.elapsed()),
            "contexts": contexts,
        });
        items.push(("transaction", transaction));
        thread.add(&["~runtime.gopark"], random.usize(5..40));
    }
    head["version"] = "2".into();
    head["profiler_id"] = profiler.into();
    head["chunk_id"] = hex_id(random, 32).into();
    head["profile"] = thread.profile("timestamp", second);
    items.push(("profile_chunk", head));
    items
}

/// The samples of one thread, at even intervals.
#[derive(Default)]
struct Thread {
    stacks: IndexSet<Vec<String>>,
    /// Indexes into `stacks`.
    samples: Vec<usize>,
}

impl Thread {
    /// Adds the samples of one request. Now and then it is a large one.
    fn serve(&mut self, random: &mut Rng, handler: &'static str, age: i64) {
        let size = ITEMS * noise(random, 0.2) * if random.u8(..40) == 0 { 2.5 } else { 1.0 };
        for (stack, cost) in shop::stacks(handler, age) {
            let samples = size * cost * noise(random, 0.15) / SAMPLE_NANOSECONDS + random.f64();
            self.add(&[&["~net/http.HandlerFunc"], &stack[..]].concat(), samples as usize);
        }
    }

    fn add(&mut self, stack: &[&str], samples: usize) {
        let (index, _) = self
            .stacks
            .insert_full(["~runtime.goexit"].iter().chain(stack).map(ToString::to_string).collect());
        self.samples.extend(std::iter::repeat_n(index, samples));
    }

    fn transaction(&self, mut head: Value, random: &mut Rng, start: Timestamp, name: &str) -> Value {
        head["version"] = "1".into();
        head["event_id"] = hex_id(random, 32).into();
        head["timestamp"] = start.to_string().into();
        head["transaction"] = json!({"name": name, "active_thread_id": THREAD});
        head["profile"] = self.profile("elapsed_since_start_ns", |elapsed| (elapsed as u64).into());
        head
    }

    fn elapsed(&self) -> f64 {
        self.samples.len() as f64 * SAMPLE_NANOSECONDS
    }

    fn profile(&self, time_key: &str, time: impl Fn(f64) -> Value) -> Value {
        let mut functions = IndexSet::new();
        let stacks: Vec<Vec<_>> = self
            .stacks
            .iter()
            .map(|stack| {
                stack.iter().rev().map(|function| functions.insert_full(function.as_str()).0).collect()
            })
            .collect();
        let frame = |function: &str| {
            let (package, name) = shop::package_and_name(function);
            let file = function.trim_start_matches('~').to_lowercase().replace('.', "/") + ".go";
            json!({
                "module": package,
                "function": name,
                "filename": file,
                "lineno": 9 + 3 * name.len(),
                "in_app": !function.starts_with('~'),
            })
        };
        let sample = |(index, stack): (usize, &usize)| {
            let elapsed = index as f64 * SAMPLE_NANOSECONDS;
            json!({"stack_id": stack, "thread_id": THREAD, time_key: time(elapsed)})
        };
        json!({
            "frames": Vec::from_iter(functions.into_iter().map(frame)),
            "stacks": stacks,
            "samples": Vec::from_iter(self.samples.iter().enumerate().map(sample)),
            "thread_metadata": {THREAD: {"name": "server"}},
        })
    }
}
