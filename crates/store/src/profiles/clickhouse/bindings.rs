//! The values of a query's parameters. The server binds them, so no value is ever part of the SQL.

use std::fmt::Display;

/// The most ids that one query binds, since parameters travel in its URL. Longer lists go in batches.
pub const MAX_BOUND_IDS: usize = 500;

/// ClickHouse reads a parameter as it does a field of tab-separated text. The backslash must come first.
const ESCAPES: [(char, &str); 6] =
    [('\\', r"\\"), ('\'', r"\'"), ('\t', r"\t"), ('\n', r"\n"), ('\r', r"\r"), ('\0', r"\0")];

/// The values of a query's `{name:Type}` placeholders. Binding a name again replaces its value, and a
/// query need not use every name.
#[derive(Clone, Default)]
pub struct Bindings(Vec<(String, String)>);

impl Bindings {
    pub fn number(self, name: &str, value: impl Display) -> Self {
        self.with(name, value.to_string())
    }

    pub fn text(self, name: &str, value: &str) -> Self {
        self.with(name, escape(value))
    }

    pub fn numbers(self, name: &str, values: impl IntoIterator<Item = impl Display>) -> Self {
        self.with(name, array(values.into_iter().map(|value| value.to_string())))
    }

    pub fn texts(self, name: &str, values: &[impl AsRef<str>]) -> Self {
        self.with(name, array(values.iter().map(|value| format!("'{}'", escape(value.as_ref())))))
    }

    /// The bindings as the pairs of a URL's query.
    pub fn url_pairs(&self) -> &[(String, String)] {
        &self.0
    }

    fn with(mut self, name: &str, literal: String) -> Self {
        let key = format!("param_{name}");
        self.0.retain(|(other, _)| *other != key);
        self.0.push((key, literal));
        self
    }
}

fn array(elements: impl Iterator<Item = String>) -> String {
    format!("[{}]", elements.collect::<Vec<_>>().join(","))
}

fn escape(text: &str) -> String {
    let mut escaped = text.to_owned();
    for (special, replacement) in ESCAPES {
        escaped = escaped.replace(special, replacement);
    }
    escaped
}
