//! The answer that `perftrail bisect` would leave in the top regression.

use anyhow::{Context, Result};
use fastrand::Rng;
use jiff::SignedDuration;
use perftrail_bench::Commit;
use perftrail_model::{Bisection, BisectionOutcome, Candidate, Change, Culprit, NewBisection, Project, Side};
use perftrail_service::Service;

use crate::benchmarks::Suite;
use crate::commits::History;
use crate::edits::{self, CHECKSUM, CHECKSUM_DIFF};
use crate::program::Program;
use crate::runs::{self, Job, MAIN_MACHINE};

/// Saves a run of the culprit against its parent, with profiles of both, and then the answer with the diff.
pub fn save(
    service: &Service,
    project: &Project,
    history: &History,
    versions: &[Program],
    change: &Change,
) -> Result<()> {
    let mut random = Rng::with_seed(13);
    let day = history.day(CHECKSUM.age);
    let is_culprit = |commit: &&Commit| commit.subject.as_deref() == Some(CHECKSUM.subject);
    let culprit = day.commits.iter().find(is_culprit).context("the history lacks the culprit")?;
    let parent = &culprit.parents[0];
    let after = edits::count_at(CHECKSUM.age);
    let job = Job {
        baseline: parent,
        commit: culprit,
        time: day.time - SignedDuration::from_hours(3),
        recent_commits: &[],
        suites: [&Suite::of(&versions[after - 1])?, &Suite::of(&versions[after])?],
    };
    let mut run = job.run(&MAIN_MACHINE, &mut random)?;
    run.metadata.run_time = Some(history.day(1).time);
    run.metadata.benchmarks_commit = Some(day.tip().id.clone());
    // The tag keeps the run out of the change's own history.
    run.metadata.tags.insert("bisect".to_owned(), change.id.to_string());
    run.context.patch = Some(CHECKSUM_DIFF.to_owned());
    let run_id = runs::save(service, project, run)?;
    for side in Side::BOTH {
        job.attach_profile(service, project, run_id, side, &mut random)?;
    }

    let Commit { id, subject, author, tags, .. } = culprit.clone();
    let bisection = Bisection {
        outcome: BisectionOutcome::Found,
        good: history.day(CHECKSUM.age + 1).tip().id.clone(),
        bad: day.tip().id.clone(),
        // The service works out the results and the cause.
        culprits: vec![Culprit {
            commit: Candidate { commit: id, subject, author, tags, url: None },
            previous_commit: parent.clone(),
            run_id,
            results: Vec::new(),
            cause: None,
            patch_sha256: None,
        }],
        candidates: Vec::new(),
        machine_type: Some(MAIN_MACHINE.machine_type.to_owned()),
    };
    let patches = vec![CHECKSUM_DIFF.to_owned()];
    service.bisections.save(project, change.id, NewBisection { bisection, patches })?;
    Ok(())
}
