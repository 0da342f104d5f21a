//! Which samples the explorer shows. The page and its files all start here.

use perftrail_model::{Attachment, MergeQuery, ProfileWindow, Revision};
use perftrail_profile::CallTree;

use crate::dashboard::context::PageContext;
use crate::problem::Problem;

/// The parameters that name a subject, besides those of the view.
pub const SUBJECT_KEYS: [&str; 6] = ["run", "file", "id", "example", "thread", "function"];

/// As the parameter `thread`, this asks for every thread that the example's figures are made of.
const ALL_THREADS: &str = "*";

/// What a request wants to explore.
pub enum Subject {
    /// A run's profile, named by `run` and `file`.
    Attached(Attachment),
    /// One of production's. The parameter `example` opens it as a list shows it, whatever the view's times are.
    /// With `id` instead, those times open any stretch of a continuous profile.
    Stored { id: String, window: ProfileWindow },
    /// The latest that match the view, and that have the parameter `function` if there is one.
    Merged,
}

/// A subject's samples.
pub struct Samples {
    pub tree: CallTree,
    /// The source that they are of, if it is known. Production's is looked up only with the lines.
    pub revision: Option<Revision>,
}

impl Subject {
    pub fn of(context: &PageContext) -> Result<Self, Problem> {
        let PageContext { params, view, .. } = context;
        if let Some(sha256) = params.get("file") {
            let run_id = params.required("run")?;
            return Ok(Self::Attached(context.service.runs.attachment(&context.project, run_id, sha256)?));
        }
        let window = ProfileWindow {
            thread: params.get_owned("thread").filter(|thread| thread != ALL_THREADS),
            sample_type: view.profiles.sample_type.clone(),
            ..ProfileWindow::default()
        };
        Ok(match (params.get_owned("example"), params.get_owned("id")) {
            (Some(id), _) => Self::Stored { id, window },
            (_, Some(id)) => Self::Stored {
                id,
                window: ProfileWindow { since: view.time.since, until: view.time.until, ..window },
            },
            _ => Self::Merged,
        })
    }

    pub fn samples(self, context: &PageContext, keeps_lines: bool) -> Result<Samples, Problem> {
        let PageContext { service, project, view, .. } = context;
        let (tree, release) = match self {
            Self::Attached(attachment) => {
                let sample_type = view.profiles.sample_type.as_deref();
                let tree = service.runs.attachment_tree(&attachment, sample_type, keeps_lines)?;
                return Ok(Samples { tree, revision: service.runs.revision_of(&attachment)? });
            }
            Self::Stored { id, window } => {
                let stored_profiles = service.profiles.open()?;
                let opened =
                    stored_profiles.open_example(project, &id, &ProfileWindow { keeps_lines, ..window })?;
                (opened.tree, stored_profiles.find(project, &id)?.profile.info.release)
            }
            Self::Merged => {
                let query = MergeQuery { keeps_lines, ..merge_query(context) };
                let merged = service.profiles.open()?.merge(project, &view.profiles, &query)?;
                (merged.tree, merged.release)
            }
        };
        let revision = match release {
            Some(release) if keeps_lines => service.history.revision_of(project, &release)?,
            _ => None,
        };
        Ok(Samples { tree, revision })
    }
}

/// The thread that a production profile opens on: the one that was asked for, or else the only one that has
/// the marked function. A function that ran on several keeps them all, since its figure is that of all.
pub fn opening_thread(
    context: &PageContext,
    id: &str,
    window: &ProfileWindow,
) -> Result<Option<String>, Problem> {
    let (None, Some(marked)) = (context.params.get("thread"), context.params.get("function")) else {
        return Ok(window.thread.clone());
    };
    let tree = context.service.profiles.open()?.open_example(&context.project, id, window)?.tree;
    if tree.truncated || tree.timeline.len() < 2 {
        return Ok(None);
    }
    let function = tree.functions.iter().position(|it| format!("{}:{}", it.package, it.name) == marked);
    let mut threads = tree.timeline.iter().filter(|thread| {
        thread.stretches.iter().any(|stretch| Some(tree.nodes[stretch.node].function) == function)
    });
    Ok(match (threads.next(), threads.next()) {
        (Some(only), None) => only.thread_id.as_deref().map(str::to_owned),
        _ => None,
    })
}

pub fn merge_query(context: &PageContext) -> MergeQuery {
    MergeQuery { function: context.params.get_owned("function"), ..MergeQuery::default() }
}
