//! `perftrail consume`: `profiles-call-tree` messages, from Kafka or a file.

#[cfg(feature = "kafka")]
mod kafka;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use perftrail_service::profiles::{Consumed, Links, Message};
use perftrail_service::{Service, ServiceError};
use perftrail_text::{Lines, count};
use tokio::runtime::Runtime;

use crate::args::{RetentionArgs, key_value};
use crate::storage::DataArgs;
use crate::{Exit, output};

const MAX_BATCH_MESSAGES: usize = 4000;
const MAX_BATCH_BYTES: usize = 32 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// JSON Lines, a message on each; - for standard input
    #[arg(required_unless_present = "brokers")]
    file: Option<PathBuf>,
    /// Read from these Kafka brokers instead, like kafka-1:9092,kafka-2:9092
    #[arg(long, env = "PERFTRAIL_BROKERS", value_name = "HOSTS")]
    brokers: Option<String>,
    /// The topic to read
    #[arg(long, env = "PERFTRAIL_TOPIC", default_value = "profiles-call-tree")]
    topic: String,
    /// The consumer group, whose members share the topic's partitions
    #[arg(long, env = "PERFTRAIL_GROUP", default_value = "perftrail")]
    group: String,
    /// A setting of librdkafka, like security.protocol=SASL_SSL; repeatable, or one a line
    #[arg(long, env = "PERFTRAIL_KAFKA_SETTING", value_name = "KEY=VALUE", value_delimiter = '\n', value_parser = key_value, hide_env_values = true)]
    kafka_setting: Vec<(String, String)>,
    /// Where examples lead; may hold {project_id}, {profile_id}, {thread_id}, {start} and {end}
    #[arg(long, env = "PERFTRAIL_PROFILE_URL", value_name = "TEMPLATE")]
    profile_url: Option<String>,
    /// The same for continuous profiles [default: --profile-url]
    #[arg(long, env = "PERFTRAIL_CONTINUOUS_PROFILE_URL", value_name = "TEMPLATE")]
    continuous_profile_url: Option<String>,
    #[command(flatten)]
    retention: RetentionArgs,
    #[command(flatten)]
    data: DataArgs,
}

struct Sink {
    service: Arc<Service>,
    links: Links,
    retention_days: Option<u16>,
}

#[derive(Default)]
struct Batch {
    messages: Vec<Message>,
    bytes: usize,
}

pub fn run(args: &Args) -> Result<Exit> {
    let transaction = args.profile_url.clone().unwrap_or_default();
    let links =
        Links { continuous: args.continuous_profile_url.clone().unwrap_or(transaction.clone()), transaction };
    links.check()?;
    if args.file.is_none() && !cfg!(feature = "kafka") {
        bail!(
            "this perftrail was built without Kafka; build it with `--features kafka`, or give a file of JSON Lines"
        );
    }
    let (mut chosen, runtime) = (args.data.choose()?, Runtime::new()?);
    chosen.storage.profiles_only = true;
    let sink = Sink { service: chosen.open(&runtime)?, links, retention_days: args.retention.retention_days };
    #[cfg(feature = "kafka")]
    if args.file.is_none() {
        return kafka::consume(args, &sink, &runtime).map(|()| Exit::Done);
    }
    output::show_service_warnings();
    let file = args.file.as_deref().unwrap_or(Path::new("-"));
    consume_file(file, &sink).with_context(|| file.display().to_string())
}

fn consume_file(file: &Path, sink: &Sink) -> Result<Exit> {
    let source: Box<dyn std::io::Read> = if file == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(file)?)
    };
    let mut lines = Lines::new(source)?.of_any_total(perftrail_profile::MAX_MESSAGE_BYTES);
    let (mut batch, mut all, mut set_aside) = (Batch::default(), Consumed::default(), 0);
    let mut store = |batch: Batch| {
        let consumed = sink.store(&batch).context("it stopped; consuming it again is safe")?;
        consumed.set_aside.iter().for_each(output::error);
        (all.stored, all.duplicates) = (all.stored + consumed.stored, all.duplicates + consumed.duplicates);
        set_aside += consumed.set_aside.len();
        anyhow::Ok(())
    };
    let ending = loop {
        match lines.next_line() {
            Ok(Some((number, line))) => {
                if !line.trim().is_empty()
                    && batch.add(format!("{}:{number}", file.display()), line.as_bytes())
                {
                    store(std::mem::take(&mut batch))?;
                }
            }
            other => break other.map(drop),
        }
    };
    store(batch)?;
    ending.context("it is consumed up to this problem, and consuming it again is safe")?;
    if all.stored + all.duplicates + set_aside == 0 {
        bail!("it has no messages; give JSON Lines, one `profiles-call-tree` message on each");
    }
    output::status(format_args!(
        "Stored {}; {} were known already, and {set_aside} set aside",
        count(all.stored, "new profile"),
        all.duplicates
    ));
    sink.service.profiles()?.roll_up()?;
    Ok(if set_aside == 0 { Exit::Done } else { Exit::Failure })
}

impl Batch {
    /// Tells whether the batch is now full.
    fn add(&mut self, source: String, body: &[u8]) -> bool {
        self.bytes += body.len();
        self.messages.push(Message { source, body: body.to_vec().into() });
        self.messages.len() >= MAX_BATCH_MESSAGES || self.bytes >= MAX_BATCH_BYTES
    }
}

impl Sink {
    fn store(&self, batch: &Batch) -> Result<Consumed, ServiceError> {
        self.service.consume(&batch.messages, &self.links, self.retention_days)
    }
}
