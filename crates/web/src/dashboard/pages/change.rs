//! The page `change`: one change's card, its cause, its candidates, and all of the series that moved.

use maud::{Markup, html};
use perftrail_bench::readable::commit as short_commit;
use perftrail_model::{Change, ChangeKind, ChangedSeries, ExplainQuery, readable};
use perftrail_service::Sparkline;
use perftrail_text::count;

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::change_card::{ChangeHistory, SERIES_PER_CARD, card, change_size, scope_of};
use crate::dashboard::parts::change_list::{ChangeList, Impacts, change_link};
use crate::dashboard::parts::explanation::Diagnosis;
use crate::dashboard::parts::history::{benchmark_link, sparkline_chart};
use crate::dashboard::parts::instructions::Instructions;
use crate::dashboard::parts::triage_form::Feedback;
use crate::dashboard::parts::{curve, explorer, navigation, text};
use crate::links::Params;
use crate::problem::Problem;

const SERIES_PER_PAGE: usize = 100;

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let id = context.params.required("id")?;
    // A static site has no triage to go on with, and must not read all changes for each of them.
    let next = if context.is_static_site() {
        None
    } else {
        ChangeList::load(context, Impacts::OnlyToSort)?.next_open(id)
    };
    let change = context.service.inbox.get(&context.project, id)?;
    let series = change.distinct_series();
    let (shown, pager) = navigation::paginate(context, series, SERIES_PER_PAGE)?;
    let table_history = ChangeHistory::load(context, &[&change], |_| shown)?.pop().unwrap_or_default();
    let card_history = ChangeHistory::load_for_cards(context, &[&change])?.pop().unwrap_or_default();
    let diagnosis = load_diagnosis(context, &change)?;

    let title = format!("Change {}", change.id);
    let scope = scope_of(&change);
    let body = html! {
        div.title { h1 { (title) } (way_on(context, next)) }
        (card(context, &change, &card_history, &Feedback::default()))
        @if let Some(step) = &change.production {
            @let params = scope.clone().with_function(&step.function.package, &step.function.name);
            (curve::chart(step, context.link("function", params)))
        }
        @if change.culprit().is_some() { (culprits(context, &change)) } @else { (candidates(&change)) }
        @if let Some(command) = readable::bisect_command(&change) {
            p { "To find the commit, run this in a clone:" }
            (text::command(&Instructions::of(context).aimed_here(&command)))
        }
        @if let Some(diagnosis) = &diagnosis { (diagnosis.section(context, &scope)) }
        @if series.len() > SERIES_PER_CARD {
            h2 { "All " (series.len()) " series" }
            (series_table(context, &change, shown, &table_history.sparklines))
            (pager)
        }
    };
    Ok(Page::new(title, body).with_script_if(diagnosis.is_some_and(|it| it.is_explained()), explorer::SCRIPT))
}

/// The page explains only regressions, although `perftrail explain` also takes a drift. The parameter
/// `series` picks which of the change's series is explained.
fn load_diagnosis(context: &PageContext, change: &Change) -> Result<Option<Diagnosis>, Problem> {
    if change.kind != ChangeKind::Regression {
        return Ok(None);
    }
    let series = context.params.parsed("series")?;
    let question = ExplainQuery { change: Some(change.id), series, ..ExplainQuery::default() };
    Diagnosis::load(context, &question).map(Some)
}

fn way_on(context: &PageContext, next: Option<u64>) -> Markup {
    html! {
        div.actions {
            a.button href=[context.link("inbox", Params::default())] { "← Inbox" }
            @if let Some(next) = next {
                a.button href=[change_link(context, next)] title="The next open change" { "Next →" }
            }
        }
    }
}

fn culprits(context: &PageContext, change: &Change) -> Markup {
    let culprits = change.bisection.as_ref().map_or(&[][..], |bisection| &bisection.culprits);
    html! {
        h2 { "The bisection found " (count(culprits.len(), "culprit")) }
        div.scroll { table {
            thead { tr { th { "Commit" } th { "Subject and author" } th { "Slows" } th.wide { "Cause" } } }
            tbody {
                @for culprit in culprits {
                    @let commit = &culprit.commit;
                    @let run = context.link("compare", Params::of("run", culprit.run_id));
                    tr {
                        td { a href=[&commit.url] { code { (text::name(short_commit(&commit.commit))) } } }
                        td.name { (text::commit_story(commit.subject.as_deref(), commit.author.as_deref(), &commit.tags)) }
                        td.name { a href=[run] { (text::name(&readable::slowed_by(culprit))) } }
                        td.wide {
                            @if let Some(cause) = &culprit.cause { code { (text::name(readable::short_name(&cause.function.name))) } }
                        }
                    }
                }
            }
        } }
    }
}

/// A single commit is on the card already.
fn candidates(change: &Change) -> Markup {
    if change.candidates.len() < 2 {
        return html! {};
    }
    html! {
        h2 { (count(change.candidates.len(), "candidate")) }
        @if !change.has_all_candidates {
            p.faint { "There may be more: the runs did not report every commit between the measured ones." }
        }
        div.scroll { table {
            thead { tr { th { "Commit" } th { "Subject" } th { "Author" } } }
            tbody {
                @for candidate in &change.candidates {
                    tr {
                        td { a href=[&candidate.url] { code { (text::name(short_commit(&candidate.commit))) } } }
                        td.name { (text::commit_story(candidate.subject.as_deref(), None, &candidate.tags)) }
                        td.name { (candidate.author.as_deref().unwrap_or_default()) }
                    }
                }
            }
        } }
    }
}

fn series_table(
    context: &PageContext,
    change: &Change,
    shown: &[ChangedSeries],
    sparklines: &[Sparkline],
) -> Markup {
    html! {
        div.scroll { table {
            thead { tr {
                th { "Benchmark" }
                th { "Unit" }
                th.figure { "Change" }
                th { "History" }
                th.wide { "Verdict" }
            } }
            tbody {
                @for (series, sparkline) in shown.iter().zip(sparklines) {
                    @let link = benchmark_link(context, change.stream_id, &series.pkg, &series.name);
                    @let class = text::verdict_class(series.verdict);
                    tr {
                        td.name {
                            a href=[link] { (text::name(&series.name)) }
                            " " span.faint { (text::name(&series.pkg)) }
                        }
                        td { (text::name(&series.unit)) }
                        td class={ "figure " (class) } { (change_size(series)) }
                        td { (sparkline_chart(sparkline, &series.unit, class)) }
                        td.wide { (series.verdict) @if series.recovered { ", recovered since" } }
                    }
                }
            }
        } }
    }
}
