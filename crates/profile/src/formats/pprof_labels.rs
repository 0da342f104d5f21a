//! Selects the samples of a pprof file by their labels.

use std::borrow::Cow;
use std::collections::BTreeSet;

use perftrail_text::excerpt;

use super::pprof_messages as proto;
use super::pprof_tables::Strings;
use crate::error::ProfileError;

/// Examples are collected until there are this many, and at most this many from one sample.
const ENOUGH_EXAMPLES: usize = 10;

/// A filter for the samples that have all of the wanted labels. If none has, it can say which labels exist.
pub struct LabelFilter<'a> {
    wanted: &'a [(String, String)],
    strings: &'a Strings<'a>,
    has_matched: bool,
    /// A few of the file's labels, as `key=value`.
    examples: BTreeSet<String>,
}

impl<'a> LabelFilter<'a> {
    pub fn new(wanted: &'a [(String, String)], strings: &'a Strings) -> Self {
        Self { wanted, strings, has_matched: wanted.is_empty(), examples: BTreeSet::new() }
    }

    #[inline]
    pub fn keeps(&mut self, sample: &proto::Sample) -> bool {
        let is_match = self.wanted.iter().all(|(key, value)| self.has_label(sample, key, value));
        self.has_matched |= is_match;
        if !self.has_matched && self.examples.len() < ENOUGH_EXAMPLES {
            self.collect_examples(sample);
        }
        is_match
    }

    /// Fails if labels were wanted but no sample had them, which is more likely a typo than an empty profile.
    pub fn check_matched(self) -> Result<(), ProfileError> {
        if self.has_matched {
            return Ok(());
        }
        if self.examples.is_empty() {
            return Err(ProfileError::Unsupported(
                "its samples have no labels; leave out --label".to_owned(),
            ));
        }
        let examples: Vec<_> = self.examples.into_iter().collect();
        Err(ProfileError::Unsupported(format!(
            "no sample matches --label; its labels include {}",
            examples.join(", ")
        )))
    }

    fn has_label(&self, sample: &proto::Sample, key: &str, value: &str) -> bool {
        sample.label.iter().any(|label| self.strings.get(label.key) == key && self.value_of(label) == value)
    }

    fn value_of(&self, label: &proto::Label) -> Cow<'a, str> {
        if label.text == 0 { label.number.to_string().into() } else { self.strings.get(label.text).into() }
    }

    fn collect_examples(&mut self, sample: &proto::Sample) {
        for label in sample.label.iter().take(ENOUGH_EXAMPLES) {
            let example = format!("{}={}", self.strings.get(label.key), self.value_of(label));
            self.examples.insert(excerpt(&example, 80));
        }
    }
}
