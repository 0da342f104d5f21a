//! Takes the folders that a program happened to run in out of its profile's paths.

use bytes::Bytes;
use prost::bytes::Buf;
use prost::encoding::{self, DecodeContext};
use regex::bytes::Regex;

use crate::error::ProfileError;
use crate::formats::pprof::is_pprof;
use crate::unpack::unpack;

/// The number of the field that holds a pprof file's texts.
const STRING_TABLE: u32 = 6;

/// The same profile, unpacked, in which every path within one of `folders` is relative to that folder.
pub fn without_folders(raw: &Bytes, folders: &[String]) -> Result<Vec<u8>, ProfileError> {
    let content = unpack(raw, &mut |_| true)?;
    let choices: Vec<_> = folders.iter().map(|folder| regex::escape(folder)).collect();
    let start = Regex::new(&format!("(file://)?({})/+", choices.join("|")))
        .map_err(|error| ProfileError::Malformed(error.to_string()))?;
    let relative = |text: &[u8]| start.replace_all(text, b"").into_owned();
    if !is_pprof(&content) {
        return Ok(relative(&content));
    }
    with_texts(&content, relative).map_err(|error| ProfileError::malformed("pprof", error))
}

/// Copies a pprof file field by field, so that fields which perftrail does not read are kept too.
fn with_texts(mut rest: &[u8], rewrite: impl Fn(&[u8]) -> Vec<u8>) -> Result<Vec<u8>, prost::DecodeError> {
    let mut rewritten = Vec::new();
    while rest.has_remaining() {
        let field = rest;
        let (number, wire_type) = encoding::decode_key(&mut rest)?;
        if number == STRING_TABLE {
            let mut text = Vec::new();
            encoding::bytes::merge(wire_type, &mut text, &mut rest, DecodeContext::default())?;
            encoding::bytes::encode(number, &rewrite(&text), &mut rewritten);
        } else {
            encoding::skip_field(wire_type, number, &mut rest, DecodeContext::default())?;
            rewritten.extend(&field[..field.len() - rest.len()]);
        }
    }
    Ok(rewritten)
}
