//! What a harness says of the machine and the build that it ran on.
//!
//! This only leads to warnings. Unlike Go's `cpu:` line it is no metadata, and so chooses no history.

use std::collections::BTreeMap;

use strum::Display;

use crate::quote;
use crate::warning::{Warning, WarningCode};

/// Something that moves timings without any change to the code.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Aspect {
    Processor,
    #[strum(to_string = "number of cores")]
    Cores,
    #[strum(to_string = "size of the caches")]
    Caches,
    Architecture,
    #[strum(to_string = "operating system")]
    System,
    Runtime,
    #[strum(to_string = "build type")]
    Build,
    /// A column of a table that is the same in all its rows, such as `host`.
    #[strum(to_string = "column `{0}`")]
    Column(String),
}

/// The first value of each aspect, for each format, since two harnesses on one side have different runtimes.
#[derive(Debug, Default)]
pub(crate) struct Environment(BTreeMap<(&'static str, Aspect), Stated>);

#[derive(Debug)]
struct Stated {
    value: String,
    has_changed: bool,
}

impl Environment {
    /// Returns a message the first time that an aspect gets another value.
    pub fn state(&mut self, format: &'static str, aspect: Aspect, value: &str) -> Option<String> {
        let first = Stated { value: value.to_owned(), has_changed: false };
        let first = self.0.entry((format, aspect.clone())).or_insert(first);
        if first.value == value || std::mem::replace(&mut first.has_changed, true) {
            return None;
        }
        Some(format!(
            "the {aspect} changes from `{}` to `{}`, yet all results count as one run; \
             split the logs if they measure different things",
            quote::name(&first.value),
            quote::name(value)
        ))
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// A warning for each aspect that both the baseline, which is `self`, and the experiment state differently.
    pub fn differences(&self, experiment: &Self) -> impl Iterator<Item = Warning> {
        self.0.iter().filter_map(|(key @ (_, aspect), before)| {
            let after = experiment.0.get(key).filter(|after| after.value != before.value)?;
            let message = format!(
                "the {aspect} is `{}` in the baseline but `{}` in the experiment; \
                 differences may come from that",
                quote::name(&before.value),
                quote::name(&after.value)
            );
            Some(Warning::new(WarningCode::DifferentConfiguration, message))
        })
    }
}
