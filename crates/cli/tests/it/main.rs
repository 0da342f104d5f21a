//! The real binary, as users and scripts see it. Ignored tests need `scripts/integration.sh`.

mod accuracy;
mod captures;
mod compare;
mod influxdb;
mod metadata;
mod publishing;
mod runs;
#[path = "../../../influx/tests/it/stand_in.rs"]
mod stand_in;
mod support;
