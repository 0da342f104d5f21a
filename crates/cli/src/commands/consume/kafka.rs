//! The consumer group. Offsets are committed only for messages that are in the archive.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use tokio::runtime::Runtime;

use super::{Args, Batch, Sink};
use crate::{output, server};

/// How long a batch waits to fill.
const LINGER: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub fn consume(args: &Args, sink: &Sink, runtime: &Runtime) -> Result<()> {
    output::start_log();
    sink.service.profiles()?;
    let consumer = connect(args)?;
    let stop = runtime.spawn(runtime.block_on(async { server::stop_signal() })?);
    server::start_upkeep(sink.service.clone());
    tracing::info!(topic = args.topic, group = args.group, "consuming");
    while !stop.is_finished() {
        let (batch, offsets) = receive(&consumer, &args.topic)?;
        let mut pause = Duration::from_millis(250);
        // Nothing more is read meanwhile, so an outage costs no memory.
        while !batch.messages.is_empty() && !stop.is_finished() {
            match sink.store(&batch) {
                Ok(consumed) => {
                    consumed.set_aside.iter().for_each(|reason| tracing::warn!("set aside {reason}"));
                    match consumer.commit(&offsets, CommitMode::Sync) {
                        Ok(()) => tracing::info!(
                            stored = consumed.stored,
                            duplicates = consumed.duplicates,
                            "committed"
                        ),
                        Err(error) => tracing::warn!(
                            "the offsets were not committed, so these messages may come again: {error}"
                        ),
                    }
                    break;
                }
                Err(error) => tracing::warn!("{error}; it will be tried again"),
            }
            pause = LONGEST_PAUSE.min(pause * 2);
            std::thread::sleep(pause);
        }
    }
    Ok(())
}

fn connect(args: &Args) -> Result<BaseConsumer> {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", args.brokers.as_deref().unwrap_or_default())
        .set("group.id", &args.group)
        .set("auto.offset.reset", "earliest");
    config.set("enable.auto.commit", "false").set("enable.auto.offset.store", "false");
    for (key, value) in &args.kafka_setting {
        if key.starts_with("enable.auto.") || key == "auto.commit.enable" {
            bail!("{key} cannot be set, since offsets must follow the archive");
        }
        config.set(key, value);
    }
    let consumer: BaseConsumer = config.create().map_err(|error| match error {
        // The library's own message would quote the value, which may be a password.
        KafkaError::ClientConfig(_, problem, key, _) => anyhow!("--kafka-setting {key}: {problem}"),
        other => anyhow!("cannot start the consumer: {other}"),
    })?;
    consumer.subscribe(&[&args.topic]).context("cannot subscribe to --topic")?;
    Ok(consumer)
}

/// A batch, and the offsets that follow it.
fn receive(consumer: &BaseConsumer, topic: &str) -> Result<(Batch, TopicPartitionList)> {
    let (mut batch, mut next, deadline) =
        (Batch::default(), std::collections::BTreeMap::new(), Instant::now() + LINGER);
    while let Some(wait) = deadline.checked_duration_since(Instant::now()) {
        match consumer.poll(wait) {
            None => {}
            Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => bail!("Kafka failed: {error}"),
            Some(Err(error)) => {
                tracing::warn!("{error}; check --brokers, --topic and --kafka-setting if this lasts")
            }
            Some(Ok(message)) => {
                next.insert(message.partition(), message.offset() + 1);
                if batch.add(
                    format!("{topic}/{}@{}", message.partition(), message.offset()),
                    message.payload().unwrap_or_default(),
                ) {
                    break;
                }
            }
        }
    }
    let mut offsets = TopicPartitionList::new();
    next.into_iter().try_for_each(|(partition, offset)| {
        offsets.add_partition_offset(topic, partition, Offset::Offset(offset))
    })?;
    Ok((batch, offsets))
}
