//! Runs the program on paper: every stack that one call goes through, and samples of them.

use anyhow::{Context, Result};
use fastrand::Rng;

use crate::program::{Program, Work};
use crate::random::noise;

/// How much the distance between two samples varies.
const JITTER: f64 = 0.3;

/// A function of a [`Program`], at the line that it is running.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: usize,
    pub line: u32,
}

/// One way from the root to a line that takes time.
pub struct Stack {
    /// The root first.
    pub frames: Vec<Frame>,
    /// How often the last function is called this way.
    pub calls: f64,
    /// The time from the start of the root's call until this stack is done.
    end: f64,
}

/// The stacks of one call, in the order in which they run.
pub struct Stacks(Vec<Stack>);

impl Stack {
    pub fn passes_through(&self, function: usize) -> bool {
        self.frames.iter().any(|frame| frame.function == function)
    }

    pub fn ends_in(&self, function: usize) -> bool {
        self.frames.last().is_some_and(|frame| frame.function == function)
    }
}

impl Stacks {
    /// Calls the first function of `chain`. Each call of `next` on the way down takes the following one.
    pub fn of(program: &Program, chain: &[&str]) -> Result<Self> {
        let chain = chain.iter().map(|name| program.id_of(name)).collect::<Result<Vec<_>>>()?;
        let (&root, rest) = chain.split_first().context("a chain needs a root")?;
        let mut stacks = Self(Vec::new());
        stacks.add_call(program, &mut Vec::new(), root, 1.0, rest);
        Ok(stacks)
    }

    fn add_call(
        &mut self,
        program: &Program,
        path: &mut Vec<Frame>,
        function: usize,
        calls: f64,
        chain: &[usize],
    ) {
        for line in &program.function(function).lines {
            path.push(Frame { function, line: line.number });
            match (line.work, chain) {
                (Work::Own { nanoseconds }, _) => {
                    let end = self.nanoseconds() + calls * nanoseconds;
                    self.0.push(Stack { frames: path.clone(), calls, end });
                }
                (Work::Call { callee, times }, _) if !repeats_a_call(path, callee) => {
                    self.add_call(program, path, callee, calls * times, chain);
                }
                (Work::CallNext, [next, rest @ ..]) => self.add_call(program, path, *next, calls, rest),
                _ => {}
            }
            path.pop();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Stack> {
        self.0.iter()
    }

    /// How long the whole call takes.
    pub fn nanoseconds(&self) -> f64 {
        self.0.last().map_or(0.0, |stack| stack.end)
    }

    /// What a profiler sees that looks about every `interval` nanoseconds, in order.
    pub fn sample(&self, random: &mut Rng, interval: f64) -> Vec<&[Frame]> {
        let mut samples = Vec::new();
        let mut time = interval * random.f64();
        while let Some(stack) = self.0.get(self.0.partition_point(|stack| stack.end <= time)) {
            samples.push(&stack.frames[..]);
            time += interval * noise(random, JITTER);
        }
        samples
    }
}

/// Whether the last line of `path` has called `callee` further up already. Recursions end there.
fn repeats_a_call(path: &[Frame], callee: usize) -> bool {
    let caller = path[path.len() - 1];
    (1..path.len()).any(|depth| path[depth].function == callee && path[depth - 1] == caller)
}
