//! Decompression within a limit, so that a bomb costs no more than a large profile.

use std::io::Read;

use bytes::Bytes;

use crate::error::ProfileError;

pub const MAX_PROFILE_BYTES: usize = 200 << 20;

/// Asked before each further stretch of memory is filled; false refuses it.
pub type Reserve<'a> = &'a mut dyn FnMut(usize) -> bool;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Encoding {
    Gzip,
    Zlib,
    Brotli,
    Zstd,
}

impl Encoding {
    pub fn decode(self, packed: &[u8], reserve: Reserve) -> Result<Bytes, ProfileError> {
        const STEP: usize = 1 << 18;
        let broken = |error| ProfileError::malformed(&format!("{self:?} data").to_lowercase(), error);
        let mut decoder: Box<dyn Read> = match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
            Self::Brotli => Box::new(brotli_decompressor::Decompressor::new(packed, 1 << 14)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(packed).map_err(broken)?),
        };
        let mut unpacked = Vec::with_capacity(packed.len().saturating_mul(16).min(STEP));
        loop {
            let added = decoder.by_ref().take(STEP as u64).read_to_end(&mut unpacked).map_err(broken)?;
            if unpacked.len() > MAX_PROFILE_BYTES {
                return Err(ProfileError::TooLarge);
            }
            if !reserve(added) {
                return Err(ProfileError::Busy);
            }
            if added < STEP {
                return Ok(unpacked.into());
            }
        }
    }
}

/// A file's content: decompressed if it is gzip, zstd, or brotli around JSON, as Sentry's SDKs send it.
pub fn unpack(raw: &Bytes, reserve: Reserve) -> Result<Bytes, ProfileError> {
    // Brotli has no signature, so only what comes out can tell.
    let is_brotli = || {
        let mut start = [0; 2];
        !raw.starts_with(b"{")
            && brotli_decompressor::Decompressor::new(&raw[..], 1 << 12).read_exact(&mut start).is_ok()
            && matches!(&start, b"{\"" | b"{}")
    };
    match raw[..] {
        _ if raw.len() > MAX_PROFILE_BYTES => Err(ProfileError::TooLarge),
        [0x1f, 0x8b, ..] => {
            // A pprof file is gzipped already, and often gets gzipped again.
            let once = Encoding::Gzip.decode(raw, reserve)?;
            if once.starts_with(&[0x1f, 0x8b]) { Encoding::Gzip.decode(&once, reserve) } else { Ok(once) }
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Encoding::Zstd.decode(raw, reserve),
        _ if is_brotli() => Encoding::Brotli.decode(raw, reserve),
        _ => Ok(raw.clone()),
    }
}
