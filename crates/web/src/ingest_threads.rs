//! The threads on which profiles are taken in.
//!
//! Under load there are hundreds. Kept apart, they can give way to queries, and a query does not
//! leave freed memory in the allocator's arena of each.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    static THREADS: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_current_thread()
            .thread_name("ingest")
            .on_thread_start(give_way)
            .build()
            .expect("a runtime without I/O opens nothing that could fail")
    });
    THREADS.spawn_blocking(work)
}

fn give_way() {
    // Only Linux has a priority for each thread.
    if cfg!(target_os = "linux")
        && let Err(error) = rustix::process::nice(10)
    {
        tracing::debug!(%error, "ingest keeps the priority of queries");
    }
}
