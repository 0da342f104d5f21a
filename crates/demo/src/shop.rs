//! The program that the demo measures: who calls whom, what that costs, and what changed when.

use fastrand::Rng;

const MODULE: &str = "example.com/shop/";

type Calls = &'static [(&'static str, f64)];

/// Each function with the microseconds of its own code, and its callees with how often it calls them.
/// Library functions have a `~` before their name.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, f64, Calls)] = &[
    ("api.Checkout", 3.0, &[
        ("session.Verify", 1.0), ("cart.Load", 1.0), ("pricing.Quote", 2.0), ("catalog.Checksum", 9.0),
        ("api.Respond", 1.0),
    ]),
    ("api.Search", 2.0, &[
        ("session.Verify", 1.0), ("search.Query", 1.0), ("images.Thumbnail", 1.0), ("api.Respond", 2.0),
    ]),
    ("api.Product", 2.0, &[
        ("catalog.Lookup", 3.0), ("pricing.Discount", 1.0), ("images.Thumbnail", 1.0), ("api.Respond", 1.0),
    ]),
    ("api.Respond", 1.1, &[("~encoding/json.Marshal", 2.0), ("~compress/flate.Write", 1.0)]),
    ("session.Verify", 0.8, &[("~crypto/hmac.Sum", 1.0)]),
    ("cart.Load", 2.4, &[("~encoding/json.Unmarshal", 1.0), ("catalog.Lookup", 2.0)]),
    ("cart.Merge", 1.7, &[("~runtime.mallocgc", 3.0)]),
    ("catalog.Lookup", 0.9, &[("catalog.Slug", 1.0), ("catalog.Checksum", 1.0)]),
    ("catalog.Checksum", 3.9, &[("~runtime.memmove", 1.0)]),
    ("catalog.Slug", 0.6, &[("~runtime.mallocgc", 1.0)]),
    ("catalog.Import", 41.0, &[
        ("~encoding/json.Unmarshal", 9.0), ("catalog.Slug", 20.0), ("catalog.Checksum", 20.0),
    ]),
    ("pricing.Quote", 1.5, &[("pricing.Tax", 3.0), ("pricing.Discount", 2.0)]),
    ("pricing.Tax", 1.9, &[("pricing.Round", 2.0)]),
    ("pricing.Discount", 1.2, &[("pricing.Round", 1.0)]),
    ("pricing.Round", 0.21, &[]),
    ("search.Query", 4.0, &[("search.Tokenize", 1.0), ("search.Rank", 1.0)]),
    ("search.Tokenize", 2.6, &[("~runtime.mallocgc", 4.0)]),
    ("search.Rank", 12.0, &[("~slices.SortFunc", 1.0)]),
    ("images.Thumbnail", 11.0, &[("~runtime.memmove", 4.0)]),
    ("~encoding/json.Marshal", 1.8, &[("~runtime.mallocgc", 1.0)]),
    ("~encoding/json.Unmarshal", 3.1, &[("~runtime.mallocgc", 4.0)]),
    ("~compress/flate.Write", 3.3, &[]),
    ("~crypto/hmac.Sum", 1.4, &[]),
    ("~slices.SortFunc", 5.2, &[]),
    ("~runtime.mallocgc", 0.25, &[]),
    ("~runtime.memmove", 0.45, &[]),
];

/// A function's own cost is multiplied from this many days ago on.
const EDITS: [(&str, f64, i64); 6] = [
    ("search.Tokenize", 0.45, 96),
    ("cart.Merge", 1.3, 71),
    ("session.Verify", 1.9, 52),
    ("session.Verify", 1.0 / 1.9, 43),
    ("pricing.Tax", 1.22, 27),
    ("catalog.Checksum", 1.45, 9),
];

pub const BENCHMARKED: [&str; 14] = [
    "api.Respond",
    "cart.Load",
    "cart.Merge",
    "catalog.Checksum",
    "catalog.Import",
    "catalog.Lookup",
    "catalog.Slug",
    "pricing.Discount",
    "pricing.Quote",
    "pricing.Tax",
    "search.Query",
    "search.Rank",
    "search.Tokenize",
    "session.Verify",
];

/// The callers first, and the nanoseconds spent in the last.
pub type Stack = (Vec<&'static str>, f64);

/// Where one call spends its time, in order, in the code of `age` days ago.
pub fn stacks(function: &'static str, age: i64) -> Vec<Stack> {
    let (own, callees) = FUNCTIONS
        .iter()
        .find(|(name, ..)| *name == function)
        .map_or((0.0, &[][..]), |&(_, own, callees)| (own, callees));
    let edits = EDITS.iter().filter(|(name, _, since)| *name == function && age <= *since);
    let mut all = vec![(vec![function], 1000.0 * own * edits.map(|(_, factor, _)| factor).product::<f64>())];
    for &(callee, calls) in callees {
        all.extend(
            stacks(callee, age)
                .into_iter()
                .map(|(stack, cost)| ([&[function], &stack[..]].concat(), calls * cost)),
        );
    }
    all
}

pub fn is_next_to_an_edit(age: i64) -> bool {
    EDITS.iter().any(|(.., since)| age == *since || age == since + 1)
}

/// As Go has them: its import path, and its whole name.
pub fn package_and_name(function: &str) -> (String, String) {
    let name = function.strip_prefix('~').map_or_else(|| format!("{MODULE}{function}"), str::to_owned);
    (name.rsplit_once('.').map_or("", |(package, _)| package).to_owned(), name)
}

/// A factor near 1 whose logarithm is about normal.
pub fn noise(random: &mut Rng, spread: f64) -> f64 {
    (spread * 2.0 * (random.f64() + random.f64() + random.f64() - 1.5)).exp()
}

pub fn hex_id(random: &mut Rng, digits: usize) -> String {
    (0..digits).map(|_| random.digit(16)).collect()
}
