//! A page's query: read from its address, and changed to make its links.

use std::fmt::Display;
use std::str::FromStr;

use indexmap::IndexMap;
use jiff::Timestamp;
use perftrail_text::{excerpt, parse_time_bound};
use serde::de::DeserializeOwned;

use crate::problem::Problem;

/// A form sends its blank fields too, so an empty value counts as none.
#[derive(Debug, Clone, Default)]
pub struct Params(IndexMap<String, String>);

impl Params {
    pub fn of(key: &str, value: impl Display) -> Self {
        Self::default().with(key, value)
    }

    pub fn with(mut self, key: &str, value: impl Display) -> Self {
        match value.to_string() {
            value if value.is_empty() => self.0.shift_remove(key),
            value => self.0.insert(key.to_owned(), value),
        };
        self
    }

    pub(crate) fn maybe(self, key: &str, value: Option<impl Display>) -> Self {
        self.with(key, value.map(|value| value.to_string()).unwrap_or_default())
    }

    pub(super) fn parse(query: &[u8]) -> Result<Self, Problem> {
        let mut pairs: IndexMap<_, String> = serde_urlencoded::from_bytes::<Vec<_>>(query)
            .map_err(Problem::bad_request)?
            .into_iter()
            .collect();
        pairs.retain(|_, value| !value.is_empty());
        Ok(Self(pairs))
    }

    pub(super) fn only(&self, keys: &[&str]) -> Self {
        Self(self.0.clone().into_iter().filter(|(key, _)| keys.contains(&key.as_str())).collect())
    }

    pub(super) fn without(&self, keys: &[&str]) -> Self {
        Self(self.0.clone().into_iter().filter(|(key, _)| !keys.contains(&key.as_str())).collect())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub(super) fn text(&self, key: &str) -> Option<String> {
        self.0.get(key).cloned()
    }

    pub(super) fn parsed<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>, Problem> {
        self.get(key).map(|text| text.parse().map_err(|error| wrong(key, text, error))).transpose()
    }

    pub(super) fn required<T: FromStr<Err: Display>>(&self, key: &str) -> Result<T, Problem> {
        self.parsed(key)?.ok_or_else(|| {
            Problem::bad_request(format!("the address lacks `{key}`; open this page from a list"))
        })
    }

    /// One of the names that the API's JSON has for `T`.
    pub(super) fn named<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Problem> {
        self.get(key)
            .map(|text| serde_json::from_value(text.into()).map_err(|error| wrong(key, text, error)))
            .transpose()
    }

    pub(super) fn time(&self, key: &str) -> Result<Option<Timestamp>, Problem> {
        self.get(key)
            .map(|text| parse_time_bound(text, Timestamp::now()).map_err(Problem::bad_request))
            .transpose()
    }

    /// `path` with this query.
    pub(super) fn on(&self, path: &str) -> String {
        let query = serde_urlencoded::to_string(Vec::from_iter(&self.0)).unwrap_or_default();
        if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
    }
}

fn wrong(key: &str, text: &str, error: impl Display) -> Problem {
    Problem::bad_request(format!(
        "`{key}` cannot be `{}`: {}",
        excerpt(text, 60),
        excerpt(&error.to_string(), 300)
    ))
}
