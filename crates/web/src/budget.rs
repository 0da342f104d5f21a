//! The memory that all requests with profiles may take together.

use std::sync::Arc;

use perftrail_profile::{MAX_PROFILE_BYTES, ProfileError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// What a request costs apart from its bytes. It also keeps the number of requests to about 400.
pub const REQUEST_BYTES: usize = 1 << 20;
const ANONYMOUS_BYTES: usize = 64 << 20;

/// Bytes that requests can reserve. Nothing ever waits for them: under overload, a quick refusal beats a queue.
#[derive(Clone)]
pub struct Budget {
    /// It has room for the largest request, both packed and unpacked.
    known: Arc<Semaphore>,
    /// For envelopes whose key is still unread, so that strangers cannot crowd out the others.
    anonymous: Arc<Semaphore>,
}

/// One request's share of the budget, which is given back when this is dropped.
pub struct Reservation(OwnedSemaphorePermit);

impl Default for Budget {
    fn default() -> Self {
        Self {
            known: Arc::new(Semaphore::new(2 * MAX_PROFILE_BYTES + REQUEST_BYTES)),
            anonymous: Arc::new(Semaphore::new(ANONYMOUS_BYTES)),
        }
    }
}

impl Budget {
    pub fn admit(&self, is_anonymous: bool) -> Result<Reservation, ProfileError> {
        let bytes = if is_anonymous { &self.anonymous } else { &self.known };
        bytes
            .clone()
            .try_acquire_many_owned(REQUEST_BYTES as u32)
            .map(Reservation)
            .map_err(|_| ProfileError::Busy)
    }
}

impl Reservation {
    /// Tells whether there was room.
    pub fn grow(&mut self, bytes: usize) -> bool {
        let Ok(more) = self.0.semaphore().clone().try_acquire_many_owned(bytes as u32) else { return false };
        self.0.merge(more);
        true
    }
}
