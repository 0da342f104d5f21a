//! The grammar of one line of `go test -bench` output.

use perftrail_text::excerpt;

pub enum Line<'a> {
    /// `rest` is whatever follows the name: the numbers, a failure, printed text or nothing.
    Benchmark {
        name: &'a str,
        rest: &'a str,
    },
    Setting {
        key: &'a str,
        value: &'a str,
    },
    Unit {
        unit: &'a str,
        facts: &'a str,
    },
    BenchmarkFailed(&'a str),
    /// The test binary's own `PASS` or `FAIL`: it ran to its end.
    BinaryFinished {
        failed: bool,
    },
    /// The go command's `ok pkg` or `FAIL pkg [build failed]`.
    PackageFinished {
        pkg: &'a str,
        failed: bool,
        detail: &'a str,
    },
    Crash,
    Other,
}

impl<'a> Line<'a> {
    pub fn parse(line: &'a str) -> Self {
        let (first, rest) = split_word(line);
        if let Some(name) = benchmark_name(first) {
            return Self::Benchmark { name, rest };
        }
        let (second, after_second) = split_word(rest.trim_start());
        match first {
            "Unit" => Self::Unit { unit: second, facts: after_second },
            "PASS" | "FAIL" if second.is_empty() => Self::BinaryFinished { failed: first == "FAIL" },
            "ok" | "FAIL" if is_package_outcome(after_second.trim()) => {
                Self::PackageFinished { pkg: second, failed: first == "FAIL", detail: after_second.trim() }
            }
            _ if is_crash(line) => Self::Crash,
            _ => match (failed_benchmark(line), setting_key(first)) {
                (Some(name), _) => Self::BenchmarkFailed(name),
                (_, Some(key)) => Self::Setting { key, value: rest.trim() },
                _ => Self::Other,
            },
        }
    }
}

/// The numbers after a name, checked for form but not for sense.
pub struct Numbers<'a> {
    pub iterations: u64,
    pub values: Vec<(f64, &'a str)>,
}

impl<'a> Numbers<'a> {
    /// The error says which field is wrong.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        if text.is_ascii() {
            Self::from_fields(ascii_fields(text))
        } else {
            Self::from_fields(text.split_whitespace())
        }
    }

    fn from_fields(mut fields: impl Iterator<Item = &'a str>) -> Result<Self, String> {
        let wrong = |field: &str, expected: &str| format!("`{}` is not {expected}", excerpt(field, 40));
        let first = fields.next().ok_or("it has no numbers")?;
        let iterations = first.parse().map_err(|_| wrong(first, "an iteration count"))?;
        let mut values = Vec::with_capacity(4);
        while let Some(field) = fields.next() {
            // Most values are whole, and those are much quicker to read.
            let value = field
                .parse::<u32>()
                .map(f64::from)
                .or_else(|_| field.parse())
                .map_err(|_| wrong(field, "a number like 1234.5"))?;
            values.push((value, fields.next().ok_or_else(|| wrong(field, "followed by a unit"))?));
        }
        if values.is_empty() {
            Err(wrong(first, "followed by a measurement"))
        } else {
            Ok(Self { iterations, values })
        }
    }
}

/// As `split_ascii_whitespace`, which is much slower on Go's long runs of padding.
fn ascii_fields(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let trimmed = rest.trim_ascii_start();
        let field;
        (field, rest) = trimmed
            .split_at(trimmed.bytes().position(|byte| byte.is_ascii_whitespace()).unwrap_or(trimmed.len()));
        Some(field).filter(|field| !field.is_empty())
    })
}

/// The name in `--- FAIL: BenchmarkName`, which may follow other text.
pub fn failed_benchmark(text: &str) -> Option<&str> {
    benchmark_name(split_word(text.split_once("--- FAIL: ")?.1).0)
}

pub fn is_crash(text: &str) -> bool {
    ["panic: ", "fatal error: ", "signal: ", "SIGQUIT: ", "*** Test killed"]
        .iter()
        .any(|start| text.starts_with(start))
}

/// The result that the line would be without some prefix.
pub fn buried_result(line: &str) -> Option<(&str, Numbers<'_>)> {
    let (first, rest) = split_word(&line[line.find("Benchmark").filter(|start| *start > 0)?..]);
    benchmark_name(first).zip(Numbers::parse(rest).ok())
}

fn split_word(text: &str) -> (&str, &str) {
    let plain = text.bytes().position(|byte| !byte.is_ascii_graphic()).unwrap_or(text.len());
    text.split_at(text[plain..].find(char::is_whitespace).map_or(text.len(), |length| plain + length))
}

fn benchmark_name(word: &str) -> Option<&str> {
    word.strip_prefix("Benchmark").map(|name| if name.is_empty() { word } else { name })
}

fn setting_key(word: &str) -> Option<&str> {
    let is_key = |key: &&str| {
        key.starts_with(char::is_lowercase) && !key.contains(|c: char| c.is_uppercase() || c == ':')
    };
    word.strip_suffix(':').filter(is_key)
}

fn is_package_outcome(detail: &str) -> bool {
    let is_duration =
        split_word(detail).0.strip_suffix('s').is_some_and(|seconds| seconds.parse::<f64>().is_ok());
    is_duration || detail.starts_with("(cached)") || detail.ends_with(" failed]")
}
