//! The functions of the imaginary program, read from the notation that `shop.txt` explains.

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;

const MODULE: &str = "example.com/shop/";

/// One version of the program. A function's id is its position, which stays when it is defined anew.
#[derive(Clone, Default)]
pub struct Program {
    functions: IndexMap<&'static str, Function>,
}

/// A Go function, with those of its lines that take time.
#[derive(Clone, Default)]
pub struct Function {
    /// As `shop.txt` has it, without the application's module.
    pub name: &'static str,
    pub file: &'static str,
    pub lines: Vec<Line>,
}

/// One line of a function's source.
#[derive(Clone, Copy)]
pub struct Line {
    pub number: u32,
    pub work: Work,
}

/// What a line does in one call of its function.
#[derive(Clone, Copy)]
pub enum Work {
    Own {
        nanoseconds: f64,
    },
    Call {
        callee: usize,
        times: f64,
    },
    /// It calls a function value, such as the handler that a middleware wraps.
    CallNext,
}

impl Program {
    /// The program before any edit.
    pub fn original() -> Result<Self> {
        let mut program = Self::default();
        program.define(include_str!("shop.txt"))?;
        Ok(program)
    }

    /// Adds the functions of `text`, or replaces those of the same names.
    pub fn define(&mut self, text: &'static str) -> Result<()> {
        let mut file = "";
        let mut current = None;
        for row in text.lines().map(str::trim).filter(|row| !row.is_empty() && !row.starts_with('#')) {
            if let Some(path) = row.strip_prefix('[') {
                file = path.trim_end_matches(']');
                continue;
            }
            let mut cells = row.split('|').map(str::trim);
            if let Some(name) = cells.next().filter(|name| !name.is_empty()) {
                current =
                    Some(self.functions.insert_full(name, Function { name, file, lines: Vec::new() }).0);
            }
            let function = current.context("lines come before their function")?;
            for cell in cells {
                let line = self.parse_line(cell).with_context(|| format!("cannot read `{cell}`"))?;
                self.functions[function].lines.push(line);
            }
        }
        if let Some((name, _)) = self.functions.iter().find(|(_, function)| function.lines.is_empty()) {
            bail!("`{name}` is called, but not defined");
        }
        Ok(())
    }

    /// A callee that is defined further down gets its id now.
    fn parse_line(&mut self, cell: &'static str) -> Option<Line> {
        let (number, rest) = cell.split_once(' ')?;
        let work = match rest.split_once("x ") {
            None => Work::Own { nanoseconds: rest.strip_suffix("ns")?.parse().ok()? },
            Some((_, "next")) => Work::CallNext,
            Some((times, name)) => {
                let entry = self.functions.entry(name);
                let callee = entry.index();
                entry.or_default();
                Work::Call { callee, times: times.parse().ok()? }
            }
        };
        Some(Line { number: number.parse().ok()?, work })
    }

    pub fn id_of(&self, name: &str) -> Result<usize> {
        self.functions.get_index_of(name).with_context(|| format!("the program has no `{name}`"))
    }

    pub fn function(&self, id: usize) -> &Function {
        &self.functions[id]
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.values()
    }
}

impl Function {
    pub fn is_in_app(&self) -> bool {
        !self.file.starts_with('/')
    }

    /// Its name as Go's profiles have it, which starts with its import path.
    pub fn full_name(&self) -> String {
        let module = if self.is_in_app() && !self.name.starts_with("main.") { MODULE } else { "" };
        format!("{module}{}", self.name)
    }

    /// Its import path, which ends at the first dot after the last slash.
    pub fn package(&self) -> String {
        let mut name = self.full_name();
        let folder = name.rfind('/').unwrap_or(0);
        name.truncate(folder + name[folder..].find('.').unwrap_or(0));
        name
    }
}
