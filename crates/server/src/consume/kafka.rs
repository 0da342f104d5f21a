//! Messages from a Kafka consumer group. Offsets are committed only for messages that are in the archive.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use backon::{BlockingRetryable, ExponentialBuilder};
use perftrail_service::Consumed;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer as _};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use tokio::runtime::Runtime;

use super::consumer::{Batch, Consumer, KafkaSource};
use crate::signals::stop_signal;
use crate::upkeep::{DEFAULT_UPKEEP_INTERVAL, connect_to_index, start_upkeep};
use perftrail_web::Health;

/// How long a batch waits to fill.
const LINGER: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

impl KafkaSource<'_> {
    /// It fails only in a build without the feature `kafka`.
    pub fn check_supported() -> Result<()> {
        Ok(())
    }
}

impl Consumer {
    /// Returns after a signal. A batch that is not stored by then comes again at the next start.
    pub fn consume_kafka(&self, source: &KafkaSource, runtime: &Runtime) -> Result<()> {
        connect_to_index(&self.service)?;
        let member = join_group(source)?;
        let stop = runtime.spawn(runtime.block_on(async { stop_signal() })?);
        start_upkeep(&self.service, &Health::default(), DEFAULT_UPKEEP_INTERVAL);
        tracing::info!(topic = source.topic, group = source.group, "consuming");

        let backoff = ExponentialBuilder::new()
            .with_min_delay(FIRST_PAUSE)
            .with_max_delay(LONGEST_PAUSE)
            .without_max_times();
        while !stop.is_finished() {
            let (batch, offsets) = receive(&member, source.topic)?;
            if batch.messages.is_empty() {
                continue;
            }
            // Nothing more is read meanwhile, so an outage costs no memory.
            let store_unless_stopped =
                || if stop.is_finished() { Ok(None) } else { self.store(&batch).map(Some) };
            let stored = store_unless_stopped
                .retry(backoff)
                .notify(|error, _| tracing::warn!("{error}; it will be tried again"))
                .call()?;
            if let Some(consumed) = stored {
                commit(&member, &offsets, &consumed);
            }
        }
        Ok(self.service.profiles.write_manifests()?)
    }
}

fn join_group(source: &KafkaSource) -> Result<BaseConsumer> {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", source.brokers)
        .set("group.id", source.group)
        .set("auto.offset.reset", "earliest")
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false");
    for (key, value) in source.settings {
        if key.starts_with("enable.auto.") || key == "auto.commit.enable" {
            bail!("{key} cannot be set, since offsets must follow the archive");
        }
        config.set(key, value);
    }
    let member: BaseConsumer = config.create().map_err(|error| match error {
        // The library's own message would quote the value, which may be a password.
        KafkaError::ClientConfig(_, problem, key, _) => anyhow!("--kafka-setting {key}: {problem}"),
        other => anyhow!("cannot start the consumer: {other}"),
    })?;
    member.subscribe(&[source.topic]).context("cannot subscribe to --topic")?;
    Ok(member)
}

/// Returns a batch, and the offsets that follow it.
fn receive(member: &BaseConsumer, topic: &str) -> Result<(Batch, TopicPartitionList)> {
    let mut batch = Batch::default();
    let mut next_offsets = BTreeMap::new();
    let deadline = Instant::now() + LINGER;
    while !batch.is_full()
        && let Some(wait) = deadline.checked_duration_since(Instant::now())
    {
        match member.poll(wait) {
            None => {}
            Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => bail!("Kafka failed: {error}"),
            Some(Err(error)) => {
                tracing::warn!("{error}; check --brokers, --topic and --kafka-setting if this lasts")
            }
            Some(Ok(message)) => {
                next_offsets.insert(message.partition(), message.offset() + 1);
                let source = format!("{topic}/{}@{}", message.partition(), message.offset());
                batch.add(source, message.payload().unwrap_or_default());
            }
        }
    }
    let mut offsets = TopicPartitionList::new();
    for (partition, offset) in next_offsets {
        offsets.add_partition_offset(topic, partition, Offset::Offset(offset))?;
    }
    Ok((batch, offsets))
}

fn commit(member: &BaseConsumer, offsets: &TopicPartitionList, consumed: &Consumed) {
    for reason in &consumed.set_aside {
        tracing::warn!("set aside {reason}");
    }
    match member.commit(offsets, CommitMode::Sync) {
        Ok(()) => tracing::info!(stored = consumed.stored, duplicates = consumed.duplicates, "committed"),
        Err(error) => {
            tracing::warn!("the offsets were not committed, so these messages may come again: {error}")
        }
    }
}
