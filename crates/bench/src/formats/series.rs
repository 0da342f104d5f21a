//! Plain series for `detect`: JSON Lines, or a table with one column a series as spreadsheets save it.

use perftrail_text::excerpt;
use serde::Deserialize;
use serde_json::Value;

use super::json::Documents;
use crate::log::Log;

const MAX_POINTS: usize = 100_000;

#[derive(Debug, Deserialize, PartialEq)]
pub struct PlainSeries {
    #[serde(default)]
    pub id: Value,
    /// None is a gap, which keeps its index.
    pub values: Vec<Option<f64>>,
}

/// Also returns a message for each thing that was left out.
pub fn read_series(log: &Log) -> Result<(Vec<PlainSeries>, Vec<String>), String> {
    let mut reader = log.lines().map_err(|error| error.to_string())?;
    let mut lines = Vec::new();
    while let Some((_, line)) = reader.next_line().map_err(|error| error.to_string())? {
        lines.push(line.into_owned());
    }
    if reader.first_nul().is_some() {
        return Err("it is binary; save the sheet as CSV".to_owned());
    }
    let is_json = |line: &String| {
        line.trim_start().starts_with("{\"") || line.contains("\"values\"") && line.contains('[')
    };
    let mut warnings = Vec::new();
    let series = match lines.iter().position(is_json) {
        Some(first) => read_json_lines(&lines, first)?,
        None => read_table(&lines.join("\n"), &mut warnings)?,
    };
    match series.iter().find(|series| series.values.len() > MAX_POINTS) {
        _ if series.is_empty() => Err("it has no series; give JSON Lines like {\"id\": \"a\", \"values\": [1, 2]}, or CSV with a column of numbers".to_owned()),
        Some(long) => Err(format!("series {} is longer than the limit of 100,000 points; split it", long.id)),
        None => Ok((series, warnings)),
    }
}

fn read_json_lines(lines: &[String], first: usize) -> Result<Vec<PlainSeries>, String> {
    let parse = |(number, line): (usize, &String)| match parse_series(line) {
        Ok(series) => {
            Ok(PlainSeries { id: if series.id.is_null() { number.into() } else { series.id }, ..series })
        }
        Err(error) => Err(format!(
            "line {number} is not one whole series like {{\"id\": \"a\", \"values\": [1, 2]}}: {}",
            excerpt(&error.to_string(), 200)
        )),
    };
    (1..).zip(lines).skip(first).filter(|(_, line)| !line.trim().is_empty()).map(parse).collect()
}

/// Python writes a gap as a bare `NaN`.
fn parse_series(line: &str) -> serde_json::Result<PlainSeries> {
    serde_json::from_str(line).or_else(|error| {
        let mut unread = line;
        match Documents::default().add(1, &mut unread) {
            Some((_, json)) if unread.trim().is_empty() => serde_json::from_slice(&json),
            _ => Err(error),
        }
    })
}

