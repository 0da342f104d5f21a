//! A harness's own record of the commit that it measured.

use crate::metadata::Field;

/// What a harness asked git when it ran. It counts as the files' metadata, below their configuration lines.
#[derive(Debug)]
pub(crate) struct OwnCommit {
    pub id: String,
    pub time: Option<String>,
    pub branch: Option<String>,
    /// The harness's guess at a name, which is often only that of a folder.
    pub project: Option<String>,
}

impl OwnCommit {
    pub fn fields(&self) -> impl Iterator<Item = (Field, &str)> {
        let fields = [
            (Field::Commit, Some(&*self.id)),
            (Field::CommitTime, self.time.as_deref()),
            (Field::Branch, self.branch.as_deref()),
        ];
        fields.into_iter().filter_map(|(field, value)| Some((field, value?)))
    }
}
