//! The bodies and queries of requests, and the answers to them, with a file for each topic.
//!
//! A type's name is that of its schema in the OpenAPI document, so it is part of the contract too. Most have
//! private fields: they are only ever converted from and to the model.

mod access;
mod bisection;
mod cause;
mod changes;
mod comparison;
mod deletions;
mod examples;
mod explanation;
mod functions;
mod history;
mod ingest;
mod problem;
mod runs;
mod site;
mod targets;
mod trees;

pub use self::access::*;
pub use self::bisection::*;
pub use self::cause::*;
pub use self::changes::*;
pub use self::comparison::*;
pub use self::deletions::*;
pub use self::examples::*;
pub use self::explanation::*;
pub use self::functions::*;
pub use self::history::*;
pub use self::ingest::*;
pub use self::problem::*;
pub use self::runs::*;
pub use self::site::*;
pub use self::targets::*;
pub use self::trees::*;
