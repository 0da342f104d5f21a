//! Three weeks of production profiles in Sentry's envelopes: per transaction, and continuous with spans.

use anyhow::Result;
use fastrand::Rng;
use indexmap::IndexSet;
use jiff::{SignedDuration, Timestamp};
use perftrail_service::profiles::Receipt;
use serde_json::{Value, json};

use super::shop::{self, hex_id, noise};
use crate::client::Client;

const HOURS: i64 = 21 * 24;
/// Each release, and for how many days it has been out.
const RELEASES: [(&str, i64); 2] = [("shop@2.3.1", 22), ("shop@2.4.0", 6)];
const TRANSACTIONS: [(&str, &str); 3] =
    [("POST /checkout", "api.Checkout"), ("GET /search", "api.Search"), ("GET /product/:id", "api.Product")];
const SAMPLE_NANOSECONDS: f64 = 5e6;
/// A request makes this many of the calls that a benchmark makes once.
const ITEMS: f64 = 2500.0;
const THREAD: &str = "1";

pub fn load(client: &Client, now: Timestamp) -> Result<()> {
    let (mut random, mut items) = (Rng::with_seed(11), Vec::new());
    for hour in 0..HOURS {
        let start = now - SignedDuration::from_mins(60 * hour + random.i64(2..55));
        let (release, age) = RELEASES[usize::from(hour < 24 * RELEASES[1].1)];
        let head = json!({"platform": "go", "release": release, "environment": "production"});
        items.push(transaction_profile(
            &mut random,
            head.clone(),
            start,
            age,
            TRANSACTIONS[hour as usize % 3],
        ));
        if hour % 12 == 0 {
            items.extend(chunk_with_spans(&mut random, head, start, age));
        }
    }
    items.chunks(200).try_for_each(|items| {
        let envelope: String =
            items.iter().map(|(kind, payload)| format!("{}\n{payload}\n", json!({"type": kind}))).collect();
        client.post_bytes::<Receipt>("/api/1/envelope/", format!("{{}}\n{envelope}").into()).map(drop)
    })
}

/// One profile of all benchmarks, each of which runs for the same time.
pub fn of_benchmarks(random: &mut Rng, start: Timestamp, age: i64) -> String {
    const SAMPLES_A_BENCHMARK: f64 = 400.0;
    let mut thread = Thread::default();
    for function in shop::BENCHMARKED {
        let (harness, stacks) = (function.replace('.', ".Benchmark"), shop::stacks(function, age));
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
) -> (&'static str, Value) {
    let mut thread = Thread::default();
    thread.serve(random, handler, age);
    ("profile", thread.transaction(head, random, start, name))
}

fn chunk_with_spans(
    random: &mut Rng,
    mut head: Value,
    start: Timestamp,
    age: i64,
) -> Vec<(&'static str, Value)> {
    let (profiler, mut thread, mut items) = (hex_id(random, 32), Thread::default(), Vec::new());
    let second = |elapsed: f64| Value::from(start.as_second() as f64 + elapsed / 1e9);
    for (name, handler) in TRANSACTIONS.into_iter().cycle().take(6) {
        let began = thread.elapsed();
        thread.serve(random, handler, age);
        let trace = json!({"trace_id": hex_id(random, 32), "span_id": hex_id(random, 16), "data": {"thread.id": THREAD}});
        let contexts = json!({"profile": {"profiler_id": profiler}, "trace": trace});
        let transaction = json!({"event_id": hex_id(random, 32), "transaction": name, "start_timestamp": second(began), "timestamp": second(thread.elapsed()), "contexts": contexts});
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

#[derive(Default)]
struct Thread {
    stacks: IndexSet<Vec<String>>,
    /// Indexes into `stacks`.
    samples: Vec<usize>,
}

impl Thread {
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
            json!({"module": package, "function": name, "filename": file, "lineno": 9 + 3 * name.len(), "in_app": !function.starts_with('~')})
        };
        let sample = |(index, stack): (usize, &usize)| json!({"stack_id": stack, "thread_id": THREAD, time_key: time(index as f64 * SAMPLE_NANOSECONDS)});
        json!({
            "frames": Vec::from_iter(functions.into_iter().map(frame)),
            "stacks": stacks,
            "samples": Vec::from_iter(self.samples.iter().enumerate().map(sample)),
            "thread_metadata": {THREAD: {"name": "server"}},
        })
    }
}
