//! Reads `benchmark-result` points back: from line protocol, or from the answer to a query.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::line::SUBSTITUTES;
use crate::points::MEASUREMENT;

#[derive(Debug, Default, PartialEq)]
pub struct ReadPoint {
    pub tags: BTreeMap<String, String>,
    /// Numbers and strings.
    pub fields: BTreeMap<String, Value>,
    pub nanoseconds: i64,
}

/// None for a comment, or a point of another measurement.
pub fn parse_line(line: &str) -> Result<Option<ReadPoint>, &'static str> {
    let Some(rest) = line.trim().strip_prefix(MEASUREMENT).filter(|rest| rest.starts_with([',', ' '])) else {
        return Ok(None);
    };
    let (tags, rest) = split_once(rest, ' ', false);
    let (fields, time) = split_once(rest.unwrap_or_default(), ' ', true);
    let mut point = ReadPoint {
        nanoseconds: time.and_then(|time| time.trim().parse().ok()).ok_or("it has no timestamp")?,
        ..ReadPoint::default()
    };
    let unescape = |text: &str| text.replace(r"\ ", " ").replace(r"\,", ",").replace(r"\=", "=");
    for (key, value) in pairs(tags, false) {
        point.tags.insert(restored(&unescape(key)), restored(&unescape(value)));
    }
    for (key, value) in pairs(fields, true) {
        let text = value.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
        let text = text.map(|text| {
            text.split(r"\\").map(|part| part.replace("\\\"", "\"")).collect::<Vec<_>>().join("\\")
        });
        point.fields.insert(
            unescape(key),
            text.map_or_else(|| value.trim_end_matches(['i', 'u']).parse::<f64>().ok().into(), Value::from),
        );
    }
    Ok(Some(point))
}

/// The points in the `results` of a query with `GROUP BY *` and `epoch=ns`.
pub(crate) fn points_in(result: &Value) -> Vec<ReadPoint> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let mut points = Vec::new();
    for series in result["series"].as_array().into_iter().flatten() {
        let tags = series["tags"].as_object().into_iter().flatten();
        let tags: BTreeMap<_, _> = tags
            .filter_map(|(key, value)| {
                Some((restored(key), restored(value.as_str().filter(|value| !value.is_empty())?)))
            })
            .collect();
        for values in list(&series["values"]) {
            let columns =
                list(&series["columns"]).into_iter().filter_map(|column| column.as_str().map(str::to_owned));
            let fields: BTreeMap<_, _> = columns.zip(list(&values)).collect();
            points.extend(fields.get("time").and_then(Value::as_i64).map(|nanoseconds| ReadPoint {
                tags: tags.clone(),
                fields,
                nanoseconds,
            }));
        }
    }
    points
}

/// Undoes the substitutes for what a tag cannot hold.
fn restored(text: &str) -> String {
    let mut parts = text.split('%');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (first, rest) = SUBSTITUTES
            .iter()
            .find_map(|(plain, escape)| Some((*plain, part.strip_prefix(&escape[1..])?)))
            .unwrap_or(('%', part));
        plain.push(first);
        plain.push_str(rest);
    }
    plain
}

fn pairs(list: &str, has_strings: bool) -> impl Iterator<Item = (&str, &str)> {
    let items = std::iter::successors(Some(split_once(list, ',', has_strings)), move |(_, rest)| {
        rest.map(|rest| split_once(rest, ',', has_strings))
    });
    items.map(|(item, _)| split_once(item, '=', false)).filter_map(|(key, value)| Some((key, value?)))
}

/// At the first `separator` that is neither escaped nor inside a string.
fn split_once(text: &str, separator: char, has_strings: bool) -> (&str, Option<&str>) {
    let (mut is_escaped, mut in_string) = (false, false);
    let position = text.find(|c: char| {
        let is_plain = !is_escaped;
        is_escaped = is_plain && c == '\\';
        in_string ^= has_strings && is_plain && c == '"';
        is_plain && !in_string && c == separator
    });
    position.map_or((text, None), |position| (&text[..position], Some(&text[position + 1..])))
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
