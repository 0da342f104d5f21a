//! The verdicts that a result can get. `judge` decides between them.

use std::fmt;
use std::str::FromStr;

use strum::{IntoStaticStr, VariantArray};

/// What a comparison concludes about one result. The verdicts are listed in order of importance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// The experiment is worse, by more than noise explains.
    Regressed,
    /// The benchmark failed in the experiment, or a failure kept it from running.
    Failed,
    /// The sides differ, in either direction, but not by enough to rule out noise.
    Suspect,
    /// The experiment is better, by more than noise explains.
    Improved,
    /// Only the baseline has the result.
    Removed,
    /// Only the experiment has the result.
    Added,
    /// There are too few samples for any difference to show, or `measure` left the result undecided.
    Inconclusive,
    Unchanged,
}

impl Verdict {
    /// Every verdict, the most important first.
    pub const ALL: [Self; Self::VARIANTS.len()] = *Self::VARIANTS.first_chunk().unwrap();

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether the sides were found to differ, for certain or not.
    pub(crate) fn is_change(self) -> bool {
        matches!(self, Self::Regressed | Self::Suspect | Self::Improved)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Verdict {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = Self::ALL.into_iter().find(|verdict| verdict.as_str().eq_ignore_ascii_case(text.trim()));
        named.ok_or_else(|| format!("the verdicts are {}", Self::ALL.map(Self::as_str).join(", ")))
    }
}
