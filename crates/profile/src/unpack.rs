//! Decompression within a limit, so that a bomb costs no more than a large profile.

use std::io::Read;

use bytes::Bytes;

use crate::error::ProfileError;

/// The largest size of a profile after decompression.
pub const MAX_PROFILE_BYTES: usize = 200 << 20;

pub(crate) const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

/// How many bytes are decompressed between two checks of the limit and of the caller's budget.
const STEP_BYTES: usize = 1 << 18;
/// A guess at how well profiles compress, which sizes the first allocation.
const EXPECTED_RATIO: usize = 16;
const BROTLI_BUFFER_BYTES: usize = 1 << 14;
const BROTLI_PROBE_BUFFER_BYTES: usize = 1 << 12;

/// The caller's memory budget. It is given the size of each piece that is decompressed, and returns false to
/// stop with [`ProfileError::Busy`].
pub type Reserve<'a> = &'a mut dyn FnMut(usize) -> bool;

/// A compression format in which profiles arrive.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Encoding {
    Gzip,
    Zlib,
    Brotli,
    Zstd,
}

impl Encoding {
    /// Decompresses up to [`MAX_PROFILE_BYTES`], and no more than `reserve` allows.
    pub fn decode(self, packed: &[u8], reserve: Reserve) -> Result<Bytes, ProfileError> {
        let broken = |error| ProfileError::malformed(&format!("{self:?} data").to_lowercase(), error);
        let mut decoder: Box<dyn Read> = match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
            Self::Brotli => Box::new(brotli_decompressor::Decompressor::new(packed, BROTLI_BUFFER_BYTES)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(packed).map_err(broken)?),
        };
        let mut unpacked = Vec::with_capacity(packed.len().saturating_mul(EXPECTED_RATIO).min(STEP_BYTES));
        loop {
            let added =
                decoder.by_ref().take(STEP_BYTES as u64).read_to_end(&mut unpacked).map_err(broken)?;
            if unpacked.len() > MAX_PROFILE_BYTES {
                return Err(ProfileError::TooLarge);
            }
            if !reserve(added) {
                return Err(ProfileError::Busy);
            }
            if added < STEP_BYTES {
                return Ok(unpacked.into());
            }
        }
    }
}

/// Gives a file's content, decompressed if it is gzip, zstd, or brotli around JSON, as Sentry's SDKs send it.
pub fn unpack(raw: &Bytes, reserve: Reserve) -> Result<Bytes, ProfileError> {
    if raw.len() > MAX_PROFILE_BYTES {
        return Err(ProfileError::TooLarge);
    }
    if raw.starts_with(GZIP_MAGIC) {
        // A pprof file is gzipped already, and often gets gzipped again.
        let once = Encoding::Gzip.decode(raw, reserve)?;
        if once.starts_with(GZIP_MAGIC) { Encoding::Gzip.decode(&once, reserve) } else { Ok(once) }
    } else if raw.starts_with(ZSTD_MAGIC) {
        Encoding::Zstd.decode(raw, reserve)
    } else if is_brotli_json(raw) {
        Encoding::Brotli.decode(raw, reserve)
    } else {
        Ok(raw.clone())
    }
}

/// Brotli has no signature, so the only test is whether the first two bytes that come out open a JSON object.
fn is_brotli_json(raw: &[u8]) -> bool {
    if raw.starts_with(b"{") {
        return false;
    }
    let mut decoder = brotli_decompressor::Decompressor::new(raw, BROTLI_PROBE_BUFFER_BYTES);
    let mut start = [0; 2];
    decoder.read_exact(&mut start).is_ok() && matches!(&start, b"{\"" | b"{}")
}
