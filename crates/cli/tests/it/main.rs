//! The real binary, as users and scripts see it. Ignored tests need `scripts/integration.sh`.

mod accuracy;
mod ancestry;
mod bisect;
mod captures;
mod check;
mod checkout;
mod clickhouse;
mod compare;
mod consume;
mod contract;
mod dashboard;
mod deliveries;
mod detect;
mod engines;
mod events;
mod explain;
mod faults;
mod fleet;
mod functions;
mod harnesses;
mod history;
mod influxdb;
#[cfg(feature = "kafka")]
mod kafka;
mod levels;
mod lines;
mod manual;
mod measure;
mod measure_harnesses;
mod metadata;
mod noise;
mod profile_captures;
mod publishing;
mod pull_requests;
mod runs;
mod sdks;
mod server;
mod serving;
#[path = "../../../influx/tests/it/stand_in.rs"]
mod stand_in;
mod support;
mod walkthrough;
