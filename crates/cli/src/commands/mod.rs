//! A file for each command, with its flags (`Args`), what it does (`run`), and how its result looks.

pub mod admin;
pub mod changes;
pub mod check;
pub mod compare;
pub mod consume;
pub mod demo;
pub mod detect;
pub mod examples;
pub mod explain;
pub mod functions;
pub mod history;
pub mod influx;
pub mod measure;
pub mod migrate;
pub mod profile;
pub mod rebuild;
pub mod record;
pub mod reference;
pub mod report;
pub mod runs;
pub mod serve;
