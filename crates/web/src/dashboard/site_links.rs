//! Which pages a static site has, and the names of their files.

use std::cell::RefCell;
use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use crate::links::Params;

/// Each page of a static site, with the parameters that it may have there.
///
/// Every combination of values becomes a file, which is why a script does the searching and sorting.
const SITE_PAGES: [(&str, &[&str]); 6] = [
    ("inbox", &["state"]),
    ("change", &["id", "page"]),
    ("benchmarks", &["stream"]),
    ("benchmark", &["name", "pkg", "stream"]),
    ("runs", &[]),
    ("compare", &["run"]),
];

/// A file's name has this many hexadecimal digits of its address's hash: too many for a chance collision.
const HASH_DIGITS: usize = 16;

/// The maker of one page's links on a static site. It remembers their targets, which must be written too.
pub struct SiteLinks {
    /// Runs with a smaller id get no page.
    oldest_run_id: u64,
    addresses: RefCell<BTreeSet<String>>,
}

impl SiteLinks {
    pub fn new(oldest_run_id: u64) -> Self {
        Self { oldest_run_id, addresses: RefCell::default() }
    }

    pub fn has_page(page: &str) -> bool {
        SITE_PAGES.iter().any(|(name, _)| *name == page)
    }

    /// The file of a page with these parameters, or `None` if the site leaves it out.
    pub fn link(&self, page: &str, params: &Params) -> Option<String> {
        let (_, allowed_keys) = SITE_PAGES.iter().find(|(name, _)| *name == page)?;
        if params.iter().any(|(key, _)| !allowed_keys.contains(&key.as_str())) {
            return None;
        }
        if let Ok(Some(run_id)) = params.parsed::<u64>("run")
            && run_id < self.oldest_run_id
        {
            return None;
        }
        let address = params.to_url(page);
        let file = file_name(page, &address);
        self.addresses.borrow_mut().insert(address);
        Some(file)
    }

    /// The addresses of all pages that were linked to.
    pub fn into_addresses(self) -> BTreeSet<String> {
        self.addresses.into_inner()
    }
}

/// A query may hold any text, so only its hash goes into the name.
pub fn file_name(page: &str, address: &str) -> String {
    if address == "inbox" {
        "index.html".to_owned()
    } else if address == page {
        format!("{page}.html")
    } else {
        let hash = hex::encode(Sha256::digest(address));
        format!("{page}-{}.html", &hash[..HASH_DIGITS])
    }
}
