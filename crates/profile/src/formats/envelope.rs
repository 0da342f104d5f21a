//! Reads Sentry's envelopes: a header line, then a header line and a payload for each item.

use bytes::Bytes;
use perftrail_text::excerpt;
use serde::Deserialize;

use super::contents::{Contents, Item};
use super::json::{Text, lossy};
use super::options::ReadOptions;
use super::symbols::report_missing_symbols;
use super::{sentry, spans};
use crate::error::{Notice, ProfileError, Reason};
use crate::labels::Labels;

const MAX_PROFILES: usize = 1000;
/// The most profiles times spans, since each chunk may have to be joined with each transaction.
const MAX_PAIRS: usize = 100_000;

#[derive(Deserialize)]
struct Header {
    dsn: Option<String>,
}

#[derive(Deserialize)]
struct ItemHeader<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
    /// The payload's size in bytes. Without it, the payload ends with its line.
    length: Option<usize>,
    /// Android's SDK states it where the payload is this much JSON, and then a Perfetto trace.
    meta_length: Option<usize>,
}

/// An item of an envelope, with its payload still unparsed.
struct RawItem<'a> {
    /// The item's position in the envelope, from 1.
    number: usize,
    kind: Text<'a>,
    payload: &'a [u8],
    is_perfetto: bool,
}

/// The `KEY` of the envelope's own `dsn`, which has the form `https://KEY:SECRET@host/project`.
pub fn envelope_key(content: &[u8]) -> Option<String> {
    let (first_line, _) = split_line(content);
    let dsn = serde_json::from_slice::<Header>(first_line).ok()?.dsn?;
    let (_, address) = dsn.split_once("://")?;
    let (credentials, _) = address.split_once('@')?;
    credentials.split(':').next().map(str::to_owned)
}

/// Fails only on broken framing or too many items. A bad item becomes a notice, and the others are kept.
pub fn read_envelope(content: &Bytes, options: &ReadOptions) -> Result<Contents, ProfileError> {
    read_items(content, options, &mut Some)
}

/// Passes each profile to `keep` as soon as it is read. The result has those that `keep` gives back.
pub fn read_items(
    content: &Bytes,
    options: &ReadOptions,
    keep: &mut dyn FnMut(Item) -> Option<Item>,
) -> Result<Contents, ProfileError> {
    let (header, mut rest) = split_line(content.trim_ascii_start());
    serde_json::from_slice::<Header>(header)
        .map_err(|error| broken(format!("its first line is no JSON object ({error})")))?;

    let mut contents = Contents::default();
    let mut profile_count = 0;
    for number in 1.. {
        let Some(raw) = next_item(&mut rest, number)? else { break };
        if let Some(profile) = read_item(&raw, content, options, &mut contents) {
            contents.items.extend(keep(profile));
            profile_count += 1;
        }
        let span_count = contents.spans.len();
        if profile_count > MAX_PROFILES
            || span_count > spans::MAX_SPANS
            || profile_count * span_count > MAX_PAIRS
        {
            return Err(ProfileError::TooMany(
                "1,000 profiles, 10,000 transactions or 100,000 pairs of them in an envelope",
            ));
        }
    }
    Ok(contents)
}

/// Takes the next item off the front of `rest`, or gives `None` at the end of the envelope.
fn next_item<'a>(rest: &mut &'a [u8], number: usize) -> Result<Option<RawItem<'a>>, ProfileError> {
    let (line, after_header) = split_line(rest.trim_ascii_start());
    if line.is_empty() {
        return Ok(None);
    }
    let header: ItemHeader = serde_json::from_slice(line)
        .map_err(|error| broken(format!("item {number} has no valid header ({error})")))?;
    let (payload, after_payload) = match header.length {
        None => split_line(after_header),
        Some(length) => split_at_line_end(after_header, length).ok_or_else(|| {
            broken(format!("item {number} does not end after the {length} bytes that its header states"))
        })?,
    };
    *rest = after_payload;
    Ok(Some(RawItem { number, kind: header.kind, payload, is_perfetto: header.meta_length.is_some() }))
}

/// Returns the item if it is a valid profile. Spans and notices go straight into `contents`.
fn read_item(
    raw: &RawItem,
    envelope: &Bytes,
    options: &ReadOptions,
    contents: &mut Contents,
) -> Option<Item> {
    let Contents { spans, notices, .. } = contents;
    let (reason, problem) = match &*raw.kind {
        "profile" | "profile_chunk" if raw.is_perfetto => (
            Reason::UnsupportedProfile,
            "it is a Perfetto trace from Android, which is not supported".to_owned(),
        ),
        "profile" | "profile_chunk" => match sentry::read(raw.payload, options) {
            Ok(profile) => {
                report_missing_symbols(&profile, notices);
                return Some(Item {
                    profile,
                    payload: Some(envelope.slice_ref(raw.payload)),
                    labels: Labels::new(),
                });
            }
            Err(ProfileError::Unsupported(problem)) => (Reason::UnsupportedProfile, problem),
            Err(error) => (Reason::BadProfile, error.to_string()),
        },
        kind @ ("transaction" | "span") => {
            let read = if kind == "span" { spans::read_span_list } else { spans::read_transaction };
            match read(&lossy(raw.payload), spans, notices) {
                Ok(()) => return None,
                Err(error) => (Reason::BadSpan, excerpt(&error.to_string(), 300)),
            }
        }
        _ => (Reason::OtherItem, "only profiles and their transactions are kept".to_owned()),
    };
    Notice::add(notices, reason, || {
        format!("skipped item {} ({}): {problem}", raw.number, excerpt(&raw.kind, 40))
    });
    None
}

fn broken(problem: String) -> ProfileError {
    ProfileError::Malformed(format!("the envelope is broken: {problem}; send it as the SDK made it"))
}

/// Gives the first line without its line feed, and all that follows it.
fn split_line(content: &[u8]) -> (&[u8], &[u8]) {
    match memchr::memchr(b'\n', content) {
        Some(end) => (&content[..end], &content[end + 1..]),
        None => content.split_at(content.len()),
    }
}

/// Splits after `length` bytes, if a line or the content ends there.
fn split_at_line_end(content: &[u8], length: usize) -> Option<(&[u8], &[u8])> {
    content.split_at_checked(length).filter(|(_, rest)| matches!(rest, [] | [b'\r' | b'\n', ..]))
}
