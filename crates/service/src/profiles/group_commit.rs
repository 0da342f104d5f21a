//! Lets many requests share one durable write.
//!
//! The first request of a batch waits for the write that is under way, and then writes all that is waiting.
//! Batches thus grow with the load, and a lone request waits for nobody.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

/// What became of each item of a batch, or why the batch failed.
type Outcome<Fate> = Result<Vec<Fate>, String>;

/// The queue in which requests gather.
pub struct GroupCommit<Item, Fate> {
    queue: Mutex<Queue<Item, Fate>>,
    write_ended: Condvar,
}

struct Queue<Item, Fate> {
    /// The batch that is now forming.
    waiting: Vec<Item>,
    /// Where that batch will leave its outcome.
    outcome: Arc<OnceLock<Outcome<Fate>>>,
    is_writing: bool,
}

impl<Item, Fate: Clone> GroupCommit<Item, Fate> {
    pub fn new() -> Self {
        let queue = Queue { waiting: Vec::new(), outcome: Arc::default(), is_writing: false };
        Self { queue: Mutex::new(queue), write_ended: Condvar::new() }
    }

    /// Returns once `items` are written, with their part of the outcome. One `write` runs at a time.
    pub fn commit(&self, items: Vec<Item>, write: impl FnOnce(&[Item]) -> Outcome<Fate>) -> Outcome<Fate> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let mut queue = self.lock();
        let own = queue.waiting.len()..queue.waiting.len() + items.len();
        let outcome = queue.outcome.clone();
        queue.waiting.extend(items);
        if own.start == 0 {
            self.lead(queue, write);
        } else {
            drop(queue);
        }
        match outcome.wait() {
            Ok(fates) => Ok(fates[own].to_vec()),
            Err(cause) => Err(cause.clone()),
        }
    }

    /// Writes the forming batch, as soon as the one before it is done.
    fn lead(&self, queue: MutexGuard<Queue<Item, Fate>>, write: impl FnOnce(&[Item]) -> Outcome<Fate>) {
        let mut queue = self
            .write_ended
            .wait_while(queue, |queue| queue.is_writing)
            .unwrap_or_else(PoisonError::into_inner);
        queue.is_writing = true;
        let batch = std::mem::take(&mut queue.waiting);
        let outcome = std::mem::take(&mut queue.outcome);
        drop(queue);

        // A panic must not leave all later requests waiting.
        let written = catch_unwind(AssertUnwindSafe(|| write(&batch)))
            .unwrap_or_else(|_| Err("a bug in perftrail stopped the write; please report it".to_owned()));
        outcome.get_or_init(|| written);
        self.lock().is_writing = false;
        self.write_ended.notify_one();
    }

    fn lock(&self) -> MutexGuard<'_, Queue<Item, Fate>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
