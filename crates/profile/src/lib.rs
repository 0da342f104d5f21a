//! Profiles: reading them, summarising them by function, and merging them into trees.
//!
//! Every format is [`read`] into one interned model, [`Profile`], which is checked on the way in,
//! so nothing after that can fail. Nothing here knows of storage or HTTP. Internal to perftrail:
//! no stable Rust API.

mod builder;
pub mod diff;
mod error;
pub mod export;
mod formats;
mod function;
mod in_app;
mod model;
mod neighbours;
mod summary;
mod tree;
mod unpack;
mod walk;

pub use error::{Notice, ProfileError, Reason};
pub use formats::call_tree::{MAX_MESSAGE_BYTES, Summary, read_summary};
pub use formats::envelope::{envelope_key, read_envelope};
pub use formats::folded::Counts;
pub use formats::pyroscope::{PushedSeries, read_push};
pub use formats::sentry::read as read_payload;
pub use formats::spans::Span;
pub use formats::{Contents, Item, ReadOptions, read, read_in_parts};
pub use function::Function;
pub use in_app::prefixes as in_app_prefixes;
pub use model::{Format, Origin, Profile, SampleType, Selection, Unit};
pub use neighbours::Neighbours;
pub use summary::{FunctionUsage, Row, Top, TopBuilder, Usage};
pub use tree::{CallTree, TreeBuilder, TreeFunction};
pub use unpack::{Encoding, MAX_PROFILE_BYTES, Reserve, unpack};
