//! Everything that adds a benchmark run to the store, or withdraws one.

mod attach;
mod import;
mod recorder;

pub use self::recorder::Recorder;
