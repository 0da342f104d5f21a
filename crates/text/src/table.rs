//! One table, written for a terminal, Markdown or a spreadsheet. Users' text stays text in each.

use std::borrow::Cow;
use std::io::{self, Write};

use anstyle::Style;

use unicode_width::UnicodeWidthStr;

use crate::{inert, printable};

pub const FAINT: Style = Style::new().dimmed();

/// A longer cell pushes its own row along instead of widening all the others.
const MAX_COLUMN_WIDTH: usize = 64;

pub struct Table {
    headings: Vec<&'static str>,
    rows: Vec<Vec<Cell>>,
}

#[derive(Default)]
pub struct Cell {
    text: String,
    kind: Kind,
    style: Style,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Kind {
    /// The product's own words.
    #[default]
    Label,
    /// Aligned right.
    Figure,
    /// Came from a user or a file, and is escaped.
    Text,
}

impl Cell {
    pub fn label(text: impl ToString) -> Self {
        Self { text: text.to_string(), ..Self::default() }
    }

    pub fn text(text: impl ToString) -> Self {
        Self { kind: Kind::Text, ..Self::label(text) }
    }

    pub fn figure(text: impl ToString) -> Self {
        Self { kind: Kind::Figure, ..Self::label(text) }
    }

    /// With all its digits, spelled as in JSON.
    pub fn exact(number: f64) -> Self {
        Self {
            text: serde_json::to_string(&number).unwrap_or_default(),
            kind: Kind::Figure,
            ..Self::default()
        }
    }

    /// Empty where the value is unknown.
    pub fn maybe<T>(value: Option<T>, cell: impl FnOnce(T) -> Self) -> Self {
        value.map(cell).unwrap_or_default()
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    fn markdown(&self) -> String {
        match self.kind {
            Kind::Text => inert(&markdown_code(&self.text)).replace('|', r"\|"),
            _ => self.text.replace('<', "&lt;"),
        }
    }

    /// A leading apostrophe keeps a spreadsheet from running text as a formula.
    fn csv(&self) -> Cow<'_, str> {
        match self.kind {
            Kind::Text
                if self.text.trim_start().starts_with(['=', '+', '-', '@'])
                    || self.text.trim_start().starts_with("::")
                    || self.text.starts_with(['\t', '\r']) =>
            {
                format!("'{}", self.text).into()
            }
            _ => self.text.as_str().into(),
        }
    }
}

/// A code span, in which no markup, link or mention has any effect.
pub fn markdown_code(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    if text.is_empty() {
        String::new()
    } else {
        format!("{fence}{padding}{}{padding}{fence}", printable(text))
    }
}

/// Writes rows as they come, since a spreadsheet needs no column widths.
pub fn write_csv<R: AsRef<[Cell]>>(
    out: &mut dyn Write,
    headings: &[impl AsRef<[u8]>],
    rows: impl IntoIterator<Item = R>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let write_all = || -> csv::Result<()> {
        writer.write_record(headings)?;
        for row in rows {
            row.as_ref().iter().try_for_each(|cell| writer.write_field(&*cell.csv()))?;
            writer.write_record(None::<&[u8]>)?;
        }
        Ok(())
    };
    // csv's own conversion would hide a closed pipe.
    write_all().map_err(|error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    })?;
    writer.flush()
}

impl Table {
    pub fn new(headings: &[&'static str]) -> Self {
        Self { headings: headings.to_vec(), rows: Vec::new() }
    }

    pub fn with_rows<R: Into<Vec<Cell>>>(mut self, rows: impl IntoIterator<Item = R>) -> Self {
        self.rows.extend(rows.into_iter().map(Into::into));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        let columns = self.used_columns();
        let mut write_row = |cell: &dyn Fn(usize) -> String| {
            writeln!(
                out,
                "| {} |",
                columns.iter().map(|&column| cell(column)).collect::<Vec<_>>().join(" | ")
            )
        };
        write_row(&|column| self.headings[column].to_owned())?;
        write_row(&|column| if self.holds_figures(column) { "-:" } else { "-" }.to_owned())?;
        self.rows.iter().try_for_each(|row| write_row(&|column| row[column].markdown()))
    }

    pub fn write_text(&self, out: &mut dyn Write, colour: bool) -> io::Result<()> {
        let headings: Vec<_> =
            self.headings.iter().map(|heading| Cell::label(heading).styled(FAINT)).collect();
        let rows = || std::iter::once(&headings).chain(&self.rows);
        let width_of = |column: usize| {
            rows()
                .map(|row| printable(&row[column].text).width())
                .filter(|width| *width <= MAX_COLUMN_WIDTH)
                .max()
                .unwrap_or(0)
        };
        let layout: Vec<_> = self
            .used_columns()
            .into_iter()
            .map(|column| (column, width_of(column), self.holds_figures(column)))
            .collect();
        for row in rows() {
            let mut line = String::new();
            for &(column, width, align_right) in &layout {
                let text = printable(&row[column].text);
                let style = if colour && !text.is_empty() { row[column].style } else { Style::new() };
                let padding = " ".repeat(width.saturating_sub(text.width()));
                let (before, after) =
                    if align_right { (padding.as_str(), "") } else { ("", padding.as_str()) };
                line.push_str(&format!("  {before}{style}{text}{style:#}{after}"));
            }
            writeln!(out, "{}", inert(line.trim_end()))?;
        }
        Ok(())
    }

    /// People are spared columns that are empty throughout.
    fn used_columns(&self) -> Vec<usize> {
        (0..self.headings.len())
            .filter(|&column| self.rows.iter().any(|row| !row[column].text.is_empty()))
            .collect()
    }

    fn holds_figures(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row[column].kind == Kind::Figure)
    }
}
