//! The threads on which profiles are taken in.
//!
//! Under load there are hundreds. Queries that ran on any of them would leave their freed memory
//! in every arena of the allocator.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    static THREADS: LazyLock<Runtime> = LazyLock::new(|| {
        let built = Builder::new_current_thread().thread_name("ingest").build();
        built.expect("a runtime without I/O opens nothing that could fail")
    });
    THREADS.spawn_blocking(work)
}
