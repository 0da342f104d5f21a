//! Where and when the program has run in production.

use std::ops::Range;

use anyhow::Result;
use perftrail_model::ProfileOverrides;

use crate::commits::RELEASES;
use crate::edits;
use crate::program::Program;

/// Only this many of the latest releases have profiles.
const PROFILED_RELEASES: usize = 3;

/// Each region, with the functions that run differently there, in the notation of `shop.txt`.
const REGIONS: [(&str, &str); 3] = [
    ("us-east", ""),
    ("eu-west", ""),
    // Its currencies have no direct rates, and are converted through others.
    (
        "ap-south",
        "[pricing/money.go]
        pricing.Convert | 31 500ns | 32 1x runtime.mapaccess2_faststr | 34 2600ns | 35 1900ns | 38 900ns
          | 40 2x pricing.Round",
    ),
];

/// One release in one region.
pub struct Deployment {
    pub program: Program,
    /// The age in days of its commit.
    pub age: i64,
    /// The hours before now in which it ran.
    hours: Range<i64>,
    version: &'static str,
    /// Its position in [`REGIONS`].
    region: usize,
}

impl Deployment {
    /// `versions` are those of [`edits::versions`].
    pub fn all(versions: &[Program]) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        let mut replaced = 0;
        for (version, age) in RELEASES.into_iter().rev().take(PROFILED_RELEASES) {
            for (region, (_, functions)) in REGIONS.into_iter().enumerate() {
                let mut program = versions[edits::count_at(age)].clone();
                program.define(functions)?;
                all.push(Self { program, age, hours: replaced..24 * age, version, region });
            }
            replaced = 24 * age;
        }
        Ok(all)
    }

    /// The regions take turns to send a profile every `period` hours. This gives the hours before now at
    /// which it was this one's turn.
    pub fn turns(&self, period: i64) -> impl Iterator<Item = i64> {
        let round = period * REGIONS.len() as i64;
        let offset = period * self.region as i64;
        self.hours.clone().filter(move |hour| hour % round == offset)
    }

    /// What it says about itself beside each profile.
    pub fn overrides(&self) -> ProfileOverrides {
        ProfileOverrides {
            service: Some("shop".to_owned()),
            environment: Some("production".to_owned()),
            release: Some(format!("shop@{}", self.version)),
            labels: [("region".to_owned(), REGIONS[self.region].0.to_owned())].into(),
            ..ProfileOverrides::default()
        }
    }
}
