//! Reads `benchmark-result` points back: from line protocol, or from the answer to a query.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::line::SUBSTITUTES;
use crate::points::MEASUREMENT;

/// A point that was read from InfluxDB or from an exported file, with all escapes undone.
#[derive(Debug, Default, PartialEq)]
pub struct ReadPoint {
    pub tags: BTreeMap<String, String>,
    /// Each value is a number or a string, or null if it is missing or of another type.
    pub fields: BTreeMap<String, Value>,
    /// The point's time, in nanoseconds since 1970.
    pub nanoseconds: i64,
}

/// Whether `"` delimits a string. It does among a line's fields, but not among its tags.
#[derive(Clone, Copy, PartialEq)]
enum Quotes {
    Delimit,
    Literal,
}

/// Parses one line of line protocol. Returns `None` for a comment, or for a point of another measurement.
pub fn parse_line(line: &str) -> Result<Option<ReadPoint>, &'static str> {
    let Some(rest) = line.trim().strip_prefix(MEASUREMENT).filter(|rest| rest.starts_with([',', ' '])) else {
        return Ok(None);
    };
    let (tags, rest) = split_unescaped(rest, ' ', Quotes::Literal);
    let (fields, time) = split_unescaped(rest.unwrap_or_default(), ' ', Quotes::Delimit);
    let nanoseconds = time.and_then(|time| time.trim().parse().ok()).ok_or("it has no timestamp")?;

    let mut point = ReadPoint { nanoseconds, ..ReadPoint::default() };
    for (key, value) in pairs(tags, Quotes::Literal) {
        point.tags.insert(undo_substitutes(&unescape(key)), undo_substitutes(&unescape(value)));
    }
    for (key, value) in pairs(fields, Quotes::Delimit) {
        point.fields.insert(unescape(key), parse_field_value(value));
    }
    Ok(Some(point))
}

/// The points in one of the `results` of a query with `GROUP BY *` and `epoch=ns`.
pub(crate) fn points_in(result: &Value) -> Vec<ReadPoint> {
    let mut points = Vec::new();
    for series in elements(&result["series"]) {
        let tags = tags_of(series);
        for row in elements(&series["values"]) {
            let columns = elements(&series["columns"]).filter_map(Value::as_str).map(str::to_owned);
            let fields: BTreeMap<_, _> = columns.zip(elements(row).cloned()).collect();
            if let Some(nanoseconds) = fields.get("time").and_then(Value::as_i64) {
                points.push(ReadPoint { tags: tags.clone(), fields, nanoseconds });
            }
        }
    }
    points
}

/// The tags of a series. An answer lists every tag of the measurement, with an empty value where it is unset.
fn tags_of(series: &Value) -> BTreeMap<String, String> {
    let mut tags = BTreeMap::new();
    for (key, value) in series["tags"].as_object().into_iter().flatten() {
        if let Some(value) = value.as_str().filter(|value| !value.is_empty()) {
            tags.insert(undo_substitutes(key), undo_substitutes(value));
        }
    }
    tags
}

/// The elements of a JSON array. Any other value has none.
fn elements(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// A quoted string, or a number. Integers end in `i` or `u`, and are read as floats too.
fn parse_field_value(value: &str) -> Value {
    let Some(text) = value.strip_prefix('"').and_then(|text| text.strip_suffix('"')) else {
        return value.trim_end_matches(['i', 'u']).parse::<f64>().ok().into();
    };
    // Splitting at escaped backslashes first keeps one of them from escaping a quote after it.
    let parts: Vec<_> = text.split(r"\\").map(|part| part.replace("\\\"", "\"")).collect();
    parts.join("\\").into()
}

fn unescape(text: &str) -> String {
    text.replace(r"\ ", " ").replace(r"\,", ",").replace(r"\=", "=")
}

/// Restores the characters that [`SUBSTITUTES`] stood in for. Any other `%` stays as it is.
fn undo_substitutes(text: &str) -> String {
    let mut parts = text.split('%');
    let mut restored = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (character, rest) = SUBSTITUTES
            .iter()
            .find_map(|(character, escape)| Some((*character, part.strip_prefix(&escape[1..])?)))
            .unwrap_or(('%', part));
        restored.push(character);
        restored.push_str(rest);
    }
    restored
}

/// The keys and values of a list such as `a=1,b=2`, still escaped. An item without `=` is skipped.
fn pairs(list: &str, quotes: Quotes) -> impl Iterator<Item = (&str, &str)> {
    let mut remaining = Some(list);
    std::iter::from_fn(move || {
        loop {
            let (item, rest) = split_unescaped(remaining?, ',', quotes);
            remaining = rest;
            if let (key, Some(value)) = split_unescaped(item, '=', Quotes::Literal) {
                return Some((key, value));
            }
        }
    })
}

/// Splits at the first `separator` that is neither escaped nor inside a string, if there is one.
fn split_unescaped(text: &str, separator: char, quotes: Quotes) -> (&str, Option<&str>) {
    let mut is_escaped = false;
    let mut in_string = false;
    for (position, c) in text.char_indices() {
        if is_escaped {
            is_escaped = false;
        } else if c == '\\' {
            is_escaped = true;
        } else if c == '"' && quotes == Quotes::Delimit {
            in_string = !in_string;
        } else if c == separator && !in_string {
            return (&text[..position], Some(&text[position + 1..]));
        }
    }
    (text, None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::line::{FieldValue, encode};

    #[test]
    fn what_is_written_reads_back() {
        for text in [r#"a b,c=d "é" 50% x\y"#, r"D:\", "D:%5C", r"a\,b\\c", r#"\""#] {
            let line = encode(
                MEASUREMENT,
                &[("name", text)],
                &[("cpu", FieldValue::Text(text)), ("low", FieldValue::Float(2.0))],
                7,
            );
            let expected = ReadPoint {
                tags: [("name".into(), text.into())].into(),
                fields: [("cpu".into(), text.into()), ("low".into(), 2.0.into())].into(),
                nanoseconds: 7,
            };
            assert_eq!(parse_line(&line), Ok(Some(expected)), "{line}");
        }
        assert_eq!(parse_line("benchmark-results x=1 1"), Ok(None));
    }
}
