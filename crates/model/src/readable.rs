//! Changes, runs and causes in the words that the terminal, the pages and the webhook share.

use perftrail_bench::readable;
use perftrail_profile::diff::{Diff, Hunk, HunkLine, Per};
use perftrail_profile::{Meaning, Unit, split_place};
use perftrail_text::{count, excerpt, grouped};

use crate::bisection::{BisectionOutcome, Culprit};
use crate::change::{Change, ChangeKind, Impact};
use crate::functions::FunctionList;
use crate::production::ProductionStep;
use crate::run::Run;
use crate::triage::ChangeState;

const MAX_QUOTED_NAME_CHARS: usize = 200;
const MAX_SUBJECT_CHARS: usize = 72;

/// A value from a profile with its unit, such as `12.5 ms`.
pub fn amount(value: i64, unit: Unit) -> String {
    match unit {
        Unit::Ns => readable::value(value as f64 / 1e9, "sec"),
        Unit::Bytes => readable::value(value as f64, "B"),
        Unit::Objects | Unit::Samples => readable::value(value as f64, ""),
    }
}

/// What a list's figures are of: `in 12 profiles`, or `as the mean of 12 snapshots`.
pub fn extent(list: &FunctionList) -> String {
    match list.meaning {
        Some(Meaning::Snapshot) => format!("as the mean of {}", count(list.profiles as usize, "snapshot")),
        _ => format!("in {}", count(list.profiles as usize, "profile")),
    }
}

/// A change in one line, such as `Checksum-8 sec/op +38.0%, and 19 more`.
pub fn headline(change: &Change) -> String {
    // What stands for a ratio where a series has none.
    let without_ratio = match change.kind {
        ChangeKind::Quiet => return "no run has come for a while".to_owned(),
        ChangeKind::Failure | ChangeKind::Missing => "",
        ChangeKind::Regression | ChangeKind::Drift | ChangeKind::Improvement => " from 0",
    };
    let Some((worst, others)) = change.distinct_series().split_first() else {
        return change.kind.to_string();
    };
    if let Some(step) = &change.production {
        return production_headline(step);
    }
    let mut line = format!("{} {}", worst.name, worst.unit);
    match worst.ratio {
        Some(ratio) => line += &format!(" {}", readable::ratio(ratio)),
        None => line += without_ratio,
    }
    if !others.is_empty() {
        line += &format!(", and {} more", grouped(others.len() as u64));
    }
    if change.machine_may_be_the_cause {
        line += " (nearly all moved: the machine may be the cause)";
    }
    if let Some(earlier) = change.follows {
        line += &format!(" (beyond what was decided in change {earlier})");
    }
    line
}

/// Like `cart.Total +38.0% cpu in staging (shop)`, or `cart.Remember leaks 12 MiB/h of inuse_space in production`.
fn production_headline(step: &ProductionStep) -> String {
    const SECONDS_PER_HOUR: f64 = 3600.0;
    let name = short_name(&step.function.name);
    let finding = match step.rate.zip(step.unit) {
        Some((rate, unit)) => {
            format!("leaks {}/h of", amount((rate * SECONDS_PER_HOUR).round() as i64, unit))
        }
        None => readable::ratio(step.ratio),
    };
    let source = step.source();
    let environment = if source.environment.is_empty() { "production" } else { &source.environment };
    let service = if source.service.is_empty() { String::new() } else { format!(" ({})", source.service) };
    format!("{name} {finding} {} in {environment}{service}", step.sample_type)
}

/// Where a change happened: between two commits, or in production between two releases.
pub fn commit_range(change: &Change) -> String {
    if let Some(step) = &change.production {
        let releases: Vec<_> = step.previous_release.iter().chain(&step.release).cloned().collect();
        return releases.join(" → ");
    }
    let commit = readable::commit(last_suspect(change).unwrap_or_default());
    match &change.previous_commit {
        Some(previous) => format!("{}..{commit}", readable::commit(previous)),
        None => commit.to_string(),
    }
}

