//! Sorts labelled samples into tracks, for the formats that have labels.
//!
//! It applies the user's filter, and holds the labels that are kept to their limits. A key is kept for all
//! of a profile's samples or for none, since half of a label's samples would give a wrong figure.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use perftrail_text::excerpt;

use super::options::ReadOptions;
use crate::error::{Notice, ProfileError, Reason};
use crate::labels::{Labels, SPAN_NAME, combinations};
use crate::limits::{MAX_LABEL_CHARS, MAX_TRACKS, TOO_MANY_TRACKS};
use crate::model::{Sample, StackId, Track};

const MAX_KEYS: usize = 4;
const MAX_VALUES: usize = 100;
const MAX_SLICES: usize = 200;
/// These two bound the memory until the keys are chosen.
const MAX_SEEN_KEYS: usize = 64;
const MAX_SEEN_SETS: usize = 5000;
const LISTED_EXAMPLES: usize = 10;

/// Other profilers' keys for [`SPAN_NAME`].
const SPAN_NAME_KEYS: [&str; 2] = ["span.name", "trace endpoint"];
/// Their values differ in every profile, so nobody can filter by them.
#[rustfmt::skip]
const ID_KEYS: [&str; 8] = [
    "profile_id", "span_id", "span id", "local root span id", "trace_id", "thread_id", "thread id", "thread.id",
];

/// Stands for all the labels of a sample.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct LabelSet(usize);

/// A thread's id and name.
pub type Thread = (Arc<str>, Option<String>);

/// The tracks of a profile that is being read.
pub struct Tracks<'a> {
    options: &'a ReadOptions,
    pub list: Vec<Track>,
    /// The thread's id, the sample type and the labels of each of `list`.
    keys: IndexSet<(Option<Arc<str>>, usize, LabelSet), RandomState>,
    /// The values of each key. One more than [`MAX_VALUES`] says that there are too many.
    values: IndexMap<String, IndexSet<String, RandomState>, RandomState>,
    /// Each label is the positions of its key and its value in `values`. The first set is empty.
    sets: IndexSet<Vec<(usize, usize)>, RandomState>,
    has_too_many: bool,
    has_matched: bool,
    /// A few labels that the filter did not match, as `key=value`.
    examples: BTreeSet<String>,
}

impl<'a> Tracks<'a> {
    pub fn new(options: &'a ReadOptions) -> Self {
        Self {
            options,
            list: Vec::new(),
            keys: IndexSet::default(),
            values: IndexMap::default(),
            sets: IndexSet::from_iter([Vec::new()]),
            has_too_many: false,
            has_matched: options.labels.is_empty(),
            examples: BTreeSet::new(),
        }
    }

    /// Gives `None` for a sample that the user's filter leaves out.
    pub fn label_set(&mut self, labels: &[(&str, &str)]) -> Option<LabelSet> {
        let has = |(key, value): &(String, String)| labels.contains(&(key, value));
        if !self.options.labels.iter().all(has) {
            let room = LISTED_EXAMPLES.saturating_sub(self.examples.len());
            let examples =
                labels.iter().take(room).map(|(key, value)| excerpt(&format!("{key}={value}"), 80));
            self.examples.extend(examples);
            return None;
        }
        self.has_matched = true;
        if labels.is_empty() || !self.options.keeps_labels || self.has_too_many {
            return Some(LabelSet::default());
        }
        let mut set: Vec<_> = labels.iter().filter_map(|(key, value)| self.intern(key, value)).collect();
        set.sort_unstable();
        set.dedup_by_key(|(key, _)| *key);
        let (position, _) = self.sets.insert_full(set);
        self.has_too_many |= self.sets.len() > MAX_SEEN_SETS || self.list.len() > MAX_TRACKS / 2;
        Some(LabelSet(position))
    }

    pub fn add(
        &mut self,
        thread: Option<&Thread>,
        sample_type: usize,
        labels: LabelSet,
        stack: StackId,
        value: i64,
    ) -> Result<(), ProfileError> {
        let thread_id = thread.map(|(id, _)| id.clone());
        let (position, is_new) = self.keys.insert_full((thread_id.clone(), sample_type, labels));
        if is_new {
            let thread_name = thread.and_then(|(_, name)| name.clone());
            self.list.push(Track { thread_id, thread_name, sample_type, ..Track::default() });
        }
        self.list[position].samples.push(Sample { stack, offset: 0, value });
        if self.list.len() > MAX_TRACKS { Err(TOO_MANY_TRACKS) } else { Ok(()) }
    }

