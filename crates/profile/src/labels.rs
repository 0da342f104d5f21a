//! Labels on samples, and the slices of a profile that they select.
//!
//! A *slice* is all the samples that have some labels, whatever others they have. A profile is summarised
//! once for each slice, so any filter on labels finds its figures ready, and finds each profile once.

use std::collections::BTreeMap;

use crate::function::fnv;

/// The value of each key.
pub type Labels = BTreeMap<String, String>;

/// The key of the label that names a sample's span, which serves as its transaction.
pub const SPAN_NAME: &str = "span_name";

/// Names a slice within its profile. Indexes store it, so it must stay as it is.
pub fn slice_id(labels: &Labels) -> String {
    let bytes = labels.iter().flat_map(|(key, value)| key.bytes().chain([0]).chain(value.bytes()).chain([0]));
    format!("{:016x}", fnv(bytes))
}

/// The subsets of `labels` that are not empty.
pub(crate) fn combinations(labels: &Labels) -> impl Iterator<Item = Labels> {
    (1..1_u32 << labels.len()).map(move |chosen| {
        let pairs = labels.iter().enumerate().filter(|(position, _)| chosen >> position & 1 == 1);
        pairs.map(|(_, (key, value))| (key.clone(), value.clone())).collect()
    })
}
