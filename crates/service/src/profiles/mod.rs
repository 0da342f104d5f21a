//! Production's stored profiles.
//!
//! Profiles do not go through the event log, since there are far too many. A [`ProfileWriter`] puts them in
//! segments of the archive and adds their rows to the index, and [`Profiles`] answers questions from there.
//! The [`ProfileStore`] opens both on first use.

mod differences;
pub mod entries;
mod functions;
mod group_commit;
mod groups;
mod joins;
mod open;
mod overview;
mod reader;
pub mod records;
mod store;
mod upkeep;
mod writer;

pub use self::overview::{ActivitySeries, FunctionOverview};
pub use self::reader::Profiles;
pub use self::store::ProfileStore;
pub use self::writer::{Prepared, ProfileWriter};
