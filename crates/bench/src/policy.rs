//! `perftrail.toml`: what a team has decided about its benchmarks.

use std::borrow::Cow;

use regex::Regex;
use serde::Deserialize;

use crate::comparison::{Comparison, Summary};
use crate::failures::without_cpu_suffix;
use crate::results::SeriesKey;
use crate::unit::Better;
use crate::verdict::{ROUNDING, Verdict};

const MAX_BYTES: usize = 1 << 16;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// History carries on when the `-N` ending of a name changes.
    ignore_cpu_suffix: bool,
    rule: Vec<Rule>,
    rename: Vec<Rename>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    name: Option<Pattern>,
    pkg: Option<Pattern>,
    unit: Option<Pattern>,
    threshold: Option<Percent>,
    mute: Option<String>,
    better: Option<Better>,
    owners: Option<Vec<String>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rename {
    from: Pattern,
    to: String,
    /// Only within these packages.
    pkg: Option<Pattern>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Percent(f64);

/// What the rules say about one series. Where several match, the last to speak counts.
#[derive(Debug, Default)]
pub struct Treatment<'a> {
    threshold: Option<Percent>,
    pub mute: Option<&'a str>,
    pub better: Option<Better>,
    pub owners: &'a [String],
}

impl Policy {
    /// The error names the line.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(
                "perftrail.toml is larger than the limit of 64 KiB; use fewer, wider patterns".to_owned()
            );
        }
        toml::from_str(text).map_err(|error| {
            let line = error
                .span()
                .map_or(1, |span| text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1);
            let message = error.message().split_whitespace().collect::<Vec<_>>().join(" ");
            match text.lines().nth(line - 1) {
                Some(pasted) if pasted.contains('\u{a0}') => {
                    format!("perftrail.toml:{line}: {message}; the line has a no-break space, so retype it")
                }
                _ => format!("perftrail.toml:{line}: {message}"),
            }
        })
    }

    pub fn treatment(&self, pkg: &str, name: &str, unit: &str) -> Treatment<'_> {
        let applies =
            |rule: &&Rule| matches(&rule.pkg, pkg) && matches(&rule.name, name) && matches(&rule.unit, unit);
        self.rule.iter().filter(applies).fold(Treatment::default(), |earlier, rule| Treatment {
            threshold: rule.threshold.or(earlier.threshold),
            mute: rule.mute.as_deref().or(earlier.mute),
            better: rule.better.or(earlier.better),
            owners: rule.owners.as_deref().unwrap_or(earlier.owners),
        })
    }

    /// The series whose history this one belongs to. Renames apply in order, so they can chain.
    pub fn renamed(&self, key: &SeriesKey) -> SeriesKey {
        let name = self.current_name(Some(&key.pkg), &key.name);
        SeriesKey { name: if *name == *key.name { key.name.clone() } else { name.into() }, ..key.clone() }
    }

    /// Without a package, the renames of every package apply.
    pub fn current_name<'a>(&self, pkg: Option<&str>, name: &'a str) -> Cow<'a, str> {
        let mut name = Cow::Borrowed(name);
        for rename in &self.rename {
            if rename.from.0.is_match(&name) && pkg.is_none_or(|pkg| matches(&rename.pkg, pkg)) {
                name = rename.from.0.replace(&name, &rename.to).into_owned().into();
            }
        }
        if self.ignore_cpu_suffix { without_cpu_suffix(&name).to_owned().into() } else { name }
    }

    pub fn apply(&self, comparison: &mut Comparison) {
        for row in &mut comparison.results {
            let treatment = self.treatment(&row.pkg, &row.name, &row.unit);
            (row.better, row.muted) =
                (treatment.better.unwrap_or(row.better), treatment.mute.map(Into::into));
            row.verdict = match row.verdict {
                Verdict::Regressed | Verdict::Improved | Verdict::Suspect
                    if !treatment.counts(row.distance()) =>
                {
                    Verdict::Unchanged
                }
                Verdict::Regressed | Verdict::Improved => {
                    if row.is_worse() {
                        Verdict::Regressed
                    } else {
                        Verdict::Improved
                    }
                }
                other => other,
            };
        }
        (comparison.summary, comparison.geomeans) =
            (Summary::of(&comparison.results), crate::geomeans::geomeans(&comparison.results));
    }
}

impl Treatment<'_> {
    /// Whether a ratio this far from 1 is worth anyone's time.
    pub fn counts(&self, distance: f64) -> bool {
        self.threshold.is_none_or(|Percent(percent)| distance > percent / 100.0 + ROUNDING)
    }
}

fn matches(pattern: &Option<Pattern>, text: &str) -> bool {
    pattern.as_ref().is_none_or(|pattern| pattern.0.is_match(text))
}

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, regex::Error> {
        Regex::new(&text).map(Self)
    }
}

impl TryFrom<f64> for Percent {
    type Error = &'static str;

    fn try_from(percent: f64) -> Result<Self, Self::Error> {
        if percent >= 0.0 {
            Ok(Self(percent))
        } else {
            Err("a threshold is a percentage of 0 or more, like 5")
        }
    }
}
