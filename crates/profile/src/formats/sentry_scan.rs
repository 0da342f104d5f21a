//! A fast scanner for the samples of a Sentry profile, which are nearly all of its bytes.
//!
//! It takes only flat objects of plain strings and numbers, as SDKs write them. At anything else it gives
//! up by returning `None`, and the general parser then reads the file or names its fault.

use super::sentry_fields::parse_whole_number;
use super::sentry_samples::{PLACEHOLDER, Samples};

/// Any number of this many digits fits in an `i64`.
const MAX_DIGITS: usize = 18;

/// Gives the first list called `samples`, and a copy of the document with [`PLACEHOLDER`] in its place.
pub fn scan_samples(json: &str) -> Option<(Samples<'_>, String)> {
    const KEY: &str = "\"samples\":";
    let start = memchr::memmem::find(json.as_bytes(), KEY.as_bytes())? + KEY.len();
    let mut scanner = Scanner { rest: &json[start..], last_time_text: "", last_time: 0.0 };
    let mut samples = Samples::default();
    scanner.expect("[")?;
    loop {
        scanner.sample(&mut samples)?;
        if !scanner.accept(",") {
            break;
        }
    }
    scanner.expect("]")?;
    Some((samples, [&json[..start], PLACEHOLDER, scanner.rest].concat()))
}

/// A position in the list of samples. Each method consumes what it reads.
struct Scanner<'a> {
    rest: &'a str,
    /// The latest timestamp as it was written. All threads are sampled at once, so it usually repeats.
    last_time_text: &'a str,
    last_time: f64,
}

impl<'a> Scanner<'a> {
    fn sample(&mut self, samples: &mut Samples<'a>) -> Option<()> {
        let mut stack = None;
        let mut thread = None;
        let mut timestamp = None;
        let mut elapsed = None;
        self.expect("{")?;
        loop {
            if self.accept("\"timestamp\":") {
                set_once(&mut timestamp, self.time()?)?;
            } else if self.accept("\"thread_id\":") {
                set_once(&mut thread, self.text()?)?;
            } else if self.accept("\"stack_id\":") {
                set_once(&mut stack, self.digits()?.parse().ok()?)?;
            } else if self.accept("\"elapsed_since_start_ns\":") {
                set_once(&mut elapsed, parse_whole_number(self.text()?)?)?;
            } else {
                self.expect("\"queue_address\":")?;
                self.text()?;
            }
            if !self.accept(",") {
                break;
            }
        }
        self.expect("}")?;
        samples.add(stack?, thread?.into(), timestamp, elapsed).ok()
    }

    /// Consumes `token`, which may follow one space, or gives up.
    #[inline(always)]
    fn expect(&mut self, token: &str) -> Option<()> {
        self.rest =
            self.rest.strip_prefix(token).or_else(|| self.rest.strip_prefix(' ')?.strip_prefix(token))?;
        Some(())
    }

    /// Consumes `token` if it comes next, and says whether it did.
    #[inline(always)]
    fn accept(&mut self, token: &str) -> bool {
        self.expect(token).is_some()
    }

    #[inline(always)]
    fn take_while(&mut self, belongs: impl Fn(u8) -> bool) -> Option<&'a str> {
        let length = self.rest.bytes().position(|byte| !belongs(byte))?;
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    /// A whole number that JSON allows and 64 bits hold.
    fn digits(&mut self) -> Option<&'a str> {
        self.accept(" ");
        let digits = self.take_while(|byte| byte.is_ascii_digit())?;
        let is_valid =
            digits == "0" || ((1..=MAX_DIGITS).contains(&digits.len()) && !digits.starts_with('0'));
        is_valid.then_some(digits)
    }

    /// A string without escapes, spaces or control characters, or else a whole number.
    fn text(&mut self) -> Option<&'a str> {
        if !self.accept("\"") {
            return self.digits();
        }
        let text = self.take_while(|byte| byte > b'"' && byte != b'\\')?;
        self.rest = self.rest.strip_prefix('"')?;
        Some(text)
    }

    /// A number of seconds, with an optional fraction but no sign or exponent.
    fn time(&mut self) -> Option<f64> {
        self.accept(" ");
        let start = self.rest;
        if let Some(rest) = start.strip_prefix(self.last_time_text)
            && !self.last_time_text.is_empty()
            && rest.starts_with([',', '}'])
        {
            self.rest = rest;
            return Some(self.last_time);
        }
        self.digits()?;
        if let Some(fraction) = self.rest.strip_prefix('.') {
            self.rest = fraction;
            if self.take_while(|byte| byte.is_ascii_digit())?.is_empty() {
                return None;
            }
        }
        self.last_time_text = start[..start.len() - self.rest.len()].trim_start();
        self.last_time = self.last_time_text.parse().ok()?;
        Some(self.last_time)
    }
}

/// Stores a key's value, or gives up if the key is repeated, which the general parser refuses.
#[inline(always)]
fn set_once<T>(slot: &mut Option<T>, value: T) -> Option<()> {
    if slot.replace(value).is_some() { None } else { Some(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(samples: Samples) -> String {
        let untimed = [samples.first_without_timestamp, samples.first_without_elapsed];
        format!("{:?} {untimed:?} {:?}", samples.threads, samples.latest_timestamp)
    }

    #[test]
    fn what_is_scanned_is_what_the_general_parser_finds() {
        let list = concat!(
            r#"[{"timestamp":10.25,"thread_id":"7","stack_id":0},"#,
            r#"{"timestamp":10.25,"stack_id":1,"thread_id":8}, "#,
            r#"{"stack_id": 20, "timestamp": 10.255, "thread_id": "7", "#,
            r#""elapsed_since_start_ns": "30", "queue_address": "0x1"}]"#,
        );
        let mut scanned = 0;
        for place in 0..list.len() {
            for insert in ["", "0", "\"", "\\", " ", ".", "e", "-", ",", "}", "é"] {
                for cut in [0, 1] {
                    let changed = [&list[..place], insert, &list[place + cut..]].concat();
                    if let Some((samples, _)) = scan_samples(&format!("{{\"samples\":{changed}}}")) {
                        let parsed = serde_json::from_str(&changed).map(described).ok();
                        assert_eq!(Some(described(samples)), parsed, "{changed}");
                        scanned += 1;
                    }
                }
            }
        }
        assert!(scanned > list.len());
    }
}
