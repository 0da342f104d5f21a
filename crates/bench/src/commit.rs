//! What git, or a CI system, knows about a run's commit and those around it.

use perftrail_text::excerpt;

/// A subject or an author is cut to this length.
const MAX_TEXT_CHARS: usize = 200;
const MAX_SHORT_SUBJECT_CHARS: usize = 60;

/// One commit of the measured repository. All but its id may be unknown.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    /// An earlier commit of its branch, which stands in for parents that a shallow clone lacks.
    pub after: Option<String>,
    pub subject: Option<String>,
    pub author: Option<String>,
    pub tags: Vec<String>,
}

impl Commit {
    /// A commit of which nothing else is known.
    pub fn bare(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    /// Its subject is the first line of `message`.
    pub fn described(id: &str, message: Option<&str>, author: Option<&str>) -> Self {
        let line = |text: &str| Some(excerpt(text.trim().lines().next()?, MAX_TEXT_CHARS));
        Self { subject: message.and_then(line), author: author.and_then(line), ..Self::bare(id) }
    }

    /// As much of its subject as fits in a line of progress.
    pub fn short_subject(&self) -> String {
        excerpt(self.subject.as_deref().unwrap_or_default(), MAX_SHORT_SUBJECT_CHARS)
    }

    /// The commit before it on its first-parent line, or else the nearest earlier one that is known.
    pub fn predecessor(&self) -> Option<&String> {
        self.parents.first().or(self.after.as_ref())
    }

    /// Fills in what it lacks from another account of the same commit.
    pub fn learn_from(&mut self, other: &Self) {
        if self.parents.is_empty() {
            self.parents.clone_from(&other.parents);
        }
        if self.predecessor().is_none() {
            self.after.clone_from(&other.after);
        }
        self.subject = self.subject.take().or_else(|| other.subject.clone());
        self.author = self.author.take().or_else(|| other.author.clone());
        self.tags.extend(other.tags.iter().cloned());
        self.tags.sort();
        self.tags.dedup();
    }
}

/// Where a run's commit stood in its repository when the run was saved. All of it is optional.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Lineage {
    /// The commit's full hash. The run's metadata may have an abbreviation.
    pub hash: Option<String>,
    /// The latest commit of the run's branch. It tells the branch's line from one that a force push replaced.
    pub branch_tip: Option<String>,
    /// The first-parent lines of the commit and of the tip. The store keeps each commit once.
    pub commits: Vec<Commit>,
    pub is_pull_request: bool,
    /// A merge queue made the commit. It is part of the branch only once the branch's tip reaches it.
    pub is_queued: bool,
}
