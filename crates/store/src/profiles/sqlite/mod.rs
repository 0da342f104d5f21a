//! The index of profiles on SQLite, which one machine keeps in one file.
//!
//! A profile is summarised as one row for each function. The index is built from these terms, each of
//! which has a table in `migrations/profiles`:
//!
//! - A *part* holds the rows of one profile in one sample type, or of one chunk of a continuous profile
//!   clipped to one span. The rows are packed into one blob, because decoding a row costs a tenth of
//!   stepping to it in SQLite.
//! - A *bucket* groups the parts of one day that no filter tells apart: they have the same project,
//!   sample type, service, environment, release and so on. The table `members` lists its parts. A bucket
//!   without a transaction holds whole profiles. Only a transaction filter reads the other buckets, so a
//!   transaction's own profile is in one of each kind, and a clipped chunk only in the second.
//! - A bucket's *rollup* holds each function's sums and sketch over its older parts. The parts added since
//!   are *pending*. A query reads the rollup and the pending parts, and a write folds those into the
//!   rollup once they outweigh it.
//! - A *slice* is a part of those samples that have some labels. A filter on labels selects a bucket's
//!   members by their *label set*, and so reads parts and no rollups.
//! - A *reading* is a profile with totals since its process began. It gets its parts when it is *settled*.
//! - A *posting* says that a function appears in a part, so that finding examples unpacks no blobs.
//! - A *pending join* is a chunk and a span that overlap, and whose clipped part is still to be written.
//! - A *lane* is the numbered segments that one writer put into the archive in one hour. Its *position*
//!   is the last segment that the index has read. All lanes before the *watermark* hour are fully read.
//!
//! Each write is one transaction, which also advances the positions, so a crash never leaves half a
//! profile. To follow a write, start in `write` and go on to `parts`; to follow a query, in `buckets`.

mod appearances;
mod buckets;
mod by_function;
mod counts;
mod deletion;
mod digests;
mod distribution;
mod examples;
mod functions;
mod index;
mod joins;
mod label_sets;
mod labels;
mod packing;
mod parts;
mod positions;
mod postings;
mod ranking;
mod readings;
mod retention;
mod stored;
mod totals;
mod trends;
mod write;

pub use self::index::SqliteIndex;