/// The latest commit that may have caused a change. For a drift, that is where it ends.
pub fn last_suspect(change: &Change) -> Option<&str> {
    let end_of_drift = change.candidates.last().filter(|_| change.kind == ChangeKind::Drift);
    end_of_drift.map(|candidate| &*candidate.commit).or(change.commit.as_deref())
}

/// The one commit that caused a change, with its author, or else how many may have. None if that is unknown.
pub fn suspects(change: &Change) -> Option<String> {
    let number = grouped(change.candidates.len() as u64);
    match (&change.candidates[..], change.has_all_candidates) {
        ([only], true) => {
            let subject = excerpt(only.subject.as_ref()?, MAX_SUBJECT_CHARS);
            Some(only.author.as_ref().map_or(subject.clone(), |author| format!("{subject} ({author})")))
        }
        ([] | [_], _) => None,
        (_, true) => Some(format!("{number} commits")),
        (_, false) => Some(format!("{number} commits or more")),
    }
}

/// The command that narrows an open change down to one commit, if it spans several and none has been run.
pub fn bisect_command(change: &Change) -> Option<String> {
    let spans_several = change.candidates.len() > 1 || !change.has_all_candidates;
    let is_due = change.state() == ChangeState::Open && change.bisection.is_none();
    (change.can_be_bisected() && spans_several && is_due).then(|| format!("perftrail bisect {}", change.id))
}

/// What a bisection made of a change, such as `did not reproduce on Xeon`.
pub fn bisection(change: &Change) -> Option<String> {
    let bisection = change.bisection.as_ref()?;
    let finding = match (bisection.outcome, &bisection.culprits[..]) {
        (BisectionOutcome::NoChange, _) => "did not reproduce".to_owned(),
        (_, []) => format!("narrowed to {}", count(bisection.candidates.len(), "commit")),
        (_, [_]) => "confirmed".to_owned(),
        (_, culprits) => format!("{} confirmed", count(culprits.len(), "commit")),
    };
    Some(format!("{finding} on {}", bisection.machine_type.as_deref().unwrap_or("another machine")))
}

/// What a culprit slowed, such as `Checksum-8 sec/op +38.0%, and 2 more`.
pub fn slowed_by(culprit: &Culprit) -> String {
    let Some((worst, others)) = culprit.results.split_first() else { return String::new() };
    let size = worst.ratio.map_or("from 0".to_owned(), readable::ratio);
    let more = if others.is_empty() { String::new() } else { format!(", and {} more", others.len()) };
    format!("{} {} {size}{more}", worst.name, worst.unit)
}

/// What a run found, or why it does not count.
pub fn outcome(run: &Run) -> String {
    if run.retracted.is_some() {
        return "retracted".to_owned();
    }
    match &run.summary {
        Some(summary) if run.imported => format!("{} imported", summary.total),
        Some(summary) if run.metadata.baseline_commit.is_none() => {
            format!("{} recorded, {} failed", summary.added, summary.failed)
        }
        Some(summary) => readable::summary(summary),
        None => "logs damaged".to_owned(),
    }
}

/// A Go function's name without the folders of its import path, and a traced one's without its file and line.
pub fn short_name(name: &str) -> &str {
    let name = split_place(name).filter(|place| place.line.is_some()).map_or(name, |place| place.name);
    // Type parameters and receivers can hold slashes too.
    let path = name.split(['[', '(', ' ', ':']).next().unwrap_or(name);
    match path.rfind('/') {
        Some(slash) if path[slash..].contains('.') => &name[slash + 1..],
        _ => name,
    }
}

