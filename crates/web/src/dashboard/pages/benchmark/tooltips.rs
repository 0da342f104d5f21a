//! The data from which `history.js` shows tooltips.
//!
//! A page has thousands of points. So records are arrays in JSON, and points name their commits by position.

use perftrail_bench::Commit;
use serde::{Serialize, Serializer};

/// All that the script knows about a page's charts. The type of `data` in `history.js` mirrors it.
#[derive(Serialize)]
pub struct TooltipData {
    /// The name and the repository's address of each stream that is drawn.
    pub sources: Vec<(String, Option<String>)>,
    pub commits: Vec<TooltipCommit>,
    /// The points of each chart, from left to right.
    pub charts: Vec<Vec<TooltipPoint>>,
}

/// A commit that has a point in at least one chart.
pub struct TooltipCommit {
    pub commit: String,
    pub second: i64,
    /// The link to the page of its latest run.
    pub run_link: Option<String>,
    pub details: Commit,
}

/// A point of a chart, at a position in thousandths of its width and height.
pub struct TooltipPoint {
    pub x: u16,
    pub y: u16,
    /// A position in [`TooltipData::sources`].
    pub stream_index: usize,
    /// A position in [`TooltipData::commits`].
    pub commit_index: usize,
    /// The value and its interval, formatted.
    pub text: String,
}

impl Serialize for TooltipCommit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Commit { subject, author, tags, .. } = &self.details;
        (&self.commit, self.second, &self.run_link, subject, author, tags).serialize(serializer)
    }
}

impl Serialize for TooltipPoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.x, self.y, self.stream_index, self.commit_index, &self.text).serialize(serializer)
    }
}
