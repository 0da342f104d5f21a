//! The addresses of the dashboard's pages, which the pages and the API's answers both link to.

use std::fmt::Display;
use std::str::FromStr;

use indexmap::IndexMap;
use perftrail_api::Documented;
use perftrail_model::{Convert, Example};
use perftrail_text::excerpt;

use crate::problem::Problem;

// An error repeats the bad value and the parser's complaint, and the sender decides how long both are.
const MAX_QUOTED_VALUE_CHARS: usize = 60;
const MAX_QUOTED_ERROR_CHARS: usize = 300;

/// The absolute address of a page, on the server whose address is `base`.
pub fn page_url(base: &str, project_id: u64, page: &str, params: &Params) -> String {
    format!("{base}/projects/{project_id}/{}", params.to_url(page))
}

/// The absolute address of a change's page.
pub fn change_url(base: &str, project_id: u64, id: u64) -> String {
    page_url(base, project_id, "change", &Params::of("id", id))
}

/// The query of the `profile` page that opens an example, with a function marked.
///
/// It names no thread: the page finds out whether the function ran on more than one.
pub fn example_params(example: &Example, sample_type: &str, package: &str, name: &str) -> Params {
    Params::of("id", &example.id).with("sample_type", sample_type).with_function(package, name)
}

/// The parameters of a page's query, or the fields of a submitted form.
///
/// A form sends its blank fields too, so an empty value counts as absent and is never stored. Parameters
/// keep their order, which makes a page's links, and the file names of a static site, the same every time.
#[derive(Debug, Clone, Default)]
pub struct Params(IndexMap<String, String>);

/// Building the query of a link.
impl Params {
    pub fn of(key: &str, value: impl Display) -> Self {
        Self::default().with(key, value)
    }

    /// Sets `key`, or removes it if `value` is empty.
    pub fn with(mut self, key: &str, value: impl Display) -> Self {
        let value = value.to_string();
        if value.is_empty() {
            self.0.shift_remove(key);
        } else {
            self.0.insert(key.to_owned(), value);
        }
        self
    }

    /// Sets `key`, or removes it if there is no value.
    pub fn maybe(self, key: &str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self.with(key, ""),
        }
    }

    /// Names exactly one function, as `PACKAGE:NAME`.
    pub fn with_function(self, package: &str, name: &str) -> Self {
        self.with("function", format_args!("{package}:{name}"))
    }

    /// Adds the parameters of `defaults` that it lacks.
    pub fn or(mut self, defaults: &Self) -> Self {
        for (key, value) in defaults.iter() {
            self.0.entry(key.clone()).or_insert_with(|| value.clone());
        }
        self
    }

    pub fn only(&self, keys: &[&str]) -> Self {
        let mut kept = self.0.clone();
        kept.retain(|key, _| keys.contains(&key.as_str()));
        Self(kept)
    }

    pub fn without(&self, keys: &[&str]) -> Self {
        let mut kept = self.0.clone();
        kept.retain(|key, _| !keys.contains(&key.as_str()));
        Self(kept)
    }

    /// Appends the parameters to `path` as its query.
    pub fn to_url(&self, path: &str) -> String {
        let pairs: Vec<_> = self.iter().collect();
        let query = serde_urlencoded::to_string(pairs).unwrap_or_default();
        if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
    }
}

/// Reading a request. A value that cannot be read is a bad request.
impl Params {
    /// Reads a query or the body of a form. Of a repeated key, the last value counts.
    pub fn parse(encoded: &[u8]) -> Result<Self, Problem> {
        let pairs: Vec<(String, String)> =
            serde_urlencoded::from_bytes(encoded).map_err(Problem::bad_request)?;
        let mut values: IndexMap<_, _> = pairs.into_iter().collect();
        values.retain(|_, value| !value.is_empty());
        Ok(Self(values))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn get_owned(&self, key: &str) -> Option<String> {
        self.0.get(key).cloned()
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>, Problem> {
        let Some(text) = self.get(key) else { return Ok(None) };
        text.parse().map(Some).map_err(|error| invalid_value(key, text, error))
    }

    pub fn required<T: FromStr<Err: Display>>(&self, key: &str) -> Result<T, Problem> {
        self.parsed(key)?.ok_or_else(|| {
            Problem::bad_request(format!("the address lacks `{key}`; open this page from a list"))
        })
    }

    /// Reads a variant of the enum `T`, by the name that it has in the API's JSON.
    pub fn variant<T: Documented>(&self, key: &str) -> Result<Option<T>, Problem> {
        let Some(text) = self.get(key) else { return Ok(None) };
        let document: T::Document =
            serde_json::from_value(text.into()).map_err(|error| invalid_value(key, text, error))?;
        Ok(Some(document.convert()))
    }
}

fn invalid_value(key: &str, text: &str, error: impl Display) -> Problem {
    let text = excerpt(text, MAX_QUOTED_VALUE_CHARS);
    let error = excerpt(&error.to_string(), MAX_QUOTED_ERROR_CHARS);
    Problem::bad_request(format!("`{key}` cannot be `{text}`: {error}"))
}