/// A diff's answer in one sentence, such as "`catalog.Checksum` explains 91% of +38%".
pub fn verdict(diff: &Diff) -> String {
    let overall = if diff.baseline > 0.0 {
        readable::ratio(diff.experiment / diff.baseline)
    } else {
        "the rise from 0".to_owned()
    };
    let Some(cause) = diff.cause() else {
        return format!(
            "No clear cause: no function stands out from sampling error and the others ({overall} in all)"
        );
    };
    let name = name_in_verdict(&cause.function.name);
    // A busy process cannot use more time, so there the other functions make room for the slower one.
    if diff.per == Per::Second && cause.change > 2.0 * (diff.experiment - diff.baseline) {
        let [before, after] = [cause.baseline, cause.experiment].map(|value| diff_amount(diff, value));
        return format!(
            "`{name}` rose from {before} to {after} a second, and the others fell ({overall} in all)"
        );
    }
    format!("`{name}` explains {:.0}% of {overall}", 100.0 * cause.share.unwrap_or(0.0))
}

/// The name of a cause as [`verdict`] quotes it.
pub fn name_in_verdict(name: &str) -> String {
    excerpt(short_name(name), MAX_QUOTED_NAME_CHARS)
}

/// A value of a diff with its unit. A benchmark's values are times, even if its profile counts samples.
pub fn diff_amount(diff: &Diff, value: f64) -> String {
    // Two equal means differ by the rounding of their sums.
    let value = if value.abs() < 1e-6 { 0.0 } else { value };
    match (diff.sample_type.unit, diff.per) {
        _ if diff.is_of_counted_instructions() => readable::value(value, ""),
        (Unit::Ns, _) | (Unit::Samples, Per::Operation) => readable::value(value / 1e9, "sec"),
        (Unit::Bytes, _) => readable::value(value, "B"),
        (Unit::Objects | Unit::Samples, _) => readable::value(value, ""),
    }
}

/// A sentence on how the two sides of a diff were made comparable.
pub fn diff_basis(diff: &Diff) -> String {
    let basis = match diff.per {
        _ if diff.is_of_counted_instructions() => return "Values are instructions per operation.".to_owned(),
        Per::Operation => "Values are per operation",
        Per::Transaction => "Values are per transaction",
        Per::Second => "The work done is unknown, so values are per second profiled",
        Per::Snapshot => "Values are the mean of the snapshots",
        Per::Baseline => "The experiment is scaled so that the unchanged functions cost the same",
        Per::Ratio => "The experiment is scaled to the given ratio",
    };
    let [baseline, experiment] = diff.samples.map(grouped);
    let kind = match diff.sample_type.name.as_str() {
        "samples" => String::new(),
        name => {
            format!(" of {}", excerpt(&name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_"), 40))
        }
    };
    let caveat =
        if diff.is_estimate { " The files have no stacks, so who called whom is an estimate." } else { "" };
    format!("{basis}, from about {baseline} and {experiment} samples{kind}.{caveat}")
}

/// A hunk as a diff would show it, with each line's number and its cost before and after.
pub fn hunk_lines(diff: &Diff, hunk: &Hunk) -> Vec<String> {
    let cost = |value: f64| if value == 0.0 { String::new() } else { diff_amount(diff, value) };
    let row = |sign: char, number: &str, before: &str, after: &str, text: &str| {
        format!("{sign}{number:>5} {before:>9} {after:>9}  {text}").trim_end().to_owned()
    };
    let mut lines = vec![row('@', "Line", "Before", "After", &excerpt(&hunk.file, MAX_QUOTED_NAME_CHARS))];
    let mut last = None;
    for HunkLine { line, old_line, text, baseline, experiment } in &hunk.lines {
        if line.zip(last).is_some_and(|(line, last): (u32, u32)| line > last + 1) {
            lines.push(row(' ', "…", "", "", ""));
        }
        last = line.or(last);
        let (sign, number) = match (old_line, line) {
            (None, line) => ('+', line),
            (old_line, None) => ('-', old_line),
            (_, line) => (' ', line),
        };
        lines.push(row(sign, &number.unwrap_or(0).to_string(), &cost(*baseline), &cost(*experiment), text));
    }
    lines
}

pub fn impact(impact: &Impact) -> String {
    format!(
        "{:.1}% of production, so an estimated {:+.1}% there",
        100.0 * impact.share,
        100.0 * impact.estimate
    )
}
