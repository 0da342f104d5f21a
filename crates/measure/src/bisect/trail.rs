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
            let merge = &line[pair.after];
            if pair.after > pair.before + 1 || merge.parents.len() < 2 {
                trail.steps.push(step);
            } else if step.suspects.len() > 1 || cleared.is_empty() {
                self.descend(step, merge, threshold, cleared, &mut trail);
            }
            // Otherwise a branch merged the main line back in, and the step is none of the branch's own.
        }
        trail
    }

    /// Looks for a merge's step in the branches that it brought in. If none has it, the merge itself did it.
    fn descend(&mut self, step: Step, merge: &Commit, threshold: f64, cleared: &[&str], trail: &mut Trail) {
        let previous = step.commits[0].clone();
        let cleared = [cleared, &[&previous]].concat();
        let is_new = |tip: &&String| !cleared.iter().any(|cleared| is_ancestor(tip, cleared));
        let mut suspects = Vec::new();
        let mut is_placed = false;
        for tip in merge.parents.iter().filter(is_new) {
            let own = commits_up_to(tip, &cleared);
            let line = self.line_of_branch(&previous, tip).unwrap_or_else(|error| {
                self.error.get_or_insert(error);
                Vec::new()
            });
            let [_, .., last] = &line[..] else {
                suspects.extend(own);
                continue;
            };
            self.workbench.reporter().note(&format!(
                "{} is a merge; searching the {} that it brought in",
                readable::commit(&merge.id),
                count(own.len(), "commit")
            ));
            let found = self.follow(&line, threshold.min(step.loss / 2.0), &cleared);
            suspects.extend(commits_up_to(tip, &[&cleared[..], &[&last.id]].concat()));
            is_placed |= !found.steps.is_empty() || !found.open.is_empty();
            if found.steps.is_empty() && !found.open.is_empty() {
                trail.open.push(merge.clone());
            }
            trail.open.extend(found.open);
            trail.slopes.extend(found.slopes);
            let merged = |step| Step { merged_by: Some(merge.id.clone()), ..step };
            trail.steps.extend(found.steps.into_iter().map(merged));
        }
        if is_placed {
            return;
        }
        suspects.push(merge.clone());
        if self.error.is_some() || (suspects.len() > 1 && self.workbench.time_left().is_zero()) {
            trail.open.extend(suspects);
        } else {
            trail.steps.push(Step { suspects, ..step });
        }
    }

    /// From where a branch forked to the last of its commits that builds. It is empty if there is no such line.
    fn line_of_branch(&mut self, previous: &str, tip: &str) -> Result<Vec<Commit>> {
        let has_stopped = self.error.is_some();
        let Some(fork) = fork_of(previous, tip).filter(|_| !has_stopped) else { return Ok(Vec::new()) };
        let mut line = line_between(&fork, tip)?;
        while line.len() > 1 && !self.workbench.prepare(&line[line.len() - 1].id)? {
            line.pop();
        }
        for _ in 0..=MAX_FORK_RETREATS {
            if self.workbench.prepare(&line[0].id)? {
                return Ok(line);
            }
            let Some(parent) = line[0].parents.first() else { break };
            line.insert(0, commit(parent)?);
        }
        Ok(Vec::new())
    }
}
