//! Recognises a profile by its content, and passes it to that format's reader. Each format has a file.
//!
//! # Adding a format
//!
//! 1. Add a variant to [`Format`], and write a module here with a `read` function; `folded.rs` is the
//!    shortest example. It interns frames and stacks with a [`Builder`](crate::builder::Builder), which
//!    enforces the limits, collects the samples in tracks, and returns `builder.finish(..)`. It reports
//!    what it skips with [`Notice::add`], and a damaged file with [`ProfileError::malformed`].
//! 2. Recognise it by content, never by file name. For JSON, add a [`JsonKind`] and a key that gives it away
//!    in `json.rs`, and an arm in [`read_json`]. Test for a binary format in [`read_any`], and for text in
//!    [`read_text`], ahead of folded stacks, which accept almost anything.
//! 3. Put a real capture in `testdata/profiles` and list it in the CLI's `profile_captures.rs`. Test the
//!    format's pitfalls in `tests/formats.rs`.
//! 4. Name it in the message of [`ProfileError::Unrecognised`], and give it a row in `docs/profiles.md`.

pub mod call_tree;
pub mod contents;
pub mod envelope;
mod folded;
mod json;
pub mod options;
mod perf_script;
pub mod pprof;
mod pprof_labels;
mod pprof_locations;
pub mod pprof_messages;
mod pprof_tables;
pub mod pyroscope;
pub mod sentry;
mod sentry_fields;
mod sentry_samples;
mod sentry_scan;
pub mod spans;
mod speedscope;
mod text;
mod v8;

use bytes::Bytes;

use self::contents::{Contents, Item};
use self::json::JsonKind;
use self::options::ReadOptions;
use crate::error::{Notice, ProfileError};
use crate::model::{Format, Profile};

/// The signature of `perf.data`, which is recognised only to say how to convert it.
const PERF_DATA_MAGIC: &[u8] = b"PERFILE2";

/// Reads a file or request in any known format. `content` must already be [unpacked](crate::unpack()).
pub fn read(content: &Bytes, options: &ReadOptions) -> Result<Contents, ProfileError> {
    let contents = read_any(content, options)?;
    if !options.labels.is_empty() && contents.items.iter().any(|item| item.profile.format != Format::Pprof) {
        return Err(ProfileError::Unsupported(
            "only pprof profiles have labels; leave out --label".to_owned(),
        ));
    }
    Ok(contents)
}

/// Reads like [`read`], but passes the samples to `take_part` in parts, so that a large pprof file or an
/// envelope is never in memory whole. This suits a caller that only adds them up.
pub fn read_in_parts(
    content: &Bytes,
    options: &ReadOptions,
    take_part: &mut dyn FnMut(&Profile),
) -> Result<Vec<Notice>, ProfileError> {
    let rest = match JsonKind::of(content) {
        Some(JsonKind::Envelope) if content.starts_with(b"{") && options.labels.is_empty() => {
            envelope::read_items(content, options, &mut |item| {
                take_part(&item.profile);
                None
            })?
        }
        None if pprof::is_pprof(content) && !content.starts_with(PERF_DATA_MAGIC) => {
            one_profile(|notices| pprof::read(content, options, notices, Some(take_part)))?
        }
        _ => read(content, options)?,
    };
    for item in &rest.items {
        take_part(&item.profile);
    }
    Ok(rest.notices)
}

fn read_any(content: &Bytes, options: &ReadOptions) -> Result<Contents, ProfileError> {
    // Clean JSON is read as it is, because it is the hot path, and because envelopes count their bytes.
    if content.starts_with(b"{")
        && let Some(kind) = JsonKind::of(content)
    {
        return read_json(kind, content, options);
    }
    if content.starts_with(PERF_DATA_MAGIC) {
        return Err(ProfileError::Unsupported(
            "it is perf's binary data; give the text of `perf script -i FILE` instead".to_owned(),
        ));
    }
    if pprof::is_pprof(content) {
        return one_profile(|notices| pprof::read(content, options, notices, None));
    }
    read_text(&text::normalise(content)?, options)
}

fn read_text(text: &str, options: &ReadOptions) -> Result<Contents, ProfileError> {
    // A title or a build's output may come before JSON.
    if let Some(start) = json::find_object_line(text)
        && let Some(kind) = JsonKind::of(&text.as_bytes()[start..])
    {
        // Blank lines in place of the title keep the line numbers of errors true.
        let json = "\n".repeat(text[..start].lines().count()) + &text[start..];
        return read_json(kind, &json.into(), options);
    }
    let is_declared_folded = options.counts.is_some();
    if !is_declared_folded {
        if text.trim().is_empty() {
            return Err(ProfileError::Malformed(
                "it is empty; check that the profiler ran and wrote to it".to_owned(),
            ));
        }
        if perf_script::is_perf_script(text) {
            return one_profile(|notices| perf_script::read(text, options, notices));
        }
    }
    one_profile(|notices| folded::read(text, options, notices))
}

fn read_json(kind: JsonKind, content: &Bytes, options: &ReadOptions) -> Result<Contents, ProfileError> {
    match kind {
        JsonKind::Envelope => envelope::read_envelope(content, options),
        JsonKind::Sentry => one_profile(|_| sentry::read(content, options)),
        JsonKind::V8 => one_profile(|notices| v8::read(content, options, notices)),
        JsonKind::Speedscope => one_profile(|_| speedscope::read(content, options)),
        JsonKind::Broken(problem) => Err(ProfileError::malformed("JSON", problem)),
    }
}

/// Runs the reader of a format that holds one profile, and collects its notices.
fn one_profile(
    read: impl FnOnce(&mut Vec<Notice>) -> Result<Profile, ProfileError>,
) -> Result<Contents, ProfileError> {
    let mut notices = Vec::new();
    let profile = read(&mut notices)?;
    Ok(Contents { items: vec![Item { profile, payload: None }], spans: Vec::new(), notices })
}
