//! A quick way through the samples of a Sentry profile, which are nearly all of its bytes.
//!
//! It takes only flat objects of plain strings and numbers, as SDKs write them. At anything else it
//! gives up, and the general parser reads the file or names its fault.

use super::sentry_samples::{Samples, whole_number};

/// Stands in for the samples in the rest of the document.
pub const PLACEHOLDER: &str = "\"scanned\"";

/// The first list called `samples`, and the document with [`PLACEHOLDER`] in its place.
pub fn scan_samples(json: &str) -> Option<(Samples<'_>, String)> {
    const KEY: &str = "\"samples\":";
    let start = memchr::memmem::find(json.as_bytes(), KEY.as_bytes())? + KEY.len();
    let (mut scanner, mut samples) =
        (Scanner { rest: &json[start..], last_time: ("", 0.0) }, Samples::default());
    scanner.take("[")?;
    loop {
        scanner.sample(&mut samples)?;
        if scanner.take(",").is_none() {
            scanner.take("]")?;
            return Some((samples, [&json[..start], PLACEHOLDER, scanner.rest].concat()));
        }
    }
}

struct Scanner<'a> {
    rest: &'a str,
    /// All threads are sampled at once, so a time repeats.
    last_time: (&'a str, f64),
}

impl<'a> Scanner<'a> {
    fn sample(&mut self, samples: &mut Samples<'a>) -> Option<()> {
        let (mut stack, mut thread, mut timestamp, mut elapsed) = (None, None, None, None);
        self.take("{")?;
        loop {
            let is_repeated = if self.take("\"timestamp\":").is_some() {
                timestamp.replace(self.time()?).is_some()
            } else if self.take("\"thread_id\":").is_some() {
                thread.replace(self.text()?).is_some()
            } else if self.take("\"stack_id\":").is_some() {
                stack.replace(self.digits()?.parse().ok()?).is_some()
            } else if self.take("\"elapsed_since_start_ns\":").is_some() {
                elapsed.replace(whole_number(self.text()?)?).is_some()
            } else {
                self.take("\"queue_address\":").and_then(|()| self.text()).is_none()
            };
            match self.take(",") {
                _ if is_repeated => return None,
                Some(()) => {}
                None => {
                    break self
                        .take("}")
                        .and_then(|()| samples.add(stack?, thread?.into(), timestamp, elapsed).ok());
                }
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, token: &str) -> Option<()> {
        self.rest =
            self.rest.strip_prefix(token).or_else(|| self.rest.strip_prefix(' ')?.strip_prefix(token))?;
        Some(())
    }

    #[inline(always)]
    fn run(&mut self, belongs: impl Fn(u8) -> bool) -> Option<&'a str> {
        let run;
        (run, self.rest) = self.rest.split_at_checked(self.rest.bytes().position(|byte| !belongs(byte))?)?;
        Some(run)
    }

    /// A whole number that JSON allows and 64 bits hold.
    fn digits(&mut self) -> Option<&'a str> {
        self.take(" ");
        self.run(|byte| byte.is_ascii_digit())
            .filter(|digits| *digits == "0" || (1..19).contains(&digits.len()) && !digits.starts_with('0'))
    }

    fn text(&mut self) -> Option<&'a str> {
        match self.take("\"") {
            Some(()) => self
                .run(|byte| byte > b'"' && byte != b'\\')
                .filter(|_| self.rest.starts_with('"') && self.take("\"").is_some()),
            None => self.digits(),
        }
    }

    fn time(&mut self) -> Option<f64> {
        self.take(" ");
        let (start, (last, seconds)) = (self.rest, self.last_time);
        if let Some(rest) =
            start.strip_prefix(last).filter(|rest| !last.is_empty() && rest.starts_with([',', '}']))
        {
            self.rest = rest;
            return Some(seconds);
        }
        self.digits()?;
        if let Some(fraction) = self.rest.strip_prefix('.') {
            self.rest = fraction;
            self.run(|byte| byte.is_ascii_digit()).filter(|digits| !digits.is_empty())?;
        }
        let text = start[..start.len() - self.rest.len()].trim_start();
        self.last_time = (text, text.parse().ok()?);
        Some(self.last_time.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(samples: Samples) -> String {
        format!(
            "{:?}",
            (samples.threads, samples.without_timestamp, samples.without_elapsed, samples.latest_timestamp)
        )
    }

    #[test]
    fn what_is_scanned_is_what_the_general_parser_finds() {
        let list = r#"[{"timestamp":10.25,"thread_id":"7","stack_id":0},{"timestamp":10.25,"stack_id":1,"thread_id":8}, {"stack_id": 20, "timestamp": 10.255, "thread_id": "7", "elapsed_since_start_ns": "30", "queue_address": "0x1"}]"#;
        let mut scanned = 0;
        for (place, insert, cut) in (0..list.len()).flat_map(|place| {
            ["", "0", "\"", "\\", " ", ".", "e", "-", ",", "}", "é"]
                .into_iter()
                .flat_map(move |insert| [0, 1].map(|cut| (place, insert, cut)))
        }) {
            let changed = [&list[..place], insert, &list[place + cut..]].concat();
            if let Some((samples, _)) = scan_samples(&format!("{{\"samples\":{changed}}}")) {
                assert_eq!(
                    Some(described(samples)),
                    serde_json::from_str(&changed).map(described).ok(),
                    "{changed}"
                );
                scanned += 1;
            }
        }
        assert!(scanned > list.len());
    }
}
