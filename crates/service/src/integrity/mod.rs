//! Checks a whole store, remakes its indexes, and copies it. These work on a store that cannot be opened.
//!
//! `events` and `objects` find the damage in the archive. [`verify`] reports it, and [`rebuild`] stops at it or
//! skips it. Both build new indexes in a `scratch` folder.

mod damage;
mod events;
mod objects;
mod rebuild;
pub(crate) mod scratch;
mod verify;

pub use self::damage::Damage;
pub use self::rebuild::{Rebuilt, copy_archive, rebuild, rebuild_with_clock};
pub use self::verify::{Verified, verify, verify_with_clock};
