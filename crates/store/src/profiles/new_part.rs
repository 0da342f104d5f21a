//! A part on its way into either index, and all that decides which queries will read it.

use perftrail_profile::{Labels, SPAN_NAME, Span, slice_id};

use super::entry::{PartRows, ProfileInfo};

/// A profile in one sample type, a slice of that, or a chunk clipped to a span.
pub(super) struct NewPart<'a> {
    pub info: &'a ProfileInfo,
    pub span: Option<&'a Span>,
    pub content: &'a PartRows,
}

impl<'a> NewPart<'a> {
    pub fn of_profile(info: &'a ProfileInfo, parts: &'a [PartRows]) -> impl Iterator<Item = Self> {
        parts.iter().map(move |content| Self { info, span: None, content })
    }

    /// In nanoseconds since 1970. A clipped chunk may start later than its profile.
    pub fn start(&self) -> i64 {
        self.span.map_or(self.info.start, |span| span.start.max(self.info.start))
    }

    pub fn transaction(&self) -> Option<&'a str> {
        let of_span = self.span.map(|span| &span.transaction);
        of_span.or(self.content.slice.get(SPAN_NAME)).or(self.info.transaction.as_ref()).map(String::as_str)
    }

    /// Whether only a filter on its transaction may count it, since another part has the same samples.
    pub fn is_only_of_transaction(&self) -> bool {
        self.span.is_some() || self.content.slice.contains_key(SPAN_NAME)
    }

    pub fn slice_id(&self) -> Option<String> {
        (!self.content.slice.is_empty()).then(|| slice_id(&self.content.slice))
    }

    /// The labels that select its samples, apart from the name of their span.
    pub fn own_labels(&self) -> Vec<String> {
        let own = self.content.slice.iter().filter(|(key, _)| *key != SPAN_NAME);
        own.map(|(key, value)| format!("{key}={value}")).collect()
    }

    /// Its own labels, and its profile's. A filter selects the part if it has all of [`Self::own_labels`] and
    /// only labels from these. That holds for at most one slice of a profile.
    pub fn labels(&self) -> Vec<String> {
        [label_pairs(&self.info.labels), self.own_labels()].concat()
    }
}

pub(super) fn label_pairs(labels: &Labels) -> Vec<String> {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect()
}

pub(super) fn split_pair(pair: &str) -> (String, String) {
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    (key.to_owned(), value.to_owned())
}
