//! Writes InfluxDB's line protocol: `measurement,tag=value field=1.5,field="text" timestamp`.

use std::fmt::Write;

/// The escapes that stand in for characters that a tag cannot carry, and for a `%` that would look like one.
pub const SUBSTITUTES: [(char, &str); 4] = [('%', "%25"), ('\\', "%5C"), ('\n', "%0A"), ('\r', "%0D")];

/// The value of one field of a point.
pub enum FieldValue<'a> {
    /// A finite number. Even a whole one is written as a float, since the first write fixes a field's type.
    Float(f64),
    Text(&'a str),
}

/// Encodes one point, without a line ending. Tags with empty values are left out, as the protocol demands.
pub fn encode(
    measurement: &str,
    tags: &[(&str, &str)],
    fields: &[(&str, FieldValue)],
    nanoseconds: i128,
) -> String {
    let mut line = measurement.to_owned();
    for (key, value) in tags.iter().filter(|(_, value)| !value.is_empty()) {
        line.push(',');
        push_tag_text(&mut line, key);
        line.push('=');
        push_tag_text(&mut line, value);
    }
    // Writing to a string cannot fail.
    for (index, (key, value)) in fields.iter().enumerate() {
        line.push(if index == 0 { ' ' } else { ',' });
        let _ = match value {
            FieldValue::Float(number) => write!(line, "{key}={number}"),
            FieldValue::Text(text) => write!(line, "{key}=\"{}\"", escape_field_text(text)),
        };
    }
    let _ = write!(line, " {nanoseconds}");
    line
}

fn escape_field_text(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', "%0A")
}

/// Appends a tag's key or value, escaped so that distinct texts stay distinct. Ordinary texts, `50%` and
/// `a\b` included, stay as they are.
fn push_tag_text(line: &mut String, text: &str) {
    let is_separator = |c: char| matches!(c, ' ' | ',' | '=');
    for (index, c) in text.char_indices() {
        let needs_substitute = match c {
            '%' => SUBSTITUTES.iter().any(|(_, escape)| text[index..].starts_with(escape)),
            // Before a separator or another backslash, InfluxDB's versions disagree on its meaning.
            '\\' => text[index + 1..].chars().next().is_none_or(|next| is_separator(next) || next == '\\'),
            _ => true,
        };
        match SUBSTITUTES.iter().find(|(plain, _)| *plain == c && needs_substitute) {
            Some((_, escape)) => line.push_str(escape),
            None if is_separator(c) => line.extend(['\\', c]),
            None => line.push(c),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn tag(text: &str) -> String {
        let mut line = String::new();
        push_tag_text(&mut line, text);
        line
    }

    #[test]
    fn tags_escape_only_what_they_must() {
        assert_eq!(tag(r#"a b,c=d "é" 50% x\y"#), r#"a\ b\,c\=d\ "é"\ 50%\ x\y"#);
        assert_eq!(tag("dir=D:\\"), r"dir\=D:%5C");
        assert_eq!(tag("two\nlines"), "two%0Alines");
        assert_eq!(tag("D:%5C"), "D:%255C");
    }

    #[test]
    fn distinct_names_stay_distinct() {
        let alphabet = ['%', '\\', '\n', ',', '5', 'C', '2', '0', 'A'];
        let mut texts = vec![String::new()];
        let mut seen = HashSet::new();
        for _ in 0..5 {
            texts = texts.iter().flat_map(|text| alphabet.map(|c| format!("{text}{c}"))).collect();
            for text in &texts {
                let escaped = tag(text);
                assert!(!escaped.ends_with('\\') && !escaped.contains('\n'), "{text:?}");
                assert!(seen.insert(escaped), "{text:?}");
            }
        }
    }

    #[test]
    fn whole_numbers_are_floats_and_empty_tags_are_left_out() {
        let fields = [("center", FieldValue::Float(2.0)), ("cpu", FieldValue::Text(r#"say "C:\""#))];
        assert_eq!(
            encode("m", &[("pkg", ""), ("unit", "B/op")], &fields, 5),
            r#"m,unit=B/op center=2,cpu="say \"C:\\\"" 5"#
        );
    }
}
