//! The HTTP API as both ends see it: its [`documents`], and the [`Client`] that the command line uses.
//!
//! A document is the JSON form of a type of the model, and [`Documented`] leads from the one to the other.
//! The documents are a contract: they only ever gain keys. They are separate from the model and from the
//! store's forms, so each of the three can change without the others. `--format json` prints these same
//! documents, and their comments are the descriptions in `/api/v1/openapi.json`.
//!
//! The routes that serve them are in the `web` crate. Nothing here knows of SQL or of pages. Internal to
//! perftrail: no stable Rust API.

mod client;
mod documented;
pub mod documents;

pub use self::client::{Client, ClientError};
pub use self::documented::{AsDocument, Documented};