fn read_table(text: &str, warnings: &mut Vec<String>) -> Result<Vec<PlainSeries>, String> {
    // A comma may also be a decimal mark, so it separates only where nothing else does.
    let last_line =
        text.lines().rfind(|line| line.contains(|c: char| c.is_ascii_digit())).unwrap_or_default();
    let unquoted: String = last_line.split('"').step_by(2).collect();
    let delimiter =
        [b'\t', b';', b'|'].into_iter().find(|&mark| unquoted.contains(char::from(mark))).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let mut rows: Vec<_> = reader.records().collect::<Result<_, _>>().map_err(|error| error.to_string())?;
    // A comment is alone on its row, unlike a label such as build `#100`.
    rows.retain(|row| {
        row.iter().filter(|cell| !cell.is_empty()).count() > usize::from(row[0].starts_with('#'))
    });

    let is_summary = |cell: &str| {
        ["total", "sum", "average", "mean", "median"].contains(&&*cell.trim_end_matches(':').to_lowercase())
    };
    while let Some(summary) = rows.pop_if(|row| row.iter().any(is_summary)) {
        warnings.push(format!("skipped line {}, which sums up the others", line_of(&summary)));
    }

    let is_numeric = |cell: &str| number(cell, '.').or(number(cell, ',')).is_some();
    let first = rows.iter().position(|row| row.iter().any(is_numeric)).unwrap_or(rows.len());
    let (above, rows) = rows.split_at(first);
    // Titles above the header, and units below it, fill fewer cells.
    let header = above.iter().rev().max_by_key(|row| row.iter().filter(|cell| !cell.is_empty()).count());
    let width = header.map_or(usize::MAX, csv::StringRecord::len);
    if let Some(row) = rows.iter().find(|row| row.iter().skip(width).any(|cell| !cell.is_empty())) {
        return Err(format!(
            "line {} has more cells than the header; if its commas are decimal marks, write points instead",
            line_of(row)
        ));
    }

    let mut series = Vec::new();
    for column in
        0..rows.first().map_or(0, csv::StringRecord::len).max(header.map_or(0, csv::StringRecord::len))
    {
        let id = header
            .and_then(|header| header.get(column))
            .filter(|name| !name.is_empty())
            .map_or(format!("column {}", column + 1), str::to_owned);
        let cells = || rows.iter().map(|row| (line_of(row), row.get(column).unwrap_or_default()));
        let filled = || cells().filter(|(_, cell)| !is_gap(cell));
        let numeric = filled().filter(|(_, cell)| is_numeric(cell)).count();
        // Dates and commits label the rows.
        if numeric * 2 <= filled().count()
            || ["date", "day", "commit", "build", "run", "index"].contains(&&*id.to_lowercase())
        {
            warnings.extend(
                filled()
                    .next()
                    .map(|_| format!("skipped column `{}`, which labels the rows", excerpt(&id, 60))),
            );
            continue;
        }
        let fits = |mark| filled().all(|(_, cell)| number(cell, mark).is_some());
        let with_comma = filled().find(|(_, cell)| cell.contains(','));
        let mark = match (fits('.'), fits(','), with_comma) {
            (true, true, Some((line, cell))) => {
                return Err(format!(
                    "line {line}: `{cell}` could have a decimal comma or group thousands; write a decimal point, and no groups"
                ));
            }
            (false, true, _) => ',',
            _ => '.',
        };
        if let Some((line, cell)) = filled().find(|(_, cell)| number(cell, mark).is_none()) {
            return Err(format!(
                "line {line}: `{}` in column `{}` is not a number like the others; correct it, or leave it empty",
                excerpt(cell, 40),
                excerpt(&id, 60)
            ));
        }
        series.push(PlainSeries {
            id: id.into(),
            values: cells().map(|(_, cell)| number(cell, mark)).collect(),
        });
    }
    Ok(series)
}

fn line_of(row: &csv::StringRecord) -> u64 {
    row.position().map_or(0, csv::Position::line)
}

fn is_gap(cell: &str) -> bool {
    ["", "-", "na", "n/a", "#n/a", "nan", "null", "none"].iter().any(|gap| cell.eq_ignore_ascii_case(gap))
}

/// `decimal_mark` is a point or a comma. The other, a space or an apostrophe may group thousands.
fn number(cell: &str, decimal_mark: char) -> Option<f64> {
    let cell = cell.trim_start_matches('\'').replace('\u{2212}', "-");
    let (whole, fraction) = cell.split_once(decimal_mark).unwrap_or((&cell, ""));
    let groups: Vec<_> = whole.split(|c: char| ".,'’".contains(c) || c.is_whitespace()).collect();
    let is_grouped_well = groups.len() == 1
        || groups[0].trim_start_matches('-').len() <= 3
            && groups[0] != "0"
            && groups[1..].iter().all(|group| group.len() == 3);
    let plain = if fraction.is_empty() { groups.concat() } else { format!("{}.{fraction}", groups.concat()) };
    plain.parse().ok().filter(|value: &f64| is_grouped_well && value.is_finite())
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
