//! Attaches a profile to a run. It stays as long as the run, and never counts as production.

use bytes::Bytes;
use perftrail_bench::Comparison;
use perftrail_model::{Attachment, ProfileTarget, Project, Saved, Side};
use perftrail_profile::in_app_prefixes;
use perftrail_store::{Event, content_hash};
use perftrail_text::excerpt;

use super::recorder::Recorder;
use crate::derived::attached::read_profiles;
use crate::error::ServiceError;
use crate::journal::Decision;

const MAX_NAME_CHARS: usize = 200;

impl Recorder {
    pub fn attach(
        &self,
        project: &Project,
        run_id: u64,
        target: ProfileTarget,
        raw: &Bytes,
    ) -> Result<Saved<Attachment>, ServiceError> {
        let comparison = self.runs.comparison(project, run_id)?;
        let side = target.side.unwrap_or(Side::Experiment);
        if side == Side::Baseline && comparison.metadata.baseline_commit.is_none() {
            return Err(ServiceError::Invalid(format!(
                "run {run_id} has no baseline; attach the profile to the run that measured that commit"
            )));
        }
        let attachment = Attachment {
            run_id,
            side,
            pkg: target.pkg.unwrap_or_default(),
            benchmark: target.benchmark.unwrap_or_default(),
            name: excerpt(&target.name.unwrap_or_default(), MAX_NAME_CHARS),
            sha256: content_hash(raw),
            in_app: in_app_prefixes(&target.in_app.unwrap_or_default()),
        };
        let attachment = fit_to_results(attachment, &comparison)?;
        // A file that is no profile is refused now, while there is someone to tell.
        read_profiles(raw, &attachment.in_app, false)?;

        self.journal.archive.put_log(&attachment.sha256, raw)?;
        self.journal.commit_repeatable(|| {
            let attached = self.journal.index.attachments(run_id)?;
            if let Some(earlier) = attached.into_iter().find(|other| is_same_profile(other, &attachment)) {
                return Ok(Decision::Done(Saved { value: earlier, is_new: false }));
            }
            let saved = Saved { value: attachment.clone(), is_new: true };
            Ok(Decision::Append(Event::ProfileAttached(attachment.clone()), saved))
        })
    }
}

/// Fails unless the profile covers some result. People may write its benchmark with Go's prefix.
fn fit_to_results(attachment: Attachment, comparison: &Comparison) -> Result<Attachment, ServiceError> {
    let covers_a_result =
        |attachment: &Attachment| comparison.results.iter().any(|row| attachment.covers(&row.pkg, &row.name));
    if covers_a_result(&attachment) {
        return Ok(attachment);
    }
    if let Some(name) = attachment.benchmark.strip_prefix("Benchmark") {
        let without_prefix = Attachment { benchmark: name.to_owned(), ..attachment.clone() };
        if covers_a_result(&without_prefix) {
            return Ok(without_prefix);
        }
    }
    let Attachment { run_id, pkg, benchmark, .. } = attachment;
    Err(ServiceError::Invalid(format!(
        "run {run_id} has no result of `{}`; \
         `perftrail runs show {run_id} --all` lists its packages and benchmarks",
        excerpt(format!("{pkg} {benchmark}").trim(), MAX_NAME_CHARS)
    )))
}

/// A file's name and its `in_app` do not make it another profile.
fn is_same_profile(a: &Attachment, b: &Attachment) -> bool {
    a.side == b.side && a.pkg == b.pkg && a.benchmark == b.benchmark && a.sha256 == b.sha256
}
