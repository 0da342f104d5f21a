//! Turns a file's bytes into clean lines, whatever its compression, encoding and line endings.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

/// The most text that one file may hold, after decompression.
pub const MAX_TEXT_BYTES: u64 = 1 << 30;
/// The longest line that is read by default. A line is held in memory whole.
pub const MAX_LINE_BYTES: usize = 1 << 20;
/// The longest line of JSON that is read with [`Lines::with_long_json`].
const MAX_JSON_LINE_BYTES: usize = 256 << 20;
/// Deflate cannot shrink data by more than this factor.
const MAX_DEFLATE_RATIO: u64 = 1032;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// The byte that starts a terminal's colour code.
const ESCAPE: u8 = 0x1b;

/// The reason why a file cannot be read as text. Messages say "it", because the caller names the file.
#[derive(Debug, thiserror::Error)]
pub enum TextError {
    #[error("it is larger than the limit of 1 GiB (after decompression); split it into several files")]
    TooLarge,
    /// Holds the line's number, and the limit in MiB.
    #[error(
        "line {0} is longer than the limit of {1} MiB; remove that line, or check that this is the right file"
    )]
    LineTooLong(u64, usize),
    #[error(
        "it is binary, not text; give the text itself, as UTF-8 or UTF-16 with a byte-order mark, \
         plain or gzipped"
    )]
    Binary,
    #[error("its gzip data is cut off or damaged ({0}); download or compress it again")]
    BrokenGzip(io::Error),
    #[error("it cannot be read: {0}")]
    Io(io::Error),
}

/// Decompresses `source` if it starts like gzip, and tells whether it did.
fn gunzipped<'a>(mut source: impl Read + 'a) -> io::Result<(Box<dyn Read + 'a>, bool)> {
    let mut magic = Vec::new();
    source.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut magic)?;
    let is_gzip = magic == GZIP_MAGIC;
    let whole = Cursor::new(magic).chain(source);
    let bytes: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(whole)) } else { Box::new(whole) };
    Ok((bytes, is_gzip))
}

/// Refuses oversized text up front: decompressing a gibibyte is much quicker than parsing one.
pub fn check_size(source: impl Read, stored_bytes: u64) -> Result<(), TextError> {
    let could_outgrow_limit = (MAX_TEXT_BYTES / MAX_DEFLATE_RATIO..=MAX_TEXT_BYTES).contains(&stored_bytes);
    let size = if could_outgrow_limit { text_size(source, stored_bytes)? } else { stored_bytes };
    if size > MAX_TEXT_BYTES { Err(TextError::TooLarge) } else { Ok(()) }
}

/// The size after decompression. Counting stops just beyond the limit.
pub fn text_size(source: impl Read, stored_bytes: u64) -> Result<u64, TextError> {
    let (text, true) = gunzipped(source).map_err(TextError::Io)? else { return Ok(stored_bytes) };
    let mut text = BufReader::with_capacity(1 << 18, text.take(MAX_TEXT_BYTES + 1));
    io::copy(&mut text, &mut io::sink()).map_err(TextError::BrokenGzip)
}

/// A reader of the lines of a text file, without line endings, colours or GitHub Actions timestamps.
///
/// It is no `Iterator`, because each line borrows one reused buffer.
pub struct Lines<'a> {
    reader: BufReader<Box<dyn Read + 'a>>,
    is_gzip: bool,
    max_line_bytes: usize,
    max_bytes: u64,
    takes_long_json: bool,
    /// The bytes of the current line.
    line: Vec<u8>,
    /// How many lines have been returned.
    number: u64,
    bytes_read: u64,
    /// The last line ended with `\r`, so a `\n` that comes next belongs to the same line ending.
    after_carriage_return: bool,
    first_nul: Option<u64>,
}

