//! The page `change`: one change's card, its cause, its candidates, and all of the series that moved.

use maud::{Markup, html};
use perftrail_bench::readable::commit as short_commit;
use perftrail_model::{Change, ChangeKind, ChangedSeries, ExplainQuery, ProfileFilter, readable};
use perftrail_service::Sparkline;
use perftrail_service::UpdateScope;
use perftrail_text::count;

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::change_card::{ChangeHistory, SERIES_PER_CARD, card, change_size};
use crate::dashboard::parts::explanation::Diagnosis;
use crate::dashboard::parts::history::{benchmark_link, sparkline_chart};
use crate::dashboard::parts::{navigation, text, viewer};
use crate::links::Params;
use crate::problem::Problem;

const SERIES_PER_PAGE: usize = 100;

/// The cause of a regression, with the parameters that ask the API for the same.
struct Cause {
    diagnosis: Diagnosis,
    api_params: Params,
}

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let id = context.params.required("id")?;
    context.service.inbox_updater.update(&context.project, UpdateScope::Everything)?;
    let change = context.service.inbox.get(&context.project, id)?;
    let series = change.distinct_series();
    let (shown, pager) = navigation::paginate(context, series, SERIES_PER_PAGE)?;
    let table_history = ChangeHistory::load(context, &[&change], |_| shown)?.pop().unwrap_or_default();
    let card_history = ChangeHistory::load_for_cards(context, &[&change])?.pop().unwrap_or_default();
    let cause = load_cause(context, &change)?;

    let title = format!("Change {}", change.id);
    let body = html! {
        div.title { h1 { (title) } }
        (card(context, &change, &card_history))
        @if let Some(cause) = &cause { (cause.diagnosis.section(context, &cause.api_params)) }
        @if change.culprit().is_some() { (culprits(context, &change)) } @else { (candidates(&change)) }
        @if series.len() > SERIES_PER_CARD {
            h2 { "All " (series.len()) " series" }
            (series_table(context, &change, shown, &table_history.sparklines))
            (pager)
        }
    };
    let page = Page::new(title, body);
    let has_viewer = cause.is_some_and(|cause| cause.diagnosis.has_viewer(context));
    Ok(if has_viewer { page.with_script(viewer::SCRIPT) } else { page })
}

/// The page explains only regressions, although `perftrail explain` also takes a drift. The parameter
/// `series` picks which of the change's series is explained.
fn load_cause(context: &PageContext, change: &Change) -> Result<Option<Cause>, Problem> {
    if change.kind != ChangeKind::Regression {
        return Ok(None);
    }
    let series = context.params.parsed("series")?;
    let question = ExplainQuery { change: Some(change.id), series, ..ExplainQuery::default() };
    let diagnosis = Diagnosis::load(context, &question, &ProfileFilter::default())?;
    Ok(Some(Cause { diagnosis, api_params: Params::of("change", change.id).maybe("series", series) }))
}

fn culprits(context: &PageContext, change: &Change) -> Markup {
    let culprits = change.bisection.as_ref().map_or(&[][..], |bisection| &bisection.culprits);
    html! {
        h2 { (count(culprits.len(), "culprit")) }
        div.scroll { table {
            thead { tr { th { "Commit" } th.wide { "Subject" } th.wide { "Author" } th { "Slows" } th.wide { "Cause" } } }
            tbody {
                @for culprit in culprits {
                    @let commit = &culprit.commit;
                    @let run = context.link("compare", Params::of("run", culprit.run_id));
                    tr {
                        td { a href=[&commit.url] { code { (text::name(short_commit(&commit.commit))) } } }
                        td.wide { (commit.subject.as_deref().unwrap_or_default()) }
                        td.wide { (commit.author.as_deref().unwrap_or_default()) }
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

/// A commit of which only the id is known is on the card already.
fn candidates(change: &Change) -> Markup {
    if readable::suspects(change).is_none() {
        return html! {};
    }
    html! {
        h2 { (count(change.candidates.len(), "candidate")) }
        @if !change.has_all_candidates {
            p.faint { "There may be more: the runs did not report every commit between the measured ones." }
        }
        div.scroll { table {
            thead { tr { th { "Commit" } th.wide { "Subject" } th { "Author" } } }
            tbody {
                @for candidate in &change.candidates {
                    tr {
                        td { a href=[&candidate.url] { code { (text::name(short_commit(&candidate.commit))) } } }
                        td.wide {
                            (candidate.subject.as_deref().unwrap_or_default())
                            @for tag in &candidate.tags { " " span.badge.quiet { (text::name(tag)) } }
                        }
                        td { (candidate.author.as_deref().unwrap_or_default()) }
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
