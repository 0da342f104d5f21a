//! The card that sums up a change, in the inbox and on the change's own page.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use perftrail_bench::Verdict;
use perftrail_model::{Change, ChangeKind, ChangeState, ChangedSeries, Scope, readable};
use perftrail_service::{Focus, Sparkline};
use perftrail_text::{count, excerpt};

use super::history::{benchmark_link, sparkline_chart};
use super::text::{self, verdict_class};
use crate::dashboard::context::PageContext;
use crate::links::Params;
use crate::problem::Problem;

/// A card has tiles for this many of its change's series, the worst first.
pub const SERIES_PER_CARD: usize = 3;
const MAX_HEADLINE_CHARS: usize = 240;
/// A card names at most this many of its change's repository, branch, machine, owners and the like.
const MAX_LABELS: usize = 8;

/// What is shown with a change but comes from its stream's history. A change in production has none of it.
#[derive(Default)]
pub struct ChangeHistory {
    repository_url: Option<String>,
    /// There is one for each series that was asked for, in the same order.
    pub sparklines: Vec<Sparkline>,
}

impl ChangeHistory {
    /// Loads what [`card`] needs for each of `changes`.
    pub fn load_for_cards(context: &PageContext, changes: &[&Change]) -> Result<Vec<Self>, Problem> {
        Self::load(context, changes, |change| {
            let series = change.distinct_series();
            &series[..series.len().min(SERIES_PER_CARD)]
        })
    }

    /// Loads the history of each change's `shown_series`. A stream is read once for all of its changes.
    pub fn load<'a>(
        context: &PageContext,
        changes: &[&'a Change],
        shown_series: impl Fn(&'a Change) -> &'a [ChangedSeries],
    ) -> Result<Vec<Self>, Problem> {
        let stream_ids: BTreeSet<_> = changes.iter().map(|change| change.stream_id).collect();
        let mut by_change_id = BTreeMap::new();
        for id in stream_ids {
            let Some(stream) = context.service.history.stream(&context.project, Some(id))? else { continue };
            let timeline = context.service.history.timeline(&stream)?;
            let in_stream: Vec<&Change> =
                changes.iter().copied().filter(|change| change.stream_id == id).collect();
            let mut requests = Vec::new();
            for change in &in_stream {
                let commit = change.commit.as_deref().unwrap_or_default();
                let focus = Focus::Change(timeline.position_of(commit, change.commit_time));
                requests.extend(shown_series(change).iter().map(|series| (series.key(), focus)));
            }
            let sparklines = context.service.history.sparklines(&timeline, &requests)?;

            let mut remaining = sparklines.into_iter();
            for change in in_stream {
                let history = Self {
                    repository_url: timeline.repository_url().map(str::to_owned),
                    sparklines: remaining.by_ref().take(shown_series(change).len()).collect(),
                };
                by_change_id.insert(change.id, history);
            }
        }
        Ok(changes.iter().map(|change| by_change_id.remove(&change.id).unwrap_or_default()).collect())
    }
}

/// After triage, `page.js` finds the card again by its id, and gives it the focus.
pub fn card(context: &PageContext, change: &Change, history: &ChangeHistory) -> Markup {
    let change_link = context.link("change", Params::of("id", change.id));
    let distinct = change.distinct_series().len();
    let can_triage = context.allows(Scope::Write) && change.state() != ChangeState::Recovered;
    html! {
        article.card.change id={ "change-" (change.id) } tabindex="-1" {
            div.summary {
                h2 {
                    span class={ "badge " (kind_class(change.kind)) } { (change.kind) } " "
                    a href=[&change_link] { (excerpt(&readable::headline(change), MAX_HEADLINE_CHARS)) }
                    @if change.state() != ChangeState::Open { " " span.badge.quiet { (change.state()) } }
                }
                (cause(context, change))
                (facts(context, change, history.repository_url.as_deref()))
                (bisection(change))
                (triage_note(change))
                @if can_triage { (triage_form(change)) }
            }
            div.tiles {
                @for (series, sparkline) in change.series.iter().zip(&history.sparklines) {
                    (series_tile(context, change, series, sparkline))
                }
                @if distinct > SERIES_PER_CARD {
                    a.more href=[&change_link] { (count(distinct - SERIES_PER_CARD, "other")) }
                }
            }
        }
    }
}

/// How far a series moved, or what happened to it if that is no ratio.
pub fn change_size(series: &ChangedSeries) -> String {
    match (series.ratio, series.verdict) {
        (Some(ratio), _) => perftrail_bench::readable::ratio(ratio),
        (None, Verdict::Regressed | Verdict::Improved) => "from 0".to_owned(),
        (None, verdict) => verdict.to_string(),
    }
}

fn kind_class(kind: ChangeKind) -> &'static str {
    match kind {
        ChangeKind::Regression | ChangeKind::Failure => "bad",
        ChangeKind::Improvement => "good",
        ChangeKind::Missing | ChangeKind::Quiet | ChangeKind::Drift => "doubtful",
    }
}

