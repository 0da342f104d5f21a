//! A bisection that starts from a change in the inbox, and leaves its answer there.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use perftrail_api::Client;
use perftrail_bench::{
    Better, Commit, Comparison, Field, INSTRUCTIONS, Metadata, Row, Verdict, filter_for, without_cpu_suffix,
};
use perftrail_ci::{MetadataFlags, SourcedMetadata};
use perftrail_measure::{Outcome, Range};
use perftrail_model::readable::{bisection, last_suspect};
use perftrail_model::{
    Bisection, BisectionOutcome, Candidate, Change, ChangedSeries, Culprit, MAX_CANDIDATES, NewBisection,
    RunContext, Side,
};
use regex::Regex;

use super::answer::{Answer, ExplainedCulprit};
use crate::output;
use crate::saving::send;
use crate::storage::StoreArgs;

/// Only this many of a change's worst series are measured.
const MAX_SERIES: usize = 30;
/// The tag that keeps a bisection's runs out of the change's own history. Its value is the change's id.
const TAG: &str = "bisect";

/// A change that is being bisected.
pub struct InboxChange {
    client: Client,
    change: Change,
    /// It takes the change's benchmarks.
    pub filter: Option<Regex>,
}

impl InboxChange {
    pub fn load(store: &StoreArgs, id: u64) -> Result<Self> {
        let client = store.client()?;
        let change = client.change(id)?;
        if !change.can_be_bisected() {
            bail!(
                "change {id} is no slowdown of benchmarks between two commits; give a range, like v1.4..HEAD"
            );
        }
        let slower =
            change.series.iter().filter(|series| series.verdict == Verdict::Regressed).take(MAX_SERIES);
        let rows: Vec<_> = slower.map(|series| Row::empty(series.key(), Better::Lower)).collect();
        if change.series.len() > MAX_SERIES {
            output::status(format_args!(
                "Measuring the change's {MAX_SERIES} worst series; --filter takes others"
            ));
        }
        let filter = if rows.is_empty() { None } else { Some(Regex::new(&filter_for(&rows))?) };
        Ok(Self { client, change, filter })
    }

    /// Whether its worst series counts instructions, which timing would not reproduce.
    pub fn is_counted(&self) -> bool {
        self.change.series.first().is_some_and(|worst| &*worst.unit == INSTRUCTIONS)
    }

    pub fn range(&self) -> Result<Range> {
        // An earlier bisection has narrowed the change, but may have more to find in the range that it had.
        let [good, bad] = match &self.change.bisection {
            Some(earlier) => [Some(&*earlier.good), Some(&*earlier.bad)],
            None => [self.change.previous_commit.as_deref(), last_suspect(&self.change)],
        };
        Range::of(good.unwrap_or_default(), bad.unwrap_or_default()).with_context(|| {
            let repository = self.change.stream.repository.as_deref().unwrap_or_default();
            format!("change {} needs a clone of {repository} that has its commits", self.change.id)
        })
    }

    /// A search that is unfinished and has no culprit leaves the change as it is.
    pub fn save(&self, answer: &Answer, range: &Range, policy: Option<String>) -> Result<()> {
        let id = self.change.id;
        if answer.is_unfinished && answer.culprits.is_empty() {
            output::status(format_args!("Change {id} stays as it is until the search is finished"));
            return Ok(());
        }
        if answer.outcome == Outcome::NoChange && !self.is_measured_in(&answer.ends) {
            bail!(
                "none of change {id}'s results was measured, so it stays as it is; give the command that made them after `--`"
            );
        }
        let context = RunContext { policy, is_backfill: true, ..RunContext::default() };
        let culprits = answer.culprits.iter().map(|culprit| self.save_run(culprit, range, &context));
        let new = NewBisection {
            bisection: Bisection {
                outcome: match answer.outcome {
                    Outcome::Found => BisectionOutcome::Found,
                    Outcome::Range => BisectionOutcome::Range,
                    Outcome::NoChange => BisectionOutcome::NoChange,
                },
                good: range.old.clone(),
                bad: range.new.clone(),
                culprits: culprits.collect::<Result<_>>()?,
                candidates: answer
                    .candidates
                    .iter()
                    .skip(answer.candidates.len().saturating_sub(MAX_CANDIDATES))
                    .map(candidate)
                    .collect(),
                machine_type: self.metadata([&range.old, &range.new], range, &BTreeMap::new())?.machine_type,
            },
            patches: answer
                .culprits
                .iter()
                .map(|culprit| culprit.patch.clone().unwrap_or_default())
                .collect(),
        };
        let saved = self.client.save_bisection(id, &new).context("the answer was not saved")?;
        output::status(format_args!("Saved in change {id}: {}", bisection(&saved).unwrap_or_default()));
        saved.url.iter().for_each(output::status);
        Ok(())
    }

    fn is_measured_in(&self, ends: &Comparison) -> bool {
        let is_of_change = |row: &Row| {
            let is_same = |it: &ChangedSeries| {
                it.unit == row.unit && without_cpu_suffix(&it.name) == without_cpu_suffix(&row.name)
            };
            self.change.series.iter().any(is_same)
        };
        ends.results.iter().any(|row| row.medians().is_some() && is_of_change(row))
    }

    fn save_run(&self, culprit: &ExplainedCulprit, range: &Range, context: &RunContext) -> Result<Culprit> {
        let metadata =
            self.metadata([&culprit.previous, &culprit.commit.id], range, &culprit.stated_metadata)?;
        let [baseline, experiment] = &culprit.inputs;
        let saved = send(
            &self.client,
            &[(Side::Baseline, baseline), (Side::Experiment, experiment)],
            &metadata,
            &RunContext { patch: culprit.patch.clone(), ..context.clone() },
        )?;
        Ok(Culprit {
            commit: candidate(&culprit.commit),
            previous_commit: culprit.previous.clone(),
            run_id: saved.value.run_id.unwrap_or_default(),
            results: Vec::new(),
            cause: None,
            patch_sha256: None,
        })
    }

    /// The repository and branch are the change's, and the machine is this one.
    fn metadata(
        &self,
        [previous, commit]: [&str; 2],
        range: &Range,
        from_logs: &BTreeMap<Field, String>,
    ) -> Result<Metadata> {
        let stream = &self.change.stream;
        let fields = [
            (Field::Repository, stream.repository.as_deref()),
            (Field::Branch, stream.branch.as_deref()),
            (Field::Commit, Some(commit)),
            (Field::BaselineCommit, Some(previous)),
            (Field::BenchmarksCommit, Some(&*range.new)),
        ];
        let flags = MetadataFlags {
            fields: &fields,
            tags: &[(TAG.to_owned(), self.change.id.to_string())],
            fallbacks: &[],
        };
        let from_logs = from_logs.iter().map(|(field, value)| (*field, value.as_str())).collect();
        let mut sourced = SourcedMetadata::new(&flags, &from_logs, |message| output::warning(message))?;
        sourced.add_environment()?;
        Ok(sourced.metadata)
    }
}

fn candidate(commit: &Commit) -> Candidate {
    let Commit { id, subject, author, tags, .. } = commit.clone();
    Candidate { commit: id, subject, author, tags, url: None }
}
