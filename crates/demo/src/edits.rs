//! The commits that changed what the program costs. Everything that the inbox finds follows from these.

use anyhow::Result;

use crate::program::Program;

/// A commit that matters.
pub struct Edit {
    /// The nightly run of this many days ago is the first to have it.
    pub age: i64,
    pub subject: &'static str,
    pub author: &'static str,
    /// The functions as they are afterwards, in the notation of `shop.txt`.
    functions: &'static str,
}

/// The regression that is bisected. Its lines are those of [`CHECKSUM_DIFF`].
pub const CHECKSUM: Edit = Edit {
    age: 9,
    subject: "catalog: ignore capitals in checksums",
    author: "Catalog team",
    functions: "[catalog/checksum.go]
        catalog.Checksum | 17 1x catalog.(*Product).appendFields | 19 950ns | 21 1410ns | 22 310ns
          | 24 1050ns | 25 1600ns | 27 40ns",
};
pub const CHECKSUM_DIFF: &str = include_str!("checksum.diff");

/// The leak. It takes no time to speak of, so only the heap shows it.
pub const SUGGESTIONS: Edit = Edit {
    age: 7,
    subject: "search: suggest from all earlier queries",
    author: "Search team",
    functions: "[search/suggest.go]
        search.(*Suggester).Remember | 36 220ns | 38 1x strings.ToLower | 41 1x runtime.mapassign_faststr
          | 43 0.1x runtime.growslice",
};

/// The oldest first.
pub const EDITS: [Edit; 7] = [
    Edit {
        age: 96,
        subject: "search: split words without a regexp",
        author: "Search team",
        functions: "[search/tokenize.go]
            search.Tokenize | 18 1x strings.ToLower | 20 1200ns | 23 3x runtime.growslice | 27 700ns",
    },
    Edit {
        age: 71,
        subject: "cart: check stock when carts are merged",
        author: "Checkout team",
        functions: "[cart/merge.go]
            cart.Merge | 15 1x runtime.makeslice | 17 500ns | 18 3x runtime.mapassign_faststr | 22 1200ns
              | 24 720ns | 28 2x runtime.growslice",
    },
    Edit {
        age: 52,
        subject: "session: scan the list of revoked tokens",
        author: "Platform team",
        functions: "[session/verify.go]
            session.Verify | 33 280ns | 36 1x encoding/base64.(*Encoding).Decode | 41 1x session.sign
              | 42 420ns | 46 760ns | 51 1x time.Now",
    },
    Edit {
        age: 43,
        subject: "Revert \"session: scan the list of revoked tokens\"",
        author: "Platform team",
        functions: "[session/verify.go]
            session.Verify | 33 280ns | 36 1x encoding/base64.(*Encoding).Decode | 41 1x session.sign
              | 42 420ns | 47 1x time.Now",
    },
    Edit {
        age: 27,
        subject: "pricing: apply reduced tax rates by category",
        author: "Checkout team",
        functions: "[pricing/tax.go]
            pricing.Tax | 42 1x pricing.(*Rules).For | 44 700ns | 46 420ns | 49 950ns | 50 2x pricing.Round
              | 53 100ns",
    },
    CHECKSUM,
    SUGGESTIONS,
];

/// How many of [`EDITS`] the code of `age` days ago has.
pub fn count_at(age: i64) -> usize {
    EDITS.iter().filter(|edit| edit.age >= age).count()
}

/// The program before any edit, and after each. [`count_at`] gives a day's position among them.
pub fn versions() -> Result<Vec<Program>> {
    let mut program = Program::original()?;
    let mut versions = vec![program.clone()];
    for edit in &EDITS {
        program.define(edit.functions)?;
        versions.push(program.clone());
    }
    Ok(versions)
}