/// The function that caused the change, its share of a benchmark's slowdown, and its cost in production.
fn cause(context: &PageContext, change: &Change) -> Markup {
    let Some(cause) = change.cause() else { return html! {} };
    let function = &cause.function;
    let mut params = Params::default().with_function(&function.package, &function.name);
    if let Some(step) = &change.production {
        params =
            params.maybe("service", step.service.as_ref()).maybe("environment", step.environment.as_ref());
        params = params.with("sample_type", &step.sample_type);
    }
    let link = context.link("function", params);
    let is_from_benchmarks = change.production.is_none();
    html! {
        p.cause {
            a href=[link] { code { (text::name(readable::short_name(&function.name))) } }
            @if is_from_benchmarks { " explains " (format!("{:.0}%", 100.0 * cause.share)) "." }
            @if let Some(impact) = &change.impact {
                span.faint {
                    @if is_from_benchmarks { " It is " } @else { " is " }
                    (readable::impact(impact)) "."
                }
            }
        }
    }
}

/// When and where the change happened.
fn facts(context: &PageContext, change: &Change, repository_url: Option<&str>) -> Markup {
    let previous = change.previous_commit.as_deref();
    html! {
        p.facts {
            span { "#" (change.id) }
            @match readable::last_suspect(change) {
                Some(commit) => span { (text::commits(repository_url, previous, commit)) },
                None => span { (readable::commit_range(change)) },
            }
            @if let Some(suspects) = readable::suspects(change) { span { (suspects) } }
            span { (text::date(change.commit_time)) }
            @for label in labels(change).take(MAX_LABELS) { span { (text::name(label)) } }
            @if let Some(link) = comparison_link(context, change) {
                span { a href=(link) { "Compare the commits" } }
            }
            @if let Some(id) = change.follows {
                span { a href=[context.link("change", Params::of("id", id))] { "Earlier decision: #" (id) } }
            }
        }
    }
}

/// What a bisection found, or else the command that runs one.
fn bisection(change: &Change) -> Markup {
    html! {
        @if let Some(finding) = readable::bisection(change) { p.note { "Bisected: " (text::name(&finding)) "." } }
        @if let Some(command) = readable::bisect_command(change) {
            p.faint { "To find the commit: " code { (command) } }
        }
    }
}

fn labels(change: &Change) -> impl Iterator<Item = &String> {
    let mut labels = vec![&change.stream.repository, &change.stream.branch, &change.stream.machine_type];
    if let Some(step) = &change.production {
        labels.push(&step.transaction);
    }
    labels.into_iter().flatten().chain(&change.owners)
}

fn comparison_link(context: &PageContext, change: &Change) -> Option<String> {
    if let Some(culprit) = change.culprit() {
        return context.link("compare", Params::of("run", culprit.run_id));
    }
    let params = Params::of("baseline", change.previous_commit.as_ref()?)
        .maybe("experiment", readable::last_suspect(change))
        .with("stream", change.stream_id);
    context.link("compare", params)
}

fn triage_note(change: &Change) -> Markup {
    html! {
        @if change.triage.note.is_some() || change.triage.link.is_some() {
            p.note {
                (change.triage.note.as_deref().unwrap_or_default()) " "
                @if let Some(link) = &change.triage.link { a href=(link) { (text::name(link)) } }
            }
        }
    }
}

fn triage_form(change: &Change) -> Markup {
    html! {
        form.triage method="post" action="triage" {
            input type="hidden" name="id" value=(change.id);
            // Enter presses a form's first button, and typing a note must decide nothing.
            button hidden name="state" value=(change.state()) {}
            @if change.state() == ChangeState::Open {
                button name="state" value="accepted" title="It is real, and the new normal" { "Accept" }
                button name="state" value="dismissed" title="It is a false alarm" { "Dismiss" }
            } @else {
                button name="state" value="open" { "Reopen" }
            }
            input.grow name="note" aria-label="Note" placeholder="Note" maxlength="1000" autocomplete="off";
            input type="url" name="link" aria-label="Link to a ticket" placeholder="Link"
                pattern="https?://.*" autocomplete="off";
            // The script says here why a decision was not saved.
            p.bad role="alert" {}
        }
    }
}

fn series_tile(
    context: &PageContext,
    change: &Change,
    series: &ChangedSeries,
    sparkline: &Sparkline,
) -> Markup {
    let link = benchmark_link(context, change.stream_id, &series.pkg, &series.name);
    let class = verdict_class(series.verdict);
    html! {
        a.tile href=[link] title=(text::name(&series.pkg)) {
            span.name { (text::name(&series.name)) }
            (sparkline_chart(sparkline, &series.unit, class))
            span.faint { (text::name(&series.unit)) }
            span class={ "figure " (class) } { (change_size(series)) }
        }
    }
}