    /// The tracks, and the labels that all samples share, which are those of the whole profile.
    pub fn finish(mut self, notices: &mut Vec<Notice>) -> Result<(Vec<Track>, Labels), ProfileError> {
        self.check_matched()?;
        if self.has_too_many {
            report_cut(notices, "all labels", "they have more than 5,000 combinations");
            return Ok((self.list, Labels::new()));
        }
        let used: BTreeSet<_> = self.keys.iter().map(|(.., set)| set.0).collect();
        let sets: HashMap<_, _> = used.into_iter().map(|set| (set, self.labels_of(set))).collect();
        let mut shared = sets.values().next().cloned().unwrap_or_default();
        shared.retain(|key, value| key != SPAN_NAME && sets.values().all(|set| set.get(key) == Some(value)));

        let kept = self.choose_keys(&sets, &shared, notices);
        for (track, (.., set)) in self.list.iter_mut().zip(&self.keys) {
            track.labels = narrowed(&sets[&set.0], &kept);
        }
        Ok((self.list, shared))
    }

    fn intern(&mut self, key: &str, value: &str) -> Option<(usize, usize)> {
        if ID_KEYS.contains(&key) || key.is_empty() || value.is_empty() {
            return None;
        }
        let key = if SPAN_NAME_KEYS.contains(&key) { SPAN_NAME } else { key };
        let entry = self.values.entry(excerpt(key, MAX_LABEL_CHARS));
        let key = entry.index();
        if key >= MAX_SEEN_KEYS {
            self.has_too_many = true;
            return None;
        }
        let values = entry.or_default();
        if values.len() > MAX_VALUES {
            return None;
        }
        Some((key, values.insert_full(excerpt(value, MAX_LABEL_CHARS)).0))
    }

    fn labels_of(&self, set: usize) -> Labels {
        let label = |&(key, value): &(usize, usize)| {
            let (key, values) = self.values.get_index(key)?;
            Some((key.clone(), values[value].clone()))
        };
        self.sets[set].iter().filter_map(label).collect()
    }

    /// The span's name comes first, and then the keys with the fewest values, for as long as there is room.
    fn choose_keys(
        &self,
        sets: &HashMap<usize, Labels>,
        shared: &Labels,
        notices: &mut Vec<Notice>,
    ) -> Vec<String> {
        let mut candidates: Vec<_> =
            self.values.iter().filter(|(key, _)| !shared.contains_key(*key)).collect();
        candidates.sort_by_key(|(key, values)| (*key != SPAN_NAME, values.len(), *key));
        let mut kept = Vec::new();
        for (key, values) in candidates {
            kept.push(key.clone());
            let problem = if values.len() > MAX_VALUES {
                "it has more than 100 values"
            } else if kept.len() > MAX_KEYS || count_slices(sets, &kept) > MAX_SLICES {
                "a profile's samples keep 4 keys, in up to 200 combinations"
            } else {
                continue;
            };
            report_cut(notices, &format!("the label `{key}`"), problem);
            kept.pop();
        }
        kept
    }

    /// A filter that no sample matches is more likely a typo than an empty profile.
    fn check_matched(&mut self) -> Result<(), ProfileError> {
        if self.has_matched {
            return Ok(());
        }
        let examples: Vec<_> = std::mem::take(&mut self.examples).into_iter().collect();
        Err(ProfileError::Unsupported(if examples.is_empty() {
            "its samples have no labels; leave out --label".to_owned()
        } else {
            format!("no sample matches --label; its labels include {}", examples.join(", "))
        }))
    }
}

fn narrowed(labels: &Labels, keys: &[String]) -> Labels {
    keys.iter().filter_map(|key| Some((key.clone(), labels.get(key)?.clone()))).collect::<BTreeMap<_, _>>()
}

fn count_slices(sets: &HashMap<usize, Labels>, keys: &[String]) -> usize {
    let distinct: BTreeSet<_> = sets.values().map(|labels| narrowed(labels, keys)).collect();
    distinct.iter().flat_map(combinations).collect::<BTreeSet<_>>().len()
}

fn report_cut(notices: &mut Vec<Notice>, what: &str, why: &str) {
    Notice::add(notices, Reason::LabelsCut, || format!("{what} of its samples cannot be filtered by: {why}"));
}
