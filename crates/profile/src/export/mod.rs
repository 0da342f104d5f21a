//! Writes a part of a profile in a format that other tools open.

mod merged;
mod pprof;
mod speedscope;

pub use self::pprof::pprof;
pub use self::speedscope::speedscope;
