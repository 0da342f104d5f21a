//! What reading a file or a request gives.

use bytes::Bytes;

use super::spans::Span;
use crate::error::Notice;
use crate::labels::Labels;
use crate::model::Profile;

/// All that a file or request holds: one profile, or an envelope's profiles and spans.
#[derive(Debug, Default)]
pub struct Contents {
    pub items: Vec<Item>,
    pub spans: Vec<Span>,
    /// What was left out, and why.
    pub notices: Vec<Notice>,
}

/// One profile of a file or request.
#[derive(Debug)]
pub struct Item {
    pub profile: Profile,
    /// The profile's own bytes if it came among others. Otherwise its bytes are the whole content.
    pub payload: Option<Bytes>,
    /// The labels that came with it, and are not in its own bytes.
    pub labels: Labels,
}

impl Contents {
    /// Those of a file that is one profile and nothing else.
    pub fn of_profile(profile: Profile) -> Self {
        Self {
            items: vec![Item { profile, payload: None, labels: Labels::new() }],
            spans: Vec::new(),
            notices: Vec::new(),
        }
    }
}
