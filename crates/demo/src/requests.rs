//! Production's profiles of requests: one for each transaction, and continuous ones with spans.

use anyhow::{Context, Result};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use perftrail_model::{Upload, UploadKind};

use crate::deployment::Deployment;
use crate::program::Program;
use crate::random::noise;
use crate::sentry::{Envelope, Span, Thread};
use crate::stacks::{Frame, Stacks};

/// Each transaction's name and its handler.
const TRANSACTIONS: [(&str, &str); 3] =
    [("POST /checkout", "api.Checkout"), ("GET /search", "api.Search"), ("GET /product/:id", "api.Product")];
/// What a request passes through before its handler.
const MIDDLEWARE: [&str; 5] = [
    "net/http.(*conn).serve",
    "api.WithRecovery.func1",
    "api.WithLogging.func1",
    "net/http.(*ServeMux).ServeHTTP",
    "api.WithAuth.func1",
];
/// The detector sums profiles in intervals of this length. Each turn stays within one hour of the clock, so
/// the sums, and thus the findings, are the same at any time of day.
const HOURS_BETWEEN_PROFILES: i64 = 6;
const HOURS_BETWEEN_CHUNKS: i64 = 7 * HOURS_BETWEEN_PROFILES;
/// A sample stands for this many nanoseconds of the model. A request does its work thousands of times over.
const MODEL_INTERVAL: f64 = 900.0;
/// The goroutines that serve requests in a chunk.
const CONNECTIONS: [&str; 2] = ["71", "94"];

pub fn stacks_of(program: &Program, handler: &str) -> Result<Stacks> {
    Stacks::of(program, &[&MIDDLEWARE[..], &[handler]].concat())
}

/// All of a deployment's profiles of requests.
pub fn envelope(deployment: &Deployment, now: Timestamp, random: &mut Rng) -> Result<Upload> {
    let server = Server::of(&deployment.program)?;
    let mut envelope = Envelope::new(&deployment.program);
    let start_in =
        |hour: i64, random: &mut Rng| now - SignedDuration::from_mins(60 * hour + random.i64(2..55));
    for hour in deployment.turns(HOURS_BETWEEN_PROFILES) {
        for (name, stacks) in &server.transactions {
            let thread = Thread { id: CONNECTIONS[0], name: "connection", samples: serve(stacks, random) };
            envelope.add_transaction(name, start_in(hour, random), thread, random)?;
        }
    }
    for hour in deployment.turns(HOURS_BETWEEN_CHUNKS) {
        let (threads, spans) = server.chunk(random)?;
        envelope.add_chunk(start_in(hour, random), &threads, &spans, random)?;
    }
    Ok(Upload {
        kind: UploadKind::Envelope,
        body: envelope.finish().into(),
        overrides: deployment.overrides(),
    })
}

/// The samples of one request. Now and then it is a large one.
fn serve<'a>(stacks: &'a Stacks, random: &mut Rng) -> Vec<&'a [Frame]> {
    let size = noise(random, 0.1) * if random.u8(..40) == 0 { 2.0 } else { 1.0 };
    stacks.sample(random, MODEL_INTERVAL / size)
}

/// What the goroutines of a running server do.
struct Server {
    transactions: Vec<(&'static str, Stacks)>,
    collector: Stacks,
    /// The function in which a connection waits for its next request.
    waiting: usize,
}

impl Server {
    fn of(program: &Program) -> Result<Self> {
        let mut transactions = Vec::new();
        for (name, handler) in TRANSACTIONS {
            transactions.push((name, stacks_of(program, handler)?));
        }
        Ok(Self {
            transactions,
            collector: Stacks::of(program, &["runtime.gcBgMarkWorker"])?,
            waiting: program.id_of("bufio.(*Reader).Peek")?,
        })
    }

    /// Each connection serves every transaction once, while the garbage collector comes and goes.
    fn chunk(&self, random: &mut Rng) -> Result<(Vec<Thread<'_>>, Vec<Span>)> {
        let mut threads = Vec::new();
        let mut spans = Vec::new();
        for id in CONNECTIONS {
            let mut samples = Vec::new();
            let mut transactions: Vec<_> = self.transactions.iter().collect();
            random.shuffle(&mut transactions);
            for (name, stacks) in transactions {
                let first = samples.len();
                samples.extend(serve(stacks, random));
                spans.push(Span { transaction: name, thread_id: id, samples: first..samples.len() });
                let idle = stacks.iter().find(|stack| stack.passes_through(self.waiting));
                let idle = idle.context("a connection never waits")?;
                samples.extend(std::iter::repeat_n(&idle.frames[..], random.usize(5..25)));
            }
            threads.push(Thread { id, name: "connection", samples });
        }
        let mut samples = Vec::new();
        while samples.len() < threads[0].samples.len() {
            samples.extend(self.collector.sample(random, self.collector.nanoseconds() / 60.0));
        }
        samples.truncate(threads[0].samples.len());
        threads.push(Thread { id: "4", name: "GC worker", samples });
        Ok((threads, spans))
    }
}