impl<'a> Lines<'a> {
    /// Reads UTF-8, or UTF-16 with a byte-order mark, either plain or gzipped.
    pub fn new(source: impl Read + 'a) -> Result<Self, TextError> {
        let (bytes, is_gzip) = gunzipped(source).map_err(TextError::Io)?;
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Self {
            reader: BufReader::with_capacity(1 << 16, Box::new(text)),
            is_gzip,
            max_line_bytes: MAX_LINE_BYTES,
            max_bytes: MAX_TEXT_BYTES,
            takes_long_json: false,
            line: Vec::new(),
            number: 0,
            bytes_read: 0,
            after_carriage_return: false,
            first_nul: None,
        })
    }

    /// Lifts the limit on a line's length, for text that is in memory anyway, such as JSON on one line.
    pub fn of_any_length(self) -> Self {
        Self { max_line_bytes: usize::MAX, ..self }
    }

    /// Raises the limit for lines that start like JSON, since harnesses write whole documents on one line.
    pub fn with_long_json(self) -> Self {
        Self { takes_long_json: true, ..self }
    }

    /// Lifts the limit on the total size and sets that of a line, for a stream of which nothing is kept.
    pub fn of_any_total(self, max_line_bytes: usize) -> Self {
        Self { max_line_bytes, max_bytes: u64::MAX, ..self }
    }

    /// The next line and its number, counted from 1.
    pub fn next_line(&mut self) -> Result<Option<(u64, Cow<'_, str>)>, TextError> {
        if !self.fill_line()? {
            return Ok(None);
        }
        self.number += 1;
        // One pass without branches clears nearly every line.
        let is_plain =
            self.line.iter().fold(true, |is_plain, byte| is_plain & (*byte != 0) & (*byte != ESCAPE));
        if !is_plain && self.first_nul.is_none() && self.line.contains(&0) {
            self.first_nul = Some(self.number);
        }
        // The strict conversion is several times faster than the lossy one on valid text.
        let line = match str::from_utf8(&self.line) {
            Ok(line) if is_plain => without_prefixes(line).into(),
            Ok(line) => Self::undecorated(line.into()),
            Err(_) => Self::undecorated(String::from_utf8_lossy(&self.line)),
        };
        Ok(Some((self.number, line)))
    }

    /// The first line so far that held a NUL. A log may print one, so that alone is no error.
    pub fn first_nul(&self) -> Option<u64> {
        self.first_nul
    }

    /// Removes what terminals and CI systems add to a line.
    pub fn undecorated(line: Cow<'_, str>) -> Cow<'_, str> {
        if memchr::memchr(ESCAPE, line.as_bytes()).is_some() {
            let plain = anstream::adapter::strip_str(&line).to_string();
            return Cow::Owned(without_prefixes(&plain).to_owned());
        }
        match line {
            Cow::Borrowed(line) => Cow::Borrowed(without_prefixes(line)),
            Cow::Owned(line) => Cow::Owned(without_prefixes(&line).to_owned()),
        }
    }

    /// Reads up to the next `\n`, `\r\n` or `\r` into `self.line`. Returns false at the end of the text.
    fn fill_line(&mut self) -> Result<bool, TextError> {
        self.line.clear();
        loop {
            let buffer = match self.reader.fill_buf() {
                Ok(buffer) => buffer,
                Err(error) if self.is_gzip => return Err(TextError::BrokenGzip(error)),
                Err(error) => return Err(TextError::Io(error)),
            };
            let Some(&first) = buffer.first() else {
                return Ok(!self.line.is_empty());
            };
            let start = usize::from(self.after_carriage_return && first == b'\n');
            let end = memchr::memchr2(b'\n', b'\r', &buffer[start..]).map(|offset| start + offset);
            let content = &buffer[start..end.unwrap_or(buffer.len())];

            self.line.extend_from_slice(content);
            self.after_carriage_return = end.is_some_and(|end| buffer[end] == b'\r');

            let used = end.map_or(buffer.len(), |end| end + 1);
            self.reader.consume(used);
            self.bytes_read += used as u64;
            if self.line.len() > self.max_line_bytes && self.line.len() > self.line_limit() {
                return Err(self.long_line_error());
            }
            if self.bytes_read > self.max_bytes {
                return Err(TextError::TooLarge);
            }
            if end.is_some() {
                return Ok(true);
            }
        }
    }

    fn line_limit(&self) -> usize {
        let is_json = [&b"{\""[..], b"[{"].iter().any(|start| self.line.starts_with(start));
        if self.takes_long_json && is_json { MAX_JSON_LINE_BYTES } else { self.max_line_bytes }
    }

    /// A file with an overlong line and a NUL in its first line is no text at all.
    fn long_line_error(&self) -> TextError {
        let first_line_has_nul = self.first_nul == Some(1) || (self.number == 0 && self.line.contains(&0));
        if first_line_has_nul {
            TextError::Binary
        } else {
            TextError::LineTooLong(self.number + 1, self.line_limit() >> 20)
        }
    }
}

