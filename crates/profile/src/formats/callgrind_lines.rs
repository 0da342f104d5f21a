//! The first pass over a callgrind or cachegrind file: from its lines to sums by function, line and call.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use perftrail_text::excerpt;

use super::text::content_lines;
use crate::error::{Notice, ProfileError, Reason};
use crate::limits::{MAX_FRAMES, MAX_SAMPLE_TYPES, TOO_MANY_FRAMES, TOO_MANY_SAMPLE_TYPES, truncate_name};

pub const FORMAT: &str = "callgrind file";
const MAX_COSTS: usize = 20_000_000;

/// A function as the file names it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Symbol<'a> {
    pub object: &'a str,
    pub file: &'a str,
    pub name: &'a str,
}

/// Where a cost arose: in a function's own code, or in one of its calls.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site<'a> {
    /// This and `callee` are indexes into [`Costs::symbols`].
    pub function: usize,
    pub callee: Option<usize>,
    /// The file differs from the function's where code was inlined. It is `None` unless lines are kept.
    pub place: Option<(&'a str, u32)>,
}

/// All that a file says.
#[derive(Default)]
pub struct Costs<'a> {
    pub events: Vec<&'a str>,
    pub symbols: IndexSet<Symbol<'a>, RandomState>,
    /// A cost for each event.
    pub sites: IndexMap<Site<'a>, Vec<i64>, RandomState>,
    /// The first figure of the lines `totals:`, or else of the lines `summary:`.
    pub stated_sum: Option<i64>,
    /// The cost of the whole run for each event, from the lines `summary:`.
    pub summary: Vec<i64>,
}

/// What the lines so far have set.
#[derive(Default)]
struct Parser<'a> {
    costs: Costs<'a>,
    keeps_lines: bool,
    /// The names that numbers stand for, by the table's first key and the number.
    names: HashMap<(&'static str, &'a str), &'a str>,
    /// How many columns of positions come before the costs, and which of them is the line.
    columns: usize,
    line_column: Option<usize>,
    line: i64,
    /// `file` and `object` are those of the next function, which may change them before it is named.
    current: Symbol<'a>,
    function: Option<usize>,
    source_file: &'a str,
    /// What has been said of the next call. The empty parts are the caller's.
    callee: Symbol<'a>,
    is_in_call: bool,
    totals: Option<i64>,
}

pub fn parse<'a>(
    text: &'a str,
    keeps_lines: bool,
    notices: &mut Vec<Notice>,
) -> Result<Costs<'a>, ProfileError> {
    let mut parser = Parser { keeps_lines, columns: 1, line_column: Some(0), ..Parser::default() };
    for (number, line) in content_lines(text) {
        let is_cost = line.starts_with(|first: char| first.is_ascii_digit() || "+-*".contains(first));
        let outcome = if is_cost { parser.add_costs(line) } else { parser.apply(line) };
        match outcome {
            Some(()) => {}
            // A title may come before the file, and a log's last words after it.
            None if !is_cost || parser.function.is_none() => Notice::add(notices, Reason::BadLine, || {
                format!("line {number}: skipped `{}`, which callgrind does not write", excerpt(line, 60))
            }),
            None => {
                let problem =
                    format!("line {number}, `{}`, is no position with its costs", excerpt(line, 60));
                return Err(ProfileError::malformed(FORMAT, problem));
            }
        }
        parser.check_limits()?;
    }
    Ok(Costs { stated_sum: parser.totals.or(parser.costs.summary.first().copied()), ..parser.costs })
}

