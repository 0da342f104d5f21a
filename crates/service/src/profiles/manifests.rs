//! Reads and extends the manifests, which list the segments that a lane should have.

use perftrail_store::segments::Lane;
use perftrail_store::{Archive, Manifest, StoreError, default_if_damaged};

/// A damaged manifest proves nothing, and is replaced when it is next written. `verify` reports it.
pub fn readable_manifest(archive: &Archive, lane: &Lane) -> Result<Manifest, StoreError> {
    default_if_damaged(archive.manifest(lane))
}

/// `segments` are sequence numbers, each with its day of expiry.
pub(super) fn add_to_manifest(
    archive: &Archive,
    lane: &Lane,
    segments: impl IntoIterator<Item = (u64, i64)>,
) -> Result<(), StoreError> {
    let mut manifest = readable_manifest(archive, lane)?;
    let listed = manifest.segments.len();
    manifest.segments.extend(segments);
    if manifest.segments.len() > listed { archive.put_manifest(lane, &manifest) } else { Ok(()) }
}
