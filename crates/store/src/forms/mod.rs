//! The stored forms: the JSON in which the archive and the index keep the model's types.
//!
//! Every later release must read what these wrote. So a form only ever gains optional keys, and keeps the
//! order of its fields, since some hashes and index keys are made from its text. What the fields mean is
//! said on the model's types. Nothing here reaches a route: the API has its own documents.

mod access;
mod changes;
mod comparison;
pub mod history;
mod profiles;
mod runs;
mod stored;

pub use self::stored::{Stored, as_stored, decode, decode_bytes, encode, with_sorted_keys};
