//! The time, which tests can take control of.

use std::sync::Arc;

use jiff::Timestamp;

/// Tells the current time. Retention and quiet jobs depend on it, so tests pass a clock of their own.
#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> Timestamp + Send + Sync>);

impl Clock {
    pub fn new(now: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self(Arc::new(now))
    }

    pub(crate) fn now(&self) -> Timestamp {
        (self.0)()
    }

    /// Hours since 1970.
    pub(crate) fn hour(&self) -> i64 {
        self.now().as_second().div_euclid(3600)
    }
}
