//! The card that sums up a change, in the inbox and on the change's own page.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use perftrail_bench::Verdict;
use perftrail_model::{Change, ChangeKind, ChangeState, ChangedSeries, readable};
use perftrail_service::{Focus, Sparkline};
use perftrail_text::{count, excerpt};

use super::change_list::change_link;
use super::curve;
use super::history::{benchmark_link, sparkline_chart};
use super::text::{self, verdict_class};
use super::triage_form::{self, Feedback};
use crate::dashboard::context::PageContext;
use crate::links::Params;
use crate::problem::Problem;

/// A card has tiles for this many of its change's series, the worst first.
pub const SERIES_PER_CARD: usize = 3;
const MAX_HEADLINE_CHARS: usize = 240;
/// A card names at most this many of its change's owners, and of its commits' tags.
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

/// After triage, `triage.js` finds the card again by its id, and gives it the focus.
pub fn card(context: &PageContext, change: &Change, history: &ChangeHistory, feedback: &Feedback) -> Markup {
    let change_link = change_link(context, change.id);
    let distinct = change.distinct_series().len();
    let can_triage = triage_form::can_triage(context, change);
    html! {
        article.card.change id={ "change-" (change.id) } tabindex="-1" {
            div.summary {
                @if can_triage { (triage_form::checkbox(change)) }
                h2 {
                    (kind_badge(change)) " "
                    a href=[&change_link] { (excerpt(&readable::headline(change), MAX_HEADLINE_CHARS)) }
                    @if change.state() != ChangeState::Open { " " span.badge.quiet { (change.state()) } }
                }
                (cause(context, change))
                (commits(change, history.repository_url.as_deref()))
                (facts(context, change))
                (triage_form::record(change))
                @if can_triage { (triage_form::form(context, change, feedback)) }
            }
            div.tiles {
                @if let Some(step) = &change.production { (curve::tile(step, &change_link)) }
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

fn kind_badge(change: &Change) -> Markup {
    let class = match change.kind {
        ChangeKind::Regression | ChangeKind::Failure => "bad",
        ChangeKind::Improvement => "good",
        ChangeKind::Missing | ChangeKind::Quiet | ChangeKind::Drift => "doubtful",
    };
    let is_leak = change.production.as_ref().is_some_and(|step| step.rate.is_some());
    html! { span class={ "badge " (class) } { @if is_leak { "leak" } @else { (change.kind) } } }
}

/// The filters under which production's profiles show a change. A benchmark's change has none.
pub fn scope_of(change: &Change) -> Params {
    let Some(step) = &change.production else { return Params::default() };
    Params::of("sample_type", &step.sample_type)
        .maybe("service", step.service.as_ref())
        .maybe("environment", step.environment.as_ref())
        .maybe("transaction", step.transaction.as_ref())
}

/// The function that caused the change, its share of a benchmark's slowdown, and its cost in production.
fn cause(context: &PageContext, change: &Change) -> Markup {
    let Some(cause) = change.cause() else { return html! {} };
    let function = &cause.function;
    let link = context.link("function", scope_of(change).with_function(&function.package, &function.name));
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

/// The commit or the range that holds the cause, and what a bisection made of it.
fn commits(change: &Change, repository_url: Option<&str>) -> Markup {
    let Some(last) = readable::last_suspect(change) else {
        return html! { p.commits { (readable::commit_range(change)) } };
    };
    let tags: Vec<_> = change.candidates.iter().flat_map(|it| &it.tags).take(MAX_LABELS).cloned().collect();
    html! {
        p.commits {
            @if let ([only], true) = (&change.candidates[..], change.has_all_candidates) {
                (text::commits(repository_url, None, &only.commit)) " "
                (text::commit_story(only.subject.as_deref(), only.author.as_deref(), &tags))
            } @else {
                (text::commits(repository_url, change.previous_commit.as_deref(), last)) " "
                (text::commit_story(readable::suspects(change).as_deref(), None, &tags))
            }
            @if let Some(finding) = readable::bisection(change) {
                " " span.badge.quiet { "bisected: " (text::name(&finding)) }
            }
        }
    }
}

/// When and where the change happened.
fn facts(context: &PageContext, change: &Change) -> Markup {
    let place = text::stream_name(&change.stream);
    let transaction = change.production.as_ref().and_then(|step| step.transaction.as_ref());
    html! {
        p.facts {
            span { "#" (change.id) }
            span { (text::date(change.commit_time)) }
            @if !place.is_empty() { span { (place) } }
            @for label in transaction.into_iter().chain(&change.owners).take(MAX_LABELS) {
                span { (text::name(label)) }
            }
            @if let Some(link) = comparison_link(context, change) {
                span { a href=(link) { "Compare the commits" } }
            }
            @if let Some(id) = change.follows {
                span { a href=[change_link(context, id)] { "Earlier decision: #" (id) } }
            }
        }
    }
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
