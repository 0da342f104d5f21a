//! Labels as one text, for an address or a form: `region=eu,route=/cart`.

use perftrail_profile::Labels;

/// A backslash goes before each comma and backslash within a label.
pub fn labels_text(labels: &Labels) -> String {
    let pairs =
        labels.iter().map(|(key, value)| format!("{key}={value}").replace('\\', r"\\").replace(',', r"\,"));
    pairs.collect::<Vec<_>>().join(",")
}

/// The reverse of [`labels_text`].
pub fn parse_labels(text: &str) -> Result<Labels, String> {
    let mut pairs = Vec::new();
    let mut pair = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            ',' => pairs.push(std::mem::take(&mut pair)),
            '\\' => pair.push(characters.next().unwrap_or('\\')),
            other => pair.push(other),
        }
    }
    let split = |pair: &String| match pair.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => {
            // A value may start with a space, but in `key = value` it does not.
            let value = if key.ends_with(' ') { value.trim() } else { value };
            Ok((key.trim().to_owned(), value.to_owned()))
        }
        _ => Err("write labels as KEY=VALUE, with commas between them".to_owned()),
    };
    let pairs = pairs.iter().chain([&pair]).filter(|pair| !pair.trim().is_empty());
    distinct_labels(pairs.map(split).collect::<Result<_, _>>()?)
}

/// Refuses a key with two values, which no sample can have.
pub fn distinct_labels(pairs: Vec<(String, String)>) -> Result<Labels, String> {
    let mut labels = Labels::new();
    for (key, value) in pairs {
        if labels.insert(key.clone(), value.clone()).is_some_and(|other| other != value) {
            return Err(format!("the label `{key:.60}` has two values; give one, or group by it"));
        }
    }
    Ok(labels)
}
