//! Gets a profile's bytes from a file or a stream, within the limit on its size.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;
use memmap2::MmapMut;

use crate::error::ProfileError;
use crate::unpack::MAX_PROFILE_BYTES;

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Why the bytes of a profile could not be got. The messages leave it to the caller to name the file.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("it is a folder; give the files in it")]
    Folder,
    #[error("cannot open it: {0}")]
    Open(io::Error),
    #[error(transparent)]
    Read(#[from] io::Error),
    #[error("{}", ProfileError::TooLarge)]
    TooLarge,
}

pub fn read_file(path: &Path) -> Result<Bytes, FileError> {
    if path.is_dir() {
        return Err(FileError::Folder);
    }
    let file = File::open(path).map_err(FileError::Open)?;
    let size = path.metadata()?.len();
    if size > MAX_PROFILE_BYTES as u64 {
        return Err(FileError::TooLarge);
    }
    if cfg!(target_os = "linux") && size as usize >= HUGE_PAGE_BYTES / 2 {
        return read_into_huge_pages(file, size as usize);
    }
    read_bounded(file, size as usize)
}

/// Touching ordinary pages for the first time takes longer than parsing a profile from them.
fn read_into_huge_pages(mut file: File, size: usize) -> Result<Bytes, FileError> {
    let mut memory = MmapMut::map_anon(size.next_multiple_of(HUGE_PAGE_BYTES))?;
    // It is only advice, which a kernel without huge pages refuses.
    #[cfg(target_os = "linux")]
    memory.advise(memmap2::Advice::HugePage).ok();
    file.read_exact(&mut memory[..size])?;
    let bytes = Bytes::from_owner(memory).slice(..size);
    // The file may have grown since its size was taken.
    let rest = read_stream(file)?;
    if rest.is_empty() { Ok(bytes) } else { read_stream(Read::chain(&*bytes, &*rest)) }
}

pub fn read_stream(stream: impl Read) -> Result<Bytes, FileError> {
    read_bounded(stream, 0)
}

/// The limit is checked here too, since a pipe has no size and a file may grow.
fn read_bounded(source: impl Read, expected_size: usize) -> Result<Bytes, FileError> {
    let mut bytes = Vec::with_capacity(expected_size);
    source.take(MAX_PROFILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_PROFILE_BYTES {
        return Err(FileError::TooLarge);
    }
    Ok(bytes.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_has_grown_is_read_to_its_end() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml");
        let whole = std::fs::read(&path).unwrap();
        for earlier_size in [10, whole.len()] {
            assert_eq!(read_into_huge_pages(File::open(&path).unwrap(), earlier_size).unwrap(), whole);
        }
    }
}
