//! The repository's history: a few commits a day, with the edits among them, and a tag for each release.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use perftrail_bench::Commit;

use crate::edits::EDITS;
use crate::random::hex_id;

/// Each release's version, and the age in days of its commit. The oldest first.
pub const RELEASES: [(&str, i64); 5] =
    [("2.2.0", 120), ("2.3.0", 62), ("2.3.1", 21), ("2.3.2", 13), ("2.4.0", 6)];

/// The commits that change no cost pair each of these with each of [`TOPICS`].
const CHORES: [&str; 12] = [
    "add tests for",
    "document",
    "fix a typo in",
    "simplify",
    "log failures of",
    "remove dead code from",
    "add a metric for",
    "wrap the errors of",
    "pass a context to",
    "fix a flaky test of",
    "drop the feature flag of",
    "handle empty input in",
];
/// Each package with its team and some of its parts.
const TOPICS: [(&str, &str, [&str; 4]); 8] = [
    ("api", "Platform team", ["the health check", "pagination", "the rate limiter", "the admin routes"]),
    ("session", "Platform team", ["key rotation", "the logout handler", "guest sessions", "password resets"]),
    ("cart", "Checkout team", ["saved carts", "the expiry job", "gift wrapping", "quantity limits"]),
    ("orders", "Checkout team", ["refunds", "invoices", "shipping labels", "the payment webhook"]),
    ("pricing", "Checkout team", ["vouchers", "the rates loader", "tax exemptions", "bulk prices"]),
    ("catalog", "Catalog team", ["the feed parser", "variants", "the category tree", "stock updates"]),
    ("images", "Catalog team", ["uploads", "the placeholder", "alt texts", "the cleanup job"]),
    ("search", "Search team", ["synonyms", "facets", "the reindex command", "spelling hints"]),
];
const DAYS_BETWEEN_UPDATES: i64 = 7;

/// The main branch, from the first release until now.
pub struct History {
    /// The oldest first.
    pub days: Vec<Day>,
}

/// The commits between two nightly runs.
pub struct Day {
    /// In days.
    pub age: i64,
    /// The oldest first. There is at least one.
    pub commits: Vec<Commit>,
    /// When the last of them was made.
    pub time: Timestamp,
}

impl Day {
    /// The commit that the night's run measures.
    pub fn tip(&self) -> &Commit {
        &self.commits[self.commits.len() - 1]
    }
}

impl History {
    pub fn until(now: Timestamp) -> Self {
        let mut random = Rng::with_seed(3);
        let mut chores = chores();
        random.shuffle(&mut chores);
        let mut chores = chores.into_iter().cycle();
        let mut parent = hex_id(&mut random, 40);
        let mut days = Vec::new();
        for age in (0..=RELEASES[0].1).rev() {
            let mut commits = Vec::new();
            for (subject, author) in messages_of_day(age, &mut chores, &mut random) {
                let id = hex_id(&mut random, 40);
                commits.push(Commit {
                    parents: vec![parent],
                    ..Commit::described(&id, Some(&subject), Some(author))
                });
                parent = id;
            }
            if let (Some(version), Some(tip)) = (release_at(age), commits.last_mut()) {
                tip.tags.push(format!("v{version}"));
            }
            let time = now - SignedDuration::from_mins(age * 24 * 60 + random.i64(30..300));
            days.push(Day { age, commits, time });
        }
        Self { days }
    }

    pub fn day(&self, age: i64) -> &Day {
        &self.days[self.days.len() - 1 - age as usize]
    }
}

/// A commit's subject and its author.
type Message = (String, &'static str);

fn chores() -> Vec<Message> {
    let mut chores = Vec::new();
    for (package, team, parts) in TOPICS {
        for part in parts {
            chores.extend(CHORES.map(|chore| (format!("{package}: {chore} {part}"), team)));
        }
    }
    chores
}

fn messages_of_day(age: i64, chores: &mut impl Iterator<Item = Message>, random: &mut Rng) -> Vec<Message> {
    let mut messages: Vec<_> = chores.take(random.usize(2..5)).collect();
    // An edit hides among the others, so that it takes a bisection to find it.
    if let Some(edit) = EDITS.iter().find(|edit| edit.age == age) {
        messages.push((edit.subject.to_owned(), edit.author));
        messages.extend(chores.take(2));
    }
    if age % DAYS_BETWEEN_UPDATES == 0 {
        let minor = 40 - age / DAYS_BETWEEN_UPDATES;
        messages.push((format!("Update golang.org/x/net to v0.{minor}.0"), "Dependency bot"));
    }
    if let Some(version) = release_at(age) {
        messages.push((format!("Release {version}"), "Release bot"));
    }
    messages
}

fn release_at(age: i64) -> Option<&'static str> {
    RELEASES.iter().find(|(_, released)| *released == age).map(|(version, _)| *version)
}
