//! Takes in `profiles-call-tree` messages in batches, from a file or from Kafka.

mod consumer;
mod file;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(not(feature = "kafka"))]
mod without_kafka;

pub use self::consumer::{Consumer, KafkaSource};
pub use self::file::FileTotals;