impl<'a> Parser<'a> {
    /// Takes a line that is not one of costs.
    fn apply(&mut self, line: &'a str) -> Option<()> {
        let (key, value) = line.split_once(['=', ':'])?;
        let value = value.trim();
        match key {
            "ob" => self.current.object = self.name("ob", value)?,
            "fl" => {
                self.current.file = self.name("fl", value)?;
                self.source_file = self.current.file;
            }
            "fi" | "fe" => self.source_file = self.name("fl", value)?,
            "fn" => {
                self.current.name = self.name("fn", value)?;
                self.source_file = self.current.file;
                self.function = Some(self.costs.symbols.insert_full(self.current).0);
            }
            "cob" => self.callee.object = self.name("ob", value)?,
            "cfi" | "cfl" => self.callee.file = self.name("fl", value)?,
            "cfn" => self.callee.name = self.name("fn", value)?,
            "calls" => self.is_in_call = true,
            // A jump's target may be the first to give a name its number.
            "jfi" => drop(self.name("fl", value)?),
            "jfn" => drop(self.name("fn", value)?),
            "events" if self.costs.events.is_empty() => {
                self.costs.events = value.split_whitespace().collect()
            }
            "positions" => {
                self.columns = value.split_whitespace().count();
                self.line_column = value.split_whitespace().position(|column| column == "line");
            }
            "totals" => {
                let total = parse_number(value.split(' ').next()?)?;
                self.totals = Some(self.totals.unwrap_or(0).saturating_add(total));
            }
            "summary" => {
                let summary = &mut self.costs.summary;
                summary.resize(self.costs.events.len(), 0);
                for (sum, figure) in summary.iter_mut().zip(value.split_whitespace()) {
                    *sum = sum.saturating_add(parse_number(figure)?);
                }
            }
            "jump" | "jcnd" | "version" | "creator" | "pid" | "cmd" | "part" | "thread" | "desc"
            | "event" => {}
            "events" if self.costs.events.iter().copied().eq(value.split_whitespace()) => {}
            _ => return None,
        }
        Some(())
    }

    /// `(7) name` gives a name its number, and `(7)` alone stands for it.
    fn name(&mut self, table: &'static str, value: &'a str) -> Option<&'a str> {
        let numbered = value.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        let Some((number, name)) = numbered.filter(|(number, _)| number.parse::<u64>().is_ok()) else {
            return Some(truncate_name(value));
        };
        if !name.is_empty() {
            self.names.insert((table, number), truncate_name(name.trim_start()));
        }
        self.names.get(&(table, number)).copied()
    }

    fn add_costs(&mut self, line: &str) -> Option<()> {
        let mut words = line.split_ascii_whitespace();
        for column in 0..self.columns {
            let position = words.next()?;
            if Some(column) == self.line_column {
                self.line = match position.as_bytes() {
                    b"*" => self.line,
                    [b'+', ..] => self.line.saturating_add(parse_number(&position[1..])?),
                    [b'-', ..] => self.line.saturating_sub(parse_number(&position[1..])?),
                    _ => parse_number(position)?,
                };
            }
        }
        let site = Site {
            function: self.function?,
            callee: std::mem::take(&mut self.is_in_call).then(|| self.take_callee()),
            place: self.keeps_lines.then(|| (self.source_file, u32::try_from(self.line).unwrap_or(0))),
        };
        let events = self.costs.events.len();
        let sums = self.costs.sites.entry(site).or_insert_with(|| vec![0; events]);
        for (sum, word) in sums.iter_mut().zip(words) {
            // Old versions of cachegrind write a dot for zero.
            *sum = sum.saturating_add(if word == "." { 0 } else { parse_number(word)? });
        }
        Some(())
    }

    /// The callee's object and file hold for one call, and its name until the next is given.
    fn take_callee(&mut self) -> usize {
        let Symbol { object, file, name } = self.callee;
        self.callee = Symbol { name, ..Symbol::default() };
        let object = if object.is_empty() { self.current.object } else { object };
        let file = if file.is_empty() { self.source_file } else { file };
        self.costs.symbols.insert_full(Symbol { object, file, name }).0
    }

    fn check_limits(&self) -> Result<(), ProfileError> {
        if self.costs.events.len() > MAX_SAMPLE_TYPES {
            Err(TOO_MANY_SAMPLE_TYPES)
        } else if self.costs.symbols.len().max(self.names.len()) > MAX_FRAMES {
            Err(TOO_MANY_FRAMES)
        } else if self.costs.sites.len() * (4 + self.costs.events.len()) > MAX_COSTS {
            Err(ProfileError::TooMany("4 million lines and calls, or fewer with several events"))
        } else {
            Ok(())
        }
    }
}

fn parse_number(text: &str) -> Option<i64> {
    match text.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