/// Drops a byte-order mark left by joining files, and a GitHub Actions timestamp with its one space.
fn without_prefixes(line: &str) -> &str {
    /// A timestamp up to its seconds, in which `0` stands for any digit.
    const SHAPE: &[u8] = b"0000-00-00T00:00:00";
    let line = line.trim_start_matches('\u{feff}');
    let fits =
        |(&wanted, byte): (&u8, u8)| if wanted == b'0' { byte.is_ascii_digit() } else { wanted == byte };
    if line.len() <= SHAPE.len() || !SHAPE.iter().zip(line.bytes()).all(fits) {
        return line;
    }
    match line[SHAPE.len()..].trim_start_matches(|c: char| c == '.' || c.is_ascii_digit()) {
        "Z" => "",
        rest => rest.strip_prefix("Z ").unwrap_or(line),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn read(source: impl Read) -> Result<Vec<String>, TextError> {
        let mut lines = Lines::new(source)?;
        let mut all = Vec::new();
        while let Some((number, line)) = lines.next_line()? {
            all.push(line.into_owned());
            assert_eq!(number, all.len() as u64);
        }
        Ok(all)
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn every_way_of_saving_gives_the_same_lines() {
        let clean = "é\t1\n\n  two\n";
        let stamp = "2031-02-03T04:05:06.1234567Z ";
        let forms: [Vec<u8>; 11] = [
            clean.into(),
            "é\t1\r\n\r\n  two".into(),
            "é\t1\r\r  two\r".into(),
            "\u{feff}é\t1\n\n\u{feff}  two\n".into(),
            utf16(clean, u16::to_le_bytes),
            utf16(clean, u16::to_be_bytes),
            gzip(&utf16(clean, u16::to_le_bytes)),
            [gzip("é\t".as_bytes()), gzip(b"1\n\n  two\n")].concat(),
            "\x1b[1;32mé\x1b[0m\t\x1b[33m1\x1b[m\n\n  two\n".into(),
            format!("{stamp}é\t1\n{stamp}\n{stamp}  two\n").into(),
            format!("\u{feff}{stamp}\x1b[32mé\t1\r\n{}\r\n{stamp}  two", stamp.trim()).into(),
        ];
        for (index, form) in forms.iter().enumerate() {
            assert_eq!(read(&form[..]).unwrap(), ["é\t1", "", "  two"], "form {index}");
        }
    }

    #[test]
    fn a_line_ending_may_straddle_two_reads() {
        assert_eq!(read(b"first\r".chain(&b"\nsecond"[..])).unwrap(), ["first", "second"]);
    }

    #[test]
    fn invalid_bytes_stay_within_their_line() {
        assert_eq!(read(&b"a\xff\xc3\nb"[..]).unwrap(), ["a\u{fffd}\u{fffd}", "b"]);
    }

    #[test]
    fn a_cut_off_gzip_is_an_error() {
        let whole = gzip(b"one\ntwo\n");
        for length in 2..whole.len() {
            assert!(matches!(read(&whole[..length]), Err(TextError::BrokenGzip(_))), "{length}");
        }
    }

    #[test]
    fn endless_lines_are_refused() {
        assert!(matches!(read(b"ok\n".chain(io::repeat(b'x'))), Err(TextError::LineTooLong(2, 1))));
        assert!(matches!(read(io::repeat(0)), Err(TextError::Binary)));
    }

    #[test]
    fn text_past_the_size_limit_is_refused() {
        let mut lines = Lines::new(&b"a\nb\n"[..]).unwrap();
        lines.bytes_read = MAX_TEXT_BYTES - 2;
        assert!(lines.next_line().is_ok());
        assert!(matches!(lines.next_line(), Err(TextError::TooLarge)));
    }
}
