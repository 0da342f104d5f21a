//! Benchmarks over time, and the inbox of their changes.
//!
//! Points follow from runs, and findings from points; both are derived. Only a change's id, its
//! place and the decisions about it are events.

mod anchors;
mod check;
mod delivery;
pub(crate) mod findings;
mod glances;
mod grouping;
pub(crate) mod import;
mod inbox;
mod points;
mod query;
pub(crate) mod timeline;

pub use self::check::{Ancestry, Checked};
pub use self::findings::ChangedSeries;
pub use self::glances::{Focus, Sparkline};
pub use self::import::{Import, ImportedRow};
pub use self::inbox::{Change, ChangeFilter, ChangeList, ChangeOrder};
pub use self::query::{History, HistoryPoint, HistoryQuery, HistorySeries};
pub use self::timeline::Timeline;
