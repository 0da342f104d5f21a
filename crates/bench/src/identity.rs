//! All that a harness uses to tell one benchmark from another.

use crate::quote;

/// A benchmark's name, with what tells it from others of that name.
///
/// Readers file results under the [full name](Self::full_name). `naming.rs` then drops from it whatever
/// tells nothing apart, so that a name which is unique stays as the harness gave it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Identity {
    pub name: String,
    /// These are always part of the name.
    pub parameters: Vec<(String, String)>,
    pub variants: Vec<Variant>,
    pub source: Option<Source>,
}

/// A setting that becomes part of a name only where it differs, such as a number of threads.
#[derive(Debug, Clone)]
pub(crate) struct Variant {
    pub key: String,
    pub value: String,
    /// It may differ between the sides for one benchmark, as a heading or a version does.
    pub is_label: bool,
}

/// The binary or file that a benchmark is in. The other side may have it under another name.
#[derive(Debug, Clone)]
pub(crate) struct Source {
    /// What the harness calls it, such as `target`.
    pub kind: &'static str,
    /// A name gets only as many of the last parts as it takes to tell sources apart.
    pub path: Vec<String>,
}

impl Identity {
    pub fn new(name: &str) -> Self {
        Self { name: name.trim().to_owned(), ..Self::default() }
    }

    pub fn with_parameter(mut self, key: &str, value: impl ToString) -> Self {
        self.parameters.push((key.to_owned(), value.to_string()));
        self
    }

    pub fn with_parameters<K: AsRef<str>>(self, all: impl IntoIterator<Item = (K, impl ToString)>) -> Self {
        all.into_iter().fold(self, |identity, (key, value)| identity.with_parameter(key.as_ref(), value))
    }

    pub fn with_variant(mut self, key: &str, value: Option<impl ToString>) -> Self {
        let variant = |value: String| Variant { key: key.to_owned(), value, is_label: false };
        self.variants.extend(value.map(|value| variant(value.to_string())));
        self
    }

    pub fn with_label(mut self, key: &str, value: &str) -> Self {
        self.variants.push(Variant { key: key.to_owned(), value: value.to_owned(), is_label: true });
        self
    }

    /// The name with its parameters alone, like `sort (size = 64)`.
    pub fn plain_name(&self) -> String {
        self.name_with(|_| false, 0)
    }

    pub fn full_name(&self) -> String {
        self.name_with(|_| true, usize::MAX)
    }

    /// The name with the variants that are wanted, and the last `depth` parts of the source's path.
    pub fn name_with(&self, is_wanted: impl Fn(&Variant) -> bool, depth: usize) -> String {
        let mut listed: Vec<_> =
            self.parameters.iter().map(|(key, value)| format!("{key} = {value}")).collect();
        for Variant { key, value, .. } in self.variants.iter().filter(|variant| is_wanted(variant)) {
            listed.extend((!value.is_empty()).then(|| format!("{key} = {value}")));
        }
        if depth > 0
            && let Some(source) = &self.source
        {
            listed.push(format!("{} = {}", source.kind, tail(&source.path, depth).join("/")));
        }
        if listed.is_empty() { self.name.clone() } else { format!("{} ({})", self.name, listed.join(", ")) }
    }
}

impl Source {
    /// Bounds the work on a path that is all slashes.
    const MAX_PARTS: usize = 16;

    /// Temporary folders and those with a digit in their name are left out, since they tell one run or checkout
    /// from another.
    pub fn of_file(kind: &'static str, path: &str) -> Self {
        let mut parts = path.rsplit(['/', '\\']).filter(|part| !matches!(*part, "" | "." | ".."));
        let file = parts.next().map(|file| file.strip_suffix(".exe").unwrap_or(file));
        let folders = parts
            .filter(|folder| !folder.contains(|c: char| c.is_ascii_digit()) && !folder.starts_with("tmp"));
        let mut path: Vec<_> =
            file.into_iter().chain(folders).take(Self::MAX_PARTS).map(quote::reason).collect();
        path.reverse();
        Self { kind, path }
    }

    pub fn file_name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }
}

/// The last `depth` parts of a path.
pub(crate) fn tail(path: &[String], depth: usize) -> &[String] {
    &path[path.len().saturating_sub(depth)..]
}
