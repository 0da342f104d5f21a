//! Plain series for `detect`: JSON Lines, or a table with one column a series as spreadsheets save it.

use perftrail_text::TextError;
use serde::Deserialize;
use serde_json::Value;

use super::json_documents::Documents;
use super::series_table::read_table;
use crate::log::Log;
use crate::origin::Position;
use crate::quote;

/// The longest series that is read. The message for a longer one repeats this figure.
const MAX_POINTS: usize = 100_000;

/// A series of bare numbers in order of time, with no benchmark, unit or commits attached.
#[derive(Debug, Deserialize, PartialEq)]
pub struct PlainSeries {
    /// The `id` of a JSON line or else its number, or a column's heading.
    #[serde(default)]
    pub id: Value,
    /// `None` is a gap, which keeps its index.
    pub values: Vec<Option<f64>>,
}

/// Returns the series of a file, and a message for each thing in it that was left out.
pub fn read_series(log: &Log) -> Result<(Vec<PlainSeries>, Vec<String>), String> {
    let lines = read_lines(log)?;
    let mut warnings = Vec::new();
    let series = if let Some(first) = lines.iter().position(|line| looks_like_json(line)) {
        read_json_lines(&lines, first)?
    } else {
        let columns = read_table(&lines.join("\n"), &mut warnings)?.into_iter();
        columns.map(|column| PlainSeries { id: column.name.into(), values: column.values }).collect()
    };
    if series.is_empty() {
        let message = "it has no series; give JSON Lines like {\"id\": \"a\", \"values\": [1, 2]}, \
                       or CSV with a column of numbers";
        return Err(message.to_owned());
    }
    if let Some(long) = series.iter().find(|series| series.values.len() > MAX_POINTS) {
        return Err(format!("series {} is longer than the limit of 100,000 points; split it", long.id));
    }
    Ok((series, warnings))
}

fn read_lines(log: &Log) -> Result<Vec<String>, String> {
    let describe = |error: TextError| error.to_string();
    let mut reader = log.lines().map_err(describe)?;
    let mut lines = Vec::new();
    while let Some((_, line)) = reader.next_line().map_err(describe)? {
        lines.push(line.into_owned());
    }
    if reader.first_nul().is_some() {
        return Err("it is binary; save the sheet as CSV".to_owned());
    }
    Ok(lines)
}

fn looks_like_json(line: &str) -> bool {
    line.trim_start().starts_with("{\"") || (line.contains("\"values\"") && line.contains('['))
}

/// Reads a series from each line, from the index `first` on. What comes before is taken as a title.
fn read_json_lines(lines: &[String], first: usize) -> Result<Vec<PlainSeries>, String> {
    let mut all = Vec::new();
    for (number, line) in (1_usize..).zip(lines).skip(first) {
        if line.trim().is_empty() {
            continue;
        }
        let mut series = parse_series(line).map_err(|error| {
            format!(
                "line {number} is not one whole series like {{\"id\": \"a\", \"values\": [1, 2]}}: {}",
                quote::reason(&error.to_string())
            )
        })?;
        if series.id.is_null() {
            series.id = number.into();
        }
        all.push(series);
    }
    Ok(all)
}

fn parse_series(line: &str) -> serde_json::Result<PlainSeries> {
    let error = match serde_json::from_str(line) {
        Ok(series) => return Ok(series),
        Err(error) => error,
    };
    // Python writes a gap as a bare `NaN`, which the scanner turns into `null`.
    let mut unread = line;
    match Documents::default().add(Position::default(), &mut unread) {
        Some(document) if unread.trim().is_empty() => {
            serde_json::from_slice(&document.with_non_finite_as("null"))
        }
        _ => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &'static str) -> Result<Vec<PlainSeries>, String> {
        read_series(&Log::from_bytes("file", text)).map(|(series, _)| series)
    }

    #[test]
    fn spreadsheets_of_any_locale_agree() {
        let expected = [PlainSeries { id: "time".into(), values: vec![Some(1234.5), None, Some(0.25)] }];
        for text in [
            "day,time\n2026-01-01,1234.5\n2026-01-02,\n2026-01-03,0.25",
            "day,time\n,ms\na,1234.5\nb,n/a\nc,0.25\nTotal,1234.75",
            "date,time\n#100,1234.5\n# a comment\n20260102,\n20260103,0.25",
            "Our results\n\nday;time\n1.1.2026;1.234,5\n2.1.2026;#N/A\n;\n3.1.2026;0,25\n",
            "day\ttime\na\t\"1,234.5\"\nb\nc\t2.5e-1",
            "title\n{\"id\": \"time\", \"values\": [1234.5, null, 0.25], \"low\": []}",
        ] {
            assert_eq!(read(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn what_is_ambiguous_or_wrong_names_its_line() {
        for (text, cause) in [
            ("a;b\n1,234;1", "line 2: `1,234` could"),
            ("a\n1,5\n2,5", "line 2 has more cells"),
            ("a\n1\n2\n3 ms", "line 4: `3 ms`"),
            ("", "no series"),
        ] {
            assert!(read(text).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn a_bare_nan_is_a_gap() {
        let values = |line| parse_series(line).map(|series| series.values).ok();
        assert_eq!(values(r#"{"values": [1, NaN, -Infinity]}"#), Some(vec![Some(1.0), None, None]));
        assert_eq!(values(r#"{"values": [NaN]} {"values": [2]}"#), None);
    }
}
