//! The HTTP API, the dashboard, and the routes on which Sentry's SDKs and Pyroscope's clients send profiles.
//!
//! [`router`] puts them together. A request passes `observe` (log and metrics), `access` (who may do what)
//! and `budget` (memory), and then reaches a handler in `routes` or a page in `dashboard`. `dashboard/mod.rs` says how to add
//! a page. The command line calls this same router, within its process or over the network.
//!
//! A handler only translates: from the `api` crate's documents to the model and back, and from a
//! `ServiceError` to a status. The service does the work, and there is no SQL here. Internal to perftrail: no
//! stable Rust API.

mod access;
mod app;
mod blocking;
mod body;
mod budget;
mod cors;
mod dashboard;
mod extract;
mod gaps;
mod health;
mod links;
mod metrics;
mod observe;
mod openapi;
mod problem;
mod router;
mod routes;
mod sessions;
mod spool;

pub use self::access::OIDC_CALLBACK;
pub use self::app::{DEFAULT_REQUEST_MEMORY_MIB, DEFAULT_RETENTION_DAYS, Settings};
pub use self::dashboard::{ASSETS, Report, comparison_report};
pub use self::health::{Duty, DutyState, Health, Undelivered};
pub use self::links::change_url;
pub use self::router::router;
pub use self::sessions::SignIn;
