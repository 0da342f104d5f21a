//! Recognises a profile by its content; a file per format.

pub mod call_tree;
pub mod envelope;
pub mod folded;
mod json;
mod perf_script;
pub mod pprof;
pub mod pprof_messages;
pub mod pyroscope;
pub mod sentry;
mod sentry_samples;
mod sentry_scan;
pub mod spans;
mod speedscope;
mod v8;

use bytes::Bytes;
use perftrail_text::Lines;

use self::folded::Counts;
use self::json::JsonKind;
use self::spans::Span;
use crate::error::{Notice, ProfileError};
use crate::model::{Format, Profile};

#[derive(Debug, Default)]
pub struct ReadOptions {
    /// Keeps only the pprof samples that have all of these labels.
    pub labels: Vec<(String, String)>,
    /// Prefixes of the application's packages, names or files. They replace the platform's rule.
    pub in_app: Vec<String>,
    /// Set where the sender has declared folded stacks, and what their counts mean.
    pub counts: Option<Counts>,
}

/// What a file or request holds: one profile, or an envelope's profiles and spans.
#[derive(Debug, Default)]
pub struct Contents {
    pub items: Vec<Item>,
    pub spans: Vec<Span>,
    pub notices: Vec<Notice>,
}

#[derive(Debug)]
pub struct Item {
    pub profile: Profile,
    /// The profile's own bytes, where it came in an envelope.
    pub payload: Option<Bytes>,
}

/// `content` is already [unpacked](crate::unpack).
pub fn read(content: &Bytes, options: &ReadOptions) -> Result<Contents, ProfileError> {
    let contents = read_any(content, options)?;
    if !options.labels.is_empty() && contents.items.iter().any(|item| item.profile.format != Format::Pprof) {
        return Err(ProfileError::Unsupported(
            "only pprof profiles have labels; leave out --label".to_owned(),
        ));
    }
    Ok(contents)
}

/// As [`read`], for sums: a large pprof file or an envelope is never in memory whole.
pub fn read_in_parts(
    content: &Bytes,
    options: &ReadOptions,
    take: &mut dyn FnMut(&Profile),
) -> Result<Vec<Notice>, ProfileError> {
    let contents = match JsonKind::of(content) {
        Some(JsonKind::Envelope) if content.starts_with(b"{") && options.labels.is_empty() => {
            envelope::read_items(content, options, &mut |item| {
                take(&item.profile);
                None
            })
        }
        None if pprof::is_pprof(content) && !content.starts_with(b"PERFILE2") => {
            single(|notices| pprof::read(content, options, notices, Some(take)))
        }
        _ => read(content, options),
    }?;
    contents.items.iter().for_each(|item| take(&item.profile));
    Ok(contents.notices)
}

fn read_any(content: &Bytes, options: &ReadOptions) -> Result<Contents, ProfileError> {
    // Clean JSON skips the tidying below: it is the hot path, and envelopes count their bytes.
    if let Some(kind) = JsonKind::of(content).filter(|_| content.starts_with(b"{")) {
        return read_json(kind, content, options);
    }
    if content.starts_with(b"PERFILE2") {
        return Err(ProfileError::Unsupported(
            "it is perf's binary data; give the text of `perf script -i FILE` instead".to_owned(),
        ));
    }
    if pprof::is_pprof(content) {
        return single(|notices| pprof::read(content, options, notices, None));
    }
    let text = tidied(content)?;
    let mut line_starts =
        std::iter::once(0).chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1));
    // A title or build output may come first.
    let json_start = line_starts
        .find(|&start| json::starts_object(text[start..].trim_start_matches([' ', '\t']).as_bytes()));
    if let Some((start, kind)) =
        json_start.and_then(|start| Some((start, JsonKind::of(&text.as_bytes()[start..])?)))
    {
        // Blank lines in place of the title keep the line numbers of errors true.
        let json = "\n".repeat(text[..start].lines().count()) + &text[start..];
        return read_json(kind, &json.into(), options);
    }
    match options.counts {
        None if text.trim().is_empty() => Err(ProfileError::Malformed(
            "it is empty; check that the profiler ran and wrote to it".to_owned(),
        )),
        None if perf_script::is_perf_script(&text) => {
            single(|notices| perf_script::read(&text, options, notices))
        }
        _ => single(|notices| folded::read(&text, options, notices)),
    }
}

fn read_json(kind: JsonKind, content: &Bytes, options: &ReadOptions) -> Result<Contents, ProfileError> {
    match kind {
        JsonKind::Envelope => envelope::read_envelope(content, options),
        JsonKind::Sentry => single(|_| sentry::read(content, options)),
        JsonKind::V8 => single(|notices| v8::read(content, options, notices)),
        JsonKind::Speedscope => single(|_| speedscope::read(content, options)),
        JsonKind::Broken(problem) => Err(ProfileError::malformed("JSON", problem)),
    }
}

fn single(
    read: impl FnOnce(&mut Vec<Notice>) -> Result<Profile, ProfileError>,
) -> Result<Contents, ProfileError> {
    let mut notices = Vec::new();
    let profile = read(&mut notices)?;
    Ok(Contents { items: vec![Item { profile, payload: None }], spans: Vec::new(), notices })
}

fn tidied(content: &[u8]) -> Result<String, ProfileError> {
    // Unpacking is over; more gzip below it would escape the size limit.
    if content.starts_with(&[0x1f, 0x8b]) {
        return Err(ProfileError::Unrecognised);
    }
    let unreadable = |error: perftrail_text::TextError| ProfileError::Malformed(error.to_string());
    let mut lines = Lines::new(content).map_err(unreadable)?.of_any_length();
    let mut text = String::with_capacity(content.len() + 1);
    while let Some((_, line)) = lines.next_line().map_err(unreadable)? {
        text.extend([&line, "\n"]);
    }
    if lines.first_nul().is_some() { Err(ProfileError::Unrecognised) } else { Ok(text) }
}
