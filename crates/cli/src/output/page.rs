//! What people read: headings, lines and tables, for a terminal or as Markdown.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use perftrail_text::table::{FAINT, Table};
use perftrail_text::{inert, printable};

pub const BAD: Style = AnsiColor::Red.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();

/// A result laid out for people, which can be written as plain text or as Markdown.
///
/// Headings and lines are not escaped, so they hold only the product's own words. Users' text belongs in
/// a table.
#[derive(Default)]
pub struct Page {
    blocks: Vec<Block>,
}

enum Block {
    Heading(String, Style),
    Line(String),
    Table(Table),
    Diff(Vec<String>),
}

impl Page {
    pub fn heading(&mut self, text: impl ToString, style: Style) {
        self.blocks.push(Block::Heading(text.to_string(), style.bold()));
    }

    pub fn line(&mut self, text: impl ToString) {
        self.blocks.push(Block::Line(text.to_string()));
    }

    /// A table without rows is left out.
    pub fn table(&mut self, table: Table) {
        if !table.is_empty() {
            self.blocks.push(Block::Table(table));
        }
    }

    /// Lines of source, each of which starts with its sign and number. They may be users' text.
    pub fn diff(&mut self, lines: Vec<String>) {
        self.blocks.push(Block::Diff(lines.iter().map(|line| inert(&printable(line))).collect()));
    }

    pub(super) fn write_text(&self, out: &mut dyn Write, colour: bool) -> io::Result<()> {
        for (index, block) in self.blocks.iter().enumerate() {
            // A blank line separates blocks, except a table from its heading.
            let follows_heading = index > 0
                && matches!((&self.blocks[index - 1], block), (Block::Heading(..), Block::Table(_)));
            if index > 0 && !follows_heading {
                writeln!(out)?;
            }
            match block {
                Block::Heading(text, style) if colour => writeln!(out, "{style}{text}{style:#}")?,
                Block::Heading(text, _) | Block::Line(text) => writeln!(out, "{text}")?,
                Block::Table(table) => table.write_text(out, colour)?,
                Block::Diff(lines) => {
                    for line in lines {
                        let style = if colour { style_of(line) } else { Style::new() };
                        writeln!(out, "  {style}{line}{style:#}")?;
                    }
                }
            }
        }
        Ok(())
    }

    /// As a part of a longer document, whose title is another.
    pub(super) fn to_markdown_section(&self) -> String {
        let mut text = Vec::new();
        self.write_markdown_under("###", &mut text).expect("memory takes any text");
        String::from_utf8_lossy(&text).into_owned()
    }

    pub(super) fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_markdown_under("##", out)
    }

    fn write_markdown_under(&self, first_heading: &str, out: &mut dyn Write) -> io::Result<()> {
        for (index, block) in self.blocks.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            match block {
                Block::Heading(text, _) => {
                    writeln!(out, "{} {text}", if index == 0 { first_heading } else { "###" })?
                }
                Block::Line(text) => writeln!(out, "{text}")?,
                Block::Table(table) => table.write_markdown(out)?,
                // No line can close the fence, since each starts with its number.
                Block::Diff(lines) => writeln!(out, "```diff\n{}\n```", lines.join("\n"))?,
            }
        }
        Ok(())
    }
}

fn style_of(diff_line: &str) -> Style {
    match diff_line.chars().next() {
        Some('+') => GOOD,
        Some('-') => BAD,
        Some('@') => FAINT,
        _ => Style::new(),
    }
}

impl From<Table> for Page {
    fn from(table: Table) -> Self {
        let mut page = Self::default();
        page.table(table);
        page
    }
}
