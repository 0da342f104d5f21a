//! Finds where a function begins and ends in the lines that a patch shows. It goes by indentation, which
//! serves for any language that people format.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

use super::patch::FilePatch;

/// Matches a line that defines a function. Whichever group takes part is the function's name.
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        // Python, Rust, JavaScript, Ruby, PHP, and Go with its receiver.
        r"\b(?:def|fn|function\*?|func(?: \([^)]*\))?) +([\w$]+)",
        // A function as a value.
        r"([\w$]+) *[:=] *(?:async +)?(?:function\b|.*=>)",
        // C, Java and methods: a name with parameters, in a line that is no statement.
        r"^[^=(]*?([\w$]+) *\([^;]*$",
    ];
    Regex::new(&forms.join("|")).expect("the pattern is valid")
});

/// One side of a file, as far as its patch shows it.
pub struct Source<'a> {
    /// Each line's number and text.
    lines: Vec<(u32, &'a str)>,
    /// For each name, the indexes of the lines that seem to define it.
    definitions: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Source<'a> {
    pub fn of(file: &'a FilePatch, side: usize) -> Self {
        let lines = file.lines.iter().filter_map(|line| Some((line.number_on(side)?, line.text.as_str())));
        Self::new(lines.collect())
    }

    fn new(lines: Vec<(u32, &'a str)>) -> Self {
        let mut definitions = HashMap::<_, Vec<_>>::default();
        for (index, (_, text)) in lines.iter().enumerate() {
            let name = DEFINITION.captures(text).and_then(|groups| groups.iter().skip(1).flatten().next());
            if let Some(name) = name {
                definitions.entry(name.as_str()).or_default().push(index);
            }
        }
        Self { lines, definitions }
    }

    /// The names of the functions that have a block of lines here.
    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.definitions.keys().copied().filter(|name| self.function_named(name, None).is_some())
    }

    /// The lines of the function that begins at this line, if the patch shows one there.
    pub fn function_at(&self, start: u32) -> Option<RangeInclusive<u32>> {
        let index = self.lines.binary_search_by_key(&start, |(number, _)| *number).ok()?;
        DEFINITION.is_match(self.lines[index].1).then(|| start..=self.end_of_block(index))
    }

    /// The lines of a function of this name. If one of its lines is known, it must hold that.
    pub fn function_named(&self, name: &str, known_line: Option<u32>) -> Option<RangeInclusive<u32>> {
        let mut blocks =
            self.definitions.get(name)?.iter().map(|&index| self.lines[index].0..=self.end_of_block(index));
        // A call looks like a definition in a language without semicolons, but has no block.
        blocks.find(|block| known_line.map_or(block.start() < block.end(), |line| block.contains(&line)))
    }

    fn end_of_block(&self, first: usize) -> u32 {
        let (mut previous, header) = self.lines[first];
        let mut end = previous;
        for &(number, text) in &self.lines[first + 1..] {
            let code = text.trim();
            if number != previous + 1 {
                break;
            }
            previous = number;
            if code.is_empty() {
                continue;
            }
            let is_label = code.strip_suffix(':').is_some_and(|word| word.chars().all(char::is_alphanumeric));
            let goes_on = code.starts_with([')', '{', '#']) || code.starts_with("where") || is_label;
            if indentation(text) <= indentation(header) && !goes_on {
                return if code.starts_with('}') { number } else { end };
            }
            end = number;
        }
        end
    }
}

fn indentation(text: &str) -> usize {
    text.len() - text.trim_start().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(text: &str, name: &str) -> Option<RangeInclusive<u32>> {
        Source::new((1..).zip(text.split('|')).collect()).function_named(name, None)
    }

    #[test]
    fn a_function_ends_where_its_indentation_does() {
        assert_eq!(
            block("class A:|  def tax(|    x,|  ):|    y = 1||    return y||  def b(): pass", "tax"),
            Some(2..=7)
        );
        assert_eq!(block("func (t *T) Tax() {|loop:|\tx()|}||func B() {|}", "Tax"), Some(1..=4));
        assert_eq!(block("int x = tax(1);|static int tax(int a)|{|  return a;|}", "tax"), Some(2..=5));
        assert_eq!(block("tax(1)|const tax = (a) => {|  return a|}", "tax"), Some(2..=4));
        assert_eq!(block("def syntax():|  tax()", "tax"), None);
    }
}
