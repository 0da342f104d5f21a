//! `perftrail consume`: `profiles-call-tree` messages, from Kafka or a file.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use perftrail_server::{Consumer, FileTotals, KafkaSource};
use perftrail_service::{DataFolder, LinkTemplates};
use perftrail_text::count;
use tokio::runtime::Runtime;

use crate::args::{RetentionArgs, key_value};
use crate::exit::Exit;
use crate::inputs::is_stdin;
use crate::output;
use crate::storage::DataArgs;

/// The arguments of `perftrail consume`.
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
    #[arg(
        long,
        env = "PERFTRAIL_KAFKA_SETTING",
        value_name = "KEY=VALUE",
        value_delimiter = '\n',
        value_parser = key_value,
        hide_env_values = true
    )]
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

pub fn run(args: &Args) -> Result<Exit> {
    let transaction = args.profile_url.clone().unwrap_or_default();
    let continuous = args.continuous_profile_url.clone().unwrap_or(transaction.clone());
    let links = LinkTemplates { transaction, continuous };
    links.check()?;
    if args.file.is_none() {
        KafkaSource::check_supported()?;
    }
    let mut folder = DataFolder::locate(&args.data.to_options())?;
    folder.storage.profiles_only = true;
    let runtime = Runtime::new()?;
    let service = Arc::new(folder.open(runtime.handle().clone())?);
    let consumer = Consumer { service, links, retention_days: args.retention.retention_days };

    if let Some(file) = &args.file {
        output::show_service_warnings();
        return consume_file(&consumer, file).with_context(|| file.display().to_string());
    }
    output::start_log();
    let brokers = args.brokers.as_deref().unwrap_or_default();
    let source =
        KafkaSource { brokers, topic: &args.topic, group: &args.group, settings: &args.kafka_setting };
    consumer.consume_kafka(&source, &runtime)?;
    Ok(Exit::Done)
}

fn consume_file(consumer: &Consumer, path: &Path) -> Result<Exit> {
    let file: Box<dyn Read> =
        if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let FileTotals { stored, duplicates, set_aside } =
        consumer.consume_file(&path.display().to_string(), file, |reason| output::error(reason))?;
    output::status(format_args!(
        "Stored {}; {duplicates} were known already, and {set_aside} set aside",
        count(stored, "new profile")
    ));
    // No server may be running to do this.
    consumer.service.profiles.roll_up()?;
    Ok(if set_aside == 0 { Exit::Done } else { Exit::Failure })
}
