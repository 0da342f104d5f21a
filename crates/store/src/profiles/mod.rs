//! The index of profiles: one set of whole queries, [`ProfileIndex`], on SQLite or on ClickHouse.
//!
//! An [`Entry`] goes in for each profile and each span. Queries add up the rows of [`Part`]s: a part is a
//! whole profile, the piece of a continuous profile's chunk that lies within one span, or the slice of a
//! profile that has some labels.

mod answers;
pub mod clickhouse;
mod entry;
mod index;
mod new_part;
mod sqlite;
mod window;

pub use self::answers::LINK_FIELDS;
pub use self::clickhouse::ClickHouseIndex;
pub use self::entry::{
    Availability, Difference, Entry, IndexedSegment, JoinScope, Mark, NANOSECONDS_PER_DAY, Part, PartRows,
    ProfileInfo, Reading, StoredProfile, timestamp,
};
pub use self::index::ProfileIndex;
pub use self::sqlite::SqliteIndex;
