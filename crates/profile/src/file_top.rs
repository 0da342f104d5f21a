//! Ranks the functions of a whole file, which may hold several profiles.

use bytes::Bytes;

use crate::error::{Notice, ProfileError};
use crate::formats::options::ReadOptions;
use crate::formats::read_in_parts;
use crate::model::{SampleType, Selection};
use crate::top::{Top, TopBuilder};

/// A file's functions in one sample type, and all the sample types that could have been asked for.
pub struct FileTop {
    pub top: Top,
    pub sample_types: Vec<SampleType>,
}

/// Why a file's functions could not be ranked.
#[derive(Debug, thiserror::Error)]
pub enum FileTopError {
    #[error(transparent)]
    Unreadable(#[from] ProfileError),
    /// No profile was left, and this is the first reason why one was skipped.
    #[error("{0}")]
    AllSkipped(String),
    #[error("the envelope holds no profile; give one with a `profile` or `profile_chunk` item")]
    NoProfile,
    #[error("{0}")]
    NoSampleType(String),
}

/// Adds up the profiles in `content`, which must already be [unpacked](crate::unpack()). The first profile's
/// sample types count for all. `warn` is told of whatever was skipped and is not routine.
pub fn top_of_file(
    content: &Bytes,
    options: &ReadOptions,
    sample_type_name: Option<&str>,
    warn: &mut dyn FnMut(&Notice),
) -> Result<FileTop, FileTopError> {
    let mut top = TopBuilder::default();
    let mut first = None;
    let notices = read_in_parts(content, options, &mut |profile| {
        let (_, index) = first.get_or_insert_with(|| {
            (profile.sample_types.clone(), profile.sample_type_named(sample_type_name))
        });
        if let Ok(sample_type) = *index {
            top.add(profile, &Selection { sample_type, ..Selection::default() });
        }
    })?;

    let mut problems = notices.iter().filter(|notice| !notice.reason.is_routine());
    let Some((sample_types, index)) = first else {
        return Err(match problems.next() {
            Some(problem) => FileTopError::AllSkipped(problem.to_string()),
            None => FileTopError::NoProfile,
        });
    };
    problems.for_each(warn);
    let index = index.map_err(FileTopError::NoSampleType)?;
    Ok(FileTop { top: top.finish(sample_types[index].clone()), sample_types })
}
