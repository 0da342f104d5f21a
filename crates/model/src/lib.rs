//! The types that storage, the use cases and the API share.
//!
//! - A [`Run`] is one saved set of benchmark logs. The runs of a commit make a [`Point`], and the points
//!   of a [`Stream`] make its [`Timeline`].
//! - A [`Change`] is an item of the inbox: a regression, say, with its series, its cause and its triage.
//! - A [`ProfileFilter`] selects stored profiles, which answer with [`FunctionStats`] and [`Example`]s.
//! - A [`Project`] owns all of these, and a [`Token`] gives access to one.
//!
//! None of these types has a JSON form. The `store` crate has its own stored forms and the `api` crate its
//! own documents, and both [`Convert`] at their edge. So a field here can be renamed freely, and stored
//! data and routes change independently. Internal to perftrail: no stable Rust API.

mod access;
mod bisection;
mod branch_order;
mod cause;
mod change;
mod convert;
mod deletion;
mod examples;
mod explanation;
mod functions;
mod history;
mod ingest;
mod labels;
mod production;
pub mod readable;
mod revision;
mod run;
mod target;
mod timeline;
mod triage;

pub use access::{DEFAULT_PROJECT_ID, NewProject, NewToken, Project, Scope, Token, TokenState};
pub use bisection::{Bisection, BisectionOutcome, Culprit, NewBisection, SlowedResult};
pub use branch_order::{BranchPoints, in_branch_order, rising_times};
pub use cause::{Candidate, Cause, MAX_CANDIDATES};
pub use change::{
    Anchor, Change, ChangeFilter, ChangeKind, ChangeOrder, ChangedSeries, DeliveryTarget, Impact, Seen,
};
pub use convert::Convert;
pub use deletion::{Deletion, DeletionKind, Expiry, ProfileSelection};
pub use examples::{
    Cursor, Example, ExampleOrder, ExamplePage, ExampleQuery, ExportFormat, MergeQuery, MergedTree,
    OpenedProfile, ProfileWindow,
};
pub use explanation::{BySide, Coverage, ExplainQuery, Explanation};
pub use functions::{
    Activity, FilterValues, FunctionGroup, FunctionList, FunctionName, FunctionQuery, FunctionSeries,
    FunctionSort, FunctionStats, KnownLabels, Percentiles, ProfileFilter, Ranking, Release, SeriesPoint,
    Source, Sums, TimeMatch, TimeSeries, Trend,
};
pub use history::{Ancestry, Checked, HistoryPoint, HistoryQuery, HistorySeries, Import, ImportedRow, Ratio};
pub use ingest::{ProfileOverrides, Receipt, StoredItem, Upload, UploadKind};
pub use labels::{distinct_labels, labels_text, parse_labels};
pub use production::{Curve, CurvePoint, ProductionStep};
pub use revision::Revision;
pub use run::{
    Attachment, CommitPair, NewLog, NewRun, ProfileTarget, Publication, Retraction, Run, RunContext,
    RunFilter, RunPage, Saved, SavedRun, Side, StoredLog, is_safe_log_name,
};
pub use target::{Target, TargetState, Targets};
pub use timeline::{Figures, Level, LevelMatrix, Point, Stream, Stretch, Timeline};
pub use triage::{ChangeState, EditOutcome, Signature, Triage, TriageEdit};
