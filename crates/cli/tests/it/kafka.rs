//! The consumer, against librdkafka's mock cluster over TCP.

use std::process::{Child, Command};
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::consume::message;
use crate::engines::{Bucket, ClickHouse};
use crate::support::{Workspace, eventually};

const TOPIC: &str = "profiles-call-tree";

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
#[ignore = "needs ClickHouse and S3"]
fn offsets_follow_the_archive_through_a_kill_and_an_outage() {
    let workspace = Workspace::new();
    let bucket = Bucket::new();
    let clickhouse = ClickHouse::start();
    let cluster = MockCluster::new(1).unwrap();
    workspace.run(&format!("migrate up --archive {} --clickhouse {}", bucket.url, clickhouse.url)).exits(0);
    cluster.create_topic(TOPIC, 2, 1).unwrap();
    let mut config = ClientConfig::new();
    let producer: BaseProducer =
        config.set("bootstrap.servers", cluster.bootstrap_servers()).create().unwrap();
    let observer: BaseConsumer = config.set("group.id", "perftrail").create().unwrap();
    let produce = |numbers: std::ops::Range<u64>| {
        for number in numbers {
            let body = if number == 7 { "not JSON".to_owned() } else { message(number).to_string() };
            producer
                .send(BaseRecord::<(), _>::to(TOPIC).partition(number as i32 % 2).payload(&body))
                .unwrap();
        }
        producer.flush(Duration::from_secs(30)).unwrap();
    };
    let committed = || {
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(TOPIC, 0, 1);
        let offsets = observer.committed_offsets(partitions, Duration::from_secs(30)).unwrap();
        offsets
            .elements()
            .iter()
            .map(|partition| if let Offset::Offset(offset) = partition.offset() { offset } else { 0 })
            .sum::<i64>()
    };
    let start = || {
        let mut command = workspace.command(&format!(
            "consume --brokers {} --kafka-setting session.timeout.ms=6000",
            cluster.bootstrap_servers()
        ));
        Running(command.stderr(std::fs::File::create(workspace.path("log")).unwrap()).spawn().unwrap())
    };
    let has_logged = |text: &str| String::from_utf8_lossy(&workspace.read("log")).contains(text);

    let consumer = start();
    produce(1..101);
    eventually("the first messages are committed", || committed() == 100);
    assert!(has_logged("set aside profiles-call-tree/1@3"));
    // Killed with a batch half in ClickHouse, and S3 gone.
    clickhouse.control("fail/3");
    produce(101..201);
    eventually("an insert fails", || has_logged("the answer was lost"));
    bucket.set_reachable(false);
    produce(201..301);
    eventually("the archive fails", || has_logged("the archive cannot"));
    drop(consumer);
    assert!(committed() <= 200);
    bucket.set_reachable(true);

    let mut consumer = start();
    eventually("all messages are committed", || committed() == 300);
    let indexed = || clickhouse.sql("SELECT uniqExact(id) FROM perftrail_profiles_local WHERE is_complete");
    eventually("the killed consumer's backlog is indexed", || indexed() == "299");
    assert!(
        Command::new("sh").args(["-c", &format!("kill {}", consumer.0.id())]).status().unwrap().success()
    );
    assert_eq!(consumer.0.wait().unwrap().code(), Some(0));
    let expected = (300 * 301 / 2 - 7) * 1_000_000_u64;
    assert_eq!(
        clickhouse.sql("SELECT count(), sum(sum) FROM functions_examples_local WHERE name = 'work'"),
        format!("299\t{expected}")
    );
    for command in ["migrate down --to 0 --yes", "migrate up", "rebuild"] {
        workspace.run(command).exits(0);
    }
    assert_eq!(workspace.json("functions")["functions"][0]["charged"], expected);
}
