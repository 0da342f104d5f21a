//! What the sources of messages share: their batches, and where those go.

use std::sync::Arc;

use perftrail_service::{Consumed, LinkTemplates, Message, Service, ServiceError};

const MAX_BATCH_MESSAGES: usize = 4000;
const MAX_BATCH_BYTES: usize = 32 << 20;

/// Stores summaries of profiles. Storing the same again changes nothing, so any source can be read twice.
pub struct Consumer {
    pub service: Arc<Service>,
    pub links: LinkTemplates,
    /// It takes precedence over the messages' own.
    pub retention_days: Option<u16>,
}

/// Which topic to read, from where, and as whom.
pub struct KafkaSource<'a> {
    pub brokers: &'a str,
    pub topic: &'a str,
    pub group: &'a str,
    /// Further settings of librdkafka.
    pub settings: &'a [(String, String)],
}

/// Messages that are stored with one durable write.
#[derive(Default)]
pub(super) struct Batch {
    pub messages: Vec<Message>,
    bytes: usize,
}

impl Batch {
    pub fn add(&mut self, source: String, body: &[u8]) {
        self.bytes += body.len();
        self.messages.push(Message { source, body: body.to_vec().into() });
    }

    pub fn is_full(&self) -> bool {
        self.messages.len() >= MAX_BATCH_MESSAGES || self.bytes >= MAX_BATCH_BYTES
    }
}

impl Consumer {
    pub(super) fn store(&self, batch: &Batch) -> Result<Consumed, ServiceError> {
        self.service.ingest.consume(&batch.messages, &self.links, self.retention_days)
    }
}
