//! How one function's charged value is distributed over many parts.

use std::io;

use perftrail_stats::Sketch;
use smallvec::SmallVec;

use super::packing::{PackedRow, pack_bucket, unpack_sketch};

/// Beyond this size, the packed buckets would take more memory than their sketch.
const MAX_PACKED_BYTES: usize = 4096;
/// Most functions are rare, and their few values then need no allocation.
const INLINE_BYTES: usize = 32;

/// Values are first only appended, because thousands of sketches do not fit the CPU's cache.
#[derive(Default)]
pub struct Distribution {
    sketch: Option<Box<Sketch>>,
    /// The buckets that `sketch` still lacks.
    packed: SmallVec<[u8; INLINE_BYTES]>,
}

impl Distribution {
    #[inline(always)]
    pub fn add(&mut self, row: &PackedRow) -> io::Result<()> {
        match row.sketch {
            Some(sketch) => self.packed.extend_from_slice(sketch),
            None => pack_bucket(Sketch::bucket_of(row.usage.charged), 1, &mut self.packed),
        }
        if self.packed.len() > MAX_PACKED_BYTES {
            unpack_sketch(&self.packed, self.sketch.get_or_insert_default())?;
            self.packed.clear();
        }
        Ok(())
    }

    /// Each call builds it anew.
    pub fn sketch(&self) -> io::Result<Sketch> {
        let mut sketch = self.sketch.as_deref().cloned().unwrap_or_default();
        unpack_sketch(&self.packed, &mut sketch)?;
        Ok(sketch)
    }
}
