//! Where one series got worse: along the main line, and then within each merge that it stepped at.

use anyhow::Result;
use perftrail_bench::{Commit, Row, readable};
use perftrail_stats::median_of;
use perftrail_text::count;

use super::outcome::Slope;
use super::walk::Walk;
use super::workbench::Workbench;
use crate::ancestry::is_ancestor;
use crate::line::{commit, commits_up_to, fork_of, line_between};
use crate::pairing::Commits;

/// If the commit at which a branch forked is broken, this many before it are tried in its place.
const MAX_FORK_RETREATS: usize = 5;
/// Two measurements of one slowdown can differ by this share.
const MAX_UNEXPLAINED_SHARE: f64 = 0.33;

/// A confirmed slowdown from one commit to another.
pub struct Step {
    pub commits: Commits,
    /// The commit on the main line that merged it, if it is on a branch.
    pub merged_by: Option<String>,
    /// The commits that may have caused it, oldest first. There are several where some are broken.
    pub suspects: Vec<Commit>,
    pub loss: f64,
}

/// What is known of one series. It is valid at any moment.
#[derive(Default)]
pub struct Trail {
    pub steps: Vec<Step>,
    /// The commits that were not ruled out when the search had to stop.
    pub open: Vec<Commit>,
    pub slopes: Vec<Slope>,
}

/// One side of a merge, other than the line that is being followed.
struct Branch<'a> {
    merge: &'a str,
    /// The merge's parent on that line.
    previous: &'a str,
    tip: &'a str,
    /// The commits in the past of these are no suspects.
    cleared: &'a [&'a str],
}

/// The search for one series' steps.
pub struct Tracker<'a, 'b> {
    pub workbench: &'a mut Workbench<'b>,
    pub lead: &'a Row,
    /// The first error. After it nothing more is measured, and what is left stays open.
    pub error: Option<anyhow::Error>,
}

impl Tracker<'_, '_> {
    /// `threshold` is a loss. The commits in the past of `cleared` are no suspects.
    pub fn follow(&mut self, line: &[Commit], threshold: f64, cleared: &[&str]) -> Trail {
        let mut walk = Walk::new(line, self.lead, threshold, self.workbench);
        if self.error.is_none() {
            self.error = walk.run(self.workbench).err();
        }
        let finding = walk.finding();
        let between = |[before, after]: &Commits| commits_up_to(after, &[cleared, &[before]].concat());
        let mut trail = Trail::default();
        for pair in finding.open {
            trail.open.extend(between(&walk.commits(pair)));
        }
        if let Some((pair, loss)) = finding.slope {
            let [from, to] = walk.commits(pair);
            let ratio = self.lead.better.loss(loss).exp();
            trail.slopes.push(Slope {
                series: self.lead.key(),
                from,
                to,
                commits: pair.after - pair.before,
                ratio,
            });
        }
        for pair in finding.steps {
            let commits = walk.commits(pair);
            let loss = median_of(self.workbench.notebook.losses(&commits, &self.lead.key()));
            let step = Step { suspects: between(&commits), commits, merged_by: None, loss };
            let is_main_line_merged_back =
                step.suspects.len() == 1 && line[pair.after].parents.len() > 1 && !cleared.is_empty();
            if !is_main_line_merged_back {
                self.descend(step, &line[pair.before..=pair.after], threshold, cleared, &mut trail);
            }
        }
        trail
    }

    /// Looks for a step in the branches that its commits merged. What those leave unexplained stays with the
    /// line. `stretch` is the step's part of the line, from the commit before it.
    fn descend(
        &mut self,
        step: Step,
        stretch: &[Commit],
        threshold: f64,
        cleared: &[&str],
        trail: &mut Trail,
    ) {
        let mut within = Trail::default();
        let mut suspects = Vec::new();
        for (previous, commit) in stretch.iter().zip(&stretch[1..]) {
            let cleared = [cleared, &[&previous.id]].concat();
            let is_new = |tip: &&String| !cleared.iter().any(|cleared| is_ancestor(tip, cleared));
            for tip in commit.parents.iter().filter(is_new) {
                let branch = Branch { merge: &commit.id, previous: &previous.id, tip, cleared: &cleared };
                suspects.extend(self.follow_branch(
                    &branch,
                    &step,
                    threshold.min(step.loss / 2.0),
                    &mut within,
                ));
            }
            suspects.push(commit.clone());
        }

        let of_steps = within.steps.iter().map(|step| step.loss);
        let placed: f64 = of_steps.chain(within.slopes.iter().map(|slope| slope.ratio.ln().abs())).sum();
        let is_explained = placed > 0.0 && explains(placed, step.loss, threshold);
        let has_stopped = self.error.is_some() && suspects.len() > stretch.len() - 1;
        if !is_explained && (has_stopped || !within.open.is_empty()) {
            within.open.extend(suspects);
        } else if !is_explained {
            within.steps.push(Step { suspects, ..step });
        }
        trail.steps.extend(within.steps);
        trail.open.extend(within.open);
        trail.slopes.extend(within.slopes);
    }

    /// Adds what a branch shows to `trail`, and returns those of its commits that could not be searched.
    fn follow_branch(
        &mut self,
        branch: &Branch,
        step: &Step,
        threshold: f64,
        trail: &mut Trail,
    ) -> Vec<Commit> {
        let own = commits_up_to(branch.tip, branch.cleared);
        let line = self.line_of_branch(branch, &step.commits[0]).unwrap_or_else(|error| {
            self.error.get_or_insert(error);
            Vec::new()
        });
        let [_, .., last] = &line[..] else { return own };
        self.workbench.reporter().note(&format!(
            "{} is a merge; searching the {} that it brought in",
            readable::commit(branch.merge),
            count(own.len(), "commit")
        ));
        let found = self.follow(&line, threshold, branch.cleared);
        let merged = |step| Step { merged_by: Some(branch.merge.to_owned()), ..step };
        trail.steps.extend(found.steps.into_iter().map(merged));
        trail.open.extend(found.open);
        trail.slopes.extend(found.slopes);
        commits_up_to(branch.tip, &[branch.cleared, &[&last.id]].concat())
    }

    /// From where a branch forked to the last of its commits that runs, as `working` does. It is empty if there
    /// is no such line.
    fn line_of_branch(&mut self, branch: &Branch, working: &str) -> Result<Vec<Commit>> {
        let has_stopped = self.error.is_some();
        let Some(fork) = fork_of(branch.previous, branch.tip).filter(|_| !has_stopped) else {
            return Ok(Vec::new());
        };
        let mut line = line_between(&fork, branch.tip)?;
        while line.len() > 1 && !self.workbench.try_out(&line[line.len() - 1].id, working, self.lead)? {
            line.pop();
        }
        for _ in 0..=MAX_FORK_RETREATS {
            if self.workbench.try_out(&line[0].id, working, self.lead)? {
                return Ok(line);
            }
            let Some(parent) = line[0].parents.first() else { break };
            line.insert(0, commit(parent)?);
        }
        Ok(Vec::new())
    }
}

/// Whether the losses that have been placed leave too little of a whole to search for.
pub fn explains(placed: f64, whole: f64, threshold: f64) -> bool {
    whole - placed <= threshold.max(MAX_UNEXPLAINED_SHARE * whole)
}
