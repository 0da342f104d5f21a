//! What a build without the feature `kafka` says when it is asked for Kafka.

use anyhow::{Result, bail};
use tokio::runtime::Runtime;

use super::consumer::{Consumer, KafkaSource};

impl KafkaSource<'_> {
    /// Lets a command refuse before it creates anything.
    pub fn check_supported() -> Result<()> {
        bail!(
            "this perftrail was built without Kafka; \
             build it with `--features kafka`, or give a file of JSON Lines"
        );
    }
}

impl Consumer {
    pub fn consume_kafka(&self, _: &KafkaSource, _: &Runtime) -> Result<()> {
        KafkaSource::check_supported()
    }
}
