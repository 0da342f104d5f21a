//! Sentry's envelopes: a header line, then a header line and a payload for each item.

use bytes::Bytes;
use perftrail_text::excerpt;
use serde::Deserialize;

use super::json::{Text, lossy};
use super::{Contents, Item, ReadOptions, sentry, spans};
use crate::error::{Notice, ProfileError, Reason};

const MAX_PROFILES: usize = 1000;
/// Each chunk may have to be joined with each transaction.
const MAX_PAIRS: usize = 100_000;

#[derive(Deserialize)]
struct Header {
    dsn: Option<String>,
}

#[derive(Deserialize)]
struct ItemHeader<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
    length: Option<usize>,
}

/// The key in the envelope's own `dsn`, if it has one.
pub fn envelope_key(content: &[u8]) -> Option<String> {
    let dsn = serde_json::from_slice::<Header>(split_line(content).0).ok()?.dsn?;
    Some(dsn.split_once("://")?.1.split_once('@')?.0.split(':').next()?.to_owned())
}

/// Fails only on broken framing. A bad item becomes a notice, and the others are kept.
pub fn read_envelope(content: &Bytes, options: &ReadOptions) -> Result<Contents, ProfileError> {
    read_items(content, options, &mut Some)
}

/// The result has the profiles that `keep` gives back.
pub fn read_items(
    content: &Bytes,
    options: &ReadOptions,
    keep: &mut dyn FnMut(Item) -> Option<Item>,
) -> Result<Contents, ProfileError> {
    let broken = |problem: String| {
        ProfileError::Malformed(format!("the envelope is broken: {problem}; send it as the SDK made it"))
    };
    let (header, mut rest) = split_line(content.trim_ascii_start());
    serde_json::from_slice::<Header>(header)
        .map_err(|error| broken(format!("its first line is no JSON object ({error})")))?;

    let (mut contents, mut profiles) = (Contents::default(), 0);
    for number in 1.. {
        let (line, after_header) = split_line(rest.trim_ascii_start());
        if line.is_empty() {
            break;
        }
        let header: ItemHeader = serde_json::from_slice(line)
            .map_err(|error| broken(format!("item {number} has no valid header ({error})")))?;
        let payload;
        (payload, rest) = match header.length {
            None => split_line(after_header),
            Some(length) => (after_header
                .split_at_checked(length)
                .filter(|(_, rest)| matches!(rest, [] | [b'\r' | b'\n', ..])))
            .ok_or_else(|| {
                broken(format!("item {number} does not end after the {length} bytes that its header states"))
            })?,
        };
        if let Some(item) =
            read_item(number, &header.kind, content.slice_ref(payload), options, &mut contents)
        {
            contents.items.extend(keep(item));
            profiles += 1;
        }
        if profiles > MAX_PROFILES
            || contents.spans.len() > spans::MAX_SPANS
            || profiles * contents.spans.len() > MAX_PAIRS
        {
            return Err(ProfileError::TooMany(
                "1,000 profiles, 10,000 transactions or 100,000 pairs of them in an envelope",
            ));
        }
    }
    Ok(contents)
}

fn read_item(
    number: usize,
    kind: &str,
    payload: Bytes,
    options: &ReadOptions,
    contents: &mut Contents,
) -> Option<Item> {
    let Contents { spans, notices, .. } = contents;
    let (reason, problem) = match kind {
        "profile" | "profile_chunk" => match sentry::read(&payload, options) {
            Ok(profile) => return Some(Item { profile, payload: Some(payload) }),
            Err(ProfileError::Unsupported(problem)) => (Reason::UnsupportedProfile, problem),
            Err(error) => (Reason::BadProfile, error.to_string()),
        },
        "transaction" | "span" => {
            let read = if kind == "span" { spans::read_span_list } else { spans::read_transaction };
            let Err(error) = read(&lossy(&payload), spans, notices) else { return None };
            (Reason::BadSpan, excerpt(&error.to_string(), 300))
        }
        _ => (Reason::OtherItem, "only profiles and their transactions are kept".to_owned()),
    };
    Notice::add(notices, reason, || format!("skipped item {number} ({}): {problem}", excerpt(kind, 40)));
    None
}

fn split_line(content: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(b'\n', content)
        .map_or((content, &content[content.len()..]), |end| (&content[..end], &content[end + 1..]))
}
