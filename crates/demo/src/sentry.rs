//! Writes the envelopes of Sentry's SDKs, with profiles of transactions and chunks of continuous profiles.
//!
//! The long lists are written as text, since building them as JSON values is slow in an unoptimised build.

use std::fmt::Write;
use std::ops::Range;

use anyhow::Result;
use fastrand::Rng;
use indexmap::IndexSet;
use jiff::Timestamp;
use serde_json::json;

use crate::program::Program;
use crate::random::hex_id;
use crate::stacks::Frame;

const SAMPLE_NANOSECONDS: usize = 5_000_000;

/// A goroutine, and its stack at even intervals from the profile's start.
pub struct Thread<'a> {
    pub id: &'static str,
    pub name: &'static str,
    pub samples: Vec<&'a [Frame]>,
}

/// A transaction within a chunk.
pub struct Span {
    pub transaction: &'static str,
    pub thread_id: &'static str,
    /// Positions among its thread's samples.
    pub samples: Range<usize>,
}

/// An envelope that is being written.
pub struct Envelope {
    text: String,
    /// For each function of the program, the fields of its frames other than the line.
    frame_fields: Vec<String>,
}

impl Envelope {
    pub fn new(program: &Program) -> Self {
        let mut frame_fields = Vec::new();
        for function in program.functions() {
            frame_fields.push(format!(
                r#""module":"{}","function":"{}","filename":"{}","in_app":{}"#,
                function.package(),
                function.full_name(),
                function.file,
                function.is_in_app()
            ));
        }
        Self { text: "{}\n".to_owned(), frame_fields }
    }

    pub fn add_transaction(
        &mut self,
        name: &str,
        start: Timestamp,
        thread: Thread,
        random: &mut Rng,
    ) -> Result<()> {
        let fields = format!(
            r#""version":"1","event_id":"{}","timestamp":"{start}","transaction":{}"#,
            hex_id(random, 32),
            json!({"name": name, "active_thread_id": thread.id})
        );
        let time = |sample| format!(r#""elapsed_since_start_ns":{}"#, sample * SAMPLE_NANOSECONDS);
        self.add_profile("profile", &fields, &[thread], time)
    }

    /// Adds a chunk, and a transaction for each of its spans.
    pub fn add_chunk(
        &mut self,
        start: Timestamp,
        threads: &[Thread],
        spans: &[Span],
        random: &mut Rng,
    ) -> Result<()> {
        let profiler_id = hex_id(random, 32);
        let second = |sample: usize| start.as_second() as f64 + (sample * SAMPLE_NANOSECONDS) as f64 / 1e9;
        for span in spans {
            let trace = json!({
                "trace_id": hex_id(random, 32),
                "span_id": hex_id(random, 16),
                "data": {"thread.id": span.thread_id},
            });
            let transaction = json!({
                "event_id": hex_id(random, 32),
                "transaction": span.transaction,
                "start_timestamp": second(span.samples.start),
                "timestamp": second(span.samples.end),
                "contexts": {"profile": {"profiler_id": profiler_id}, "trace": trace},
            });
            self.add_item("transaction", &transaction.to_string())?;
        }
        let fields =
            format!(r#""version":"2","profiler_id":"{profiler_id}","chunk_id":"{}""#, hex_id(random, 32));
        self.add_profile("profile_chunk", &fields, threads, |sample| {
            format!(r#""timestamp":{}"#, second(sample))
        })
    }

    pub fn finish(self) -> String {
        self.text
    }

    /// `fields` are those of the payload, and `time` gives the field that times the sample at a position.
    fn add_profile(
        &mut self,
        kind: &str,
        fields: &str,
        threads: &[Thread],
        time: impl Fn(usize) -> String,
    ) -> Result<()> {
        let mut frames = IndexSet::new();
        let mut stacks = Vec::new();
        let mut samples = Vec::new();
        let mut names = Vec::new();
        for Thread { id, name, samples: sampled } in threads {
            names.push(format!(r#""{id}":{{"name":"{name}"}}"#));
            for (position, stack) in sampled.iter().enumerate() {
                if position == 0 || sampled[position - 1] != *stack {
                    let indexes: Vec<_> =
                        stack.iter().rev().map(|frame| frames.insert_full(*frame).0).collect();
                    stacks.push(indexes);
                }
                let stack_id = stacks.len() - 1;
                samples.push(format!(r#"{{"stack_id":{stack_id},"thread_id":"{id}",{}}}"#, time(position)));
            }
        }
        let frame =
            |frame: &Frame| format!(r#"{{{},"lineno":{}}}"#, self.frame_fields[frame.function], frame.line);
        let profile = format!(
            r#"{{"frames":[{}],"stacks":{stacks:?},"samples":[{}],"thread_metadata":{{{}}}}}"#,
            frames.iter().map(frame).collect::<Vec<_>>().join(","),
            samples.join(","),
            names.join(",")
        );
        self.add_item(kind, &format!(r#"{{"platform":"go",{fields},"profile":{profile}}}"#))
    }

    fn add_item(&mut self, kind: &str, payload: &str) -> Result<()> {
        writeln!(self.text, r#"{{"type":"{kind}","length":{}}}"#, payload.len())?;
        writeln!(self.text, "{payload}")?;
        Ok(())
    }
}
