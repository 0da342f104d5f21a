//! The page `compare`: the results of a saved run or of any two stored commits, and their download as CSV.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use perftrail_bench::readable::Packages;
use perftrail_bench::{Comparison, Metadata, Row, Verdict, write_rows};
use perftrail_model::{Attachment, Timeline};
use perftrail_service::{Focus, Sparkline};
use perftrail_text::count;

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::compared::{COMPARISON_KEYS, ComparedRuns};
use crate::dashboard::parts::forms::{self, Search};
use crate::dashboard::parts::history::{benchmark_link, sparkline_chart};
use crate::dashboard::parts::results::{self, RowExtras};
use crate::dashboard::parts::{navigation, text};
use crate::links::Params;
use crate::problem::Problem;

const ROWS_PER_PAGE: usize = 100;
const MAX_LISTED_PROFILES: usize = 100;

/// The history of the stream that the experiment belongs to.
struct StreamHistory {
    stream_id: u64,
    timeline: Timeline,
    /// There is one for each row on the page, in the same order.
    sparklines: Vec<Sparkline>,
}

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let compared = ComparedRuns::load(context)?;
    let comparison = load_comparison(context, &compared)?;
    let matching = matching_rows(context, &comparison)?;
    let (shown, pager) = navigation::paginate(context, &matching, ROWS_PER_PAGE)?;
    let history = load_history(context, &compared.pairing.metadata, shown)?;
    let attachments = load_attachments(context, &compared)?;

    let geomean_packages = comparison.geomeans.iter().map(|geomean| &*geomean.pkg);
    let packages = Packages::of(geomean_packages.chain(shown.iter().map(|row| &*row.pkg)));
    let body = html! {
        div.title { h1 { (compared.title()) } }
        (facts(context, &compared, history.as_ref().map(|history| &history.timeline)))
        (retraction_notice(&compared))
        (attachment_list(context, &attachments))
        (results::warnings(&comparison))
        (results::geomeans(&comparison, &packages, |pkg| context.link_with("pkg", pkg)))
        (toolbar(context, &compared, &comparison))
        @if matching.is_empty() {
            (navigation::nothing_matches(context, "result", &COMPARISON_KEYS))
        } @else {
            (result_table(context, &compared, shown, &packages, history.as_ref()))
        }
        (pager)
    };
    Ok(Page::new(compared.title(), body))
}

/// Serves `compare.csv`: every row that the page's filters leave, in the page's order.
pub fn download_csv(context: &PageContext) -> Result<Response, Problem> {
    let compared = ComparedRuns::load(context)?;
    let comparison = load_comparison(context, &compared)?;
    let rows = matching_rows(context, &comparison)?;
    let mut csv = Vec::new();
    write_rows(&mut csv, rows).map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"comparison.csv\""),
    ];
    Ok((headers, csv).into_response())
}

fn load_comparison(context: &PageContext, compared: &ComparedRuns) -> Result<Arc<Comparison>, Problem> {
    let comparison = match &compared.run {
        Some(run) => context.service.comparisons.of_run(&context.project, run)?,
        None => context.service.comparisons.compare(&compared.pairing)?,
    };
    Ok(comparison)
}

/// There is no history if no stream has the experiment's branch and machine.
fn load_history(
    context: &PageContext,
    metadata: &Metadata,
    rows: &[&Row],
) -> Result<Option<StreamHistory>, Problem> {
    let Some(stream) = context.service.history.stream_of(&context.project, metadata)? else {
        return Ok(None);
    };
    let timeline = context.service.history.timeline(&stream)?;
    let position = |time| timeline.position_of(metadata.commit.as_deref().unwrap_or_default(), time);
    let focus = metadata.commit_time.map(position).map_or(Focus::Latest, Focus::Commit);
    let requests: Vec<_> = rows.iter().map(|row| (row.key(), focus)).collect();
    let sparklines = context.service.history.sparklines(&timeline, &requests)?;
    Ok(Some(StreamHistory { stream_id: stream.id, timeline, sparklines }))
}

/// The profiles that are attached to the saved run. A comparison of two commits lists none.
fn load_attachments(context: &PageContext, compared: &ComparedRuns) -> Result<Vec<Attachment>, Problem> {
    let Some(run) = &compared.run else { return Ok(Vec::new()) };
    let attachments = context.service.runs.attachments(&context.project, run.id)?;
    Ok(attachments)
}

/// The rows that match the page's filters, in the page's order.
fn matching_rows<'a>(context: &PageContext, comparison: &'a Comparison) -> Result<Vec<&'a Row>, Problem> {
    let search = Search::of(context);
    let verdict = context.params.parsed::<Verdict>("verdict")?;
    let pkg = context.params.get("pkg");
    let unit = context.params.get("unit");
    let mut rows: Vec<_> = comparison
        .results
        .iter()
        .filter(|row| verdict.is_none_or(|verdict| verdict == row.verdict && row.derived_from.is_none()))
        .filter(|row| pkg.is_none_or(|pkg| *pkg == *row.pkg) && unit.is_none_or(|unit| *unit == *row.unit))
        .filter(|row| search.matches(&[&row.pkg, &row.name, &row.unit]))
        .collect();
    results::sort(&mut rows, context.params.get("sort").unwrap_or_default());
    Ok(rows)
}

/// What was compared, and links to the other views of it.
fn facts(context: &PageContext, compared: &ComparedRuns, timeline: Option<&Timeline>) -> Markup {
    let metadata = &compared.pairing.metadata;
    let commit = metadata.commit.as_deref().unwrap_or_default();
    let repository_url = timeline.and_then(Timeline::repository_url);
    let previous_link = timeline.and_then(|timeline| previous_commit_link(context, compared, timeline));
    let links = [
        ("Compare with the commit before", previous_link),
        ("Raw logs", context.link("log", context.params.only(&COMPARISON_KEYS))),
        ("Download CSV", context.link("compare.csv", context.params.without(&["page"]))),
    ];
    html! {
        p.facts {
            span { (text::commits(repository_url, metadata.baseline_commit.as_deref(), commit)) }
            @if let Some(time) = metadata.commit_time { span { (text::date(time)) } }
            span { (text::stream_name(metadata)) }
            @for (title, link) in links {
                @if let Some(link) = link { span { a href=(link) { (title) } } }
            }
        }
    }
}

/// Compares a saved run's commit with the last one that was measured before it, unless the run does so.
fn previous_commit_link(
    context: &PageContext,
    compared: &ComparedRuns,
    timeline: &Timeline,
) -> Option<String> {
    let metadata = &compared.pairing.metadata;
    let previous = timeline
        .points
        .iter()
        .rfind(|point| Some(point.commit_time) < metadata.commit_time && !point.context.is_imported)?;
    if compared.run.is_none() || metadata.baseline_commit.as_ref() == Some(&previous.commit) {
        return None;
    }
    let params = Params::of("baseline", &previous.commit)
        .maybe("experiment", metadata.commit.as_ref())
        .with("stream", timeline.stream_ids[0]);
    context.link("compare", params)
}

fn retraction_notice(compared: &ComparedRuns) -> Markup {
    html! {
        @if let Some(retraction) = compared.run.as_ref().and_then(|run| run.retracted.as_ref()) {
            p.notice {
                "This run was retracted on " (text::date(retraction.time)) ". "
                (retraction.note.as_deref().unwrap_or_default())
            }
        }
    }
}

fn attachment_list(context: &PageContext, attachments: &[Attachment]) -> Markup {
    if attachments.is_empty() {
        return html! {};
    }
    html! {
        details.geomeans {
            summary { (count(attachments.len(), "profile")) }
            ul.chips {
                @for attachment in attachments.iter().take(MAX_LISTED_PROFILES) {
                    @let params = Params::of("run", attachment.run_id).with("file", &attachment.sha256);
                    li {
                        a href=[context.link("profile", params)] { (attachment.name) }
                        " " span.faint { (attachment.side) }
                    }
                }
            }
        }
    }
}

fn toolbar(context: &PageContext, compared: &ComparedRuns, comparison: &Comparison) -> Markup {
    // Without a baseline, the only verdict worth a tab is a failure.
    let has_verdicts = compared.pairing.metadata.baseline_commit.is_some() || comparison.summary.failed > 0;
    let packages: BTreeSet<&str> = comparison.geomeans.iter().map(|geomean| &*geomean.pkg).collect();
    let units: BTreeSet<&str> = comparison.geomeans.iter().map(|geomean| &*geomean.unit).collect();
    let fields = html! {
        (forms::search_field(context, "Search"))
        (forms::filter_select(context, "pkg", "Package", "All", packages))
        (forms::filter_select(context, "unit", "Unit", "All", units))
    };
    let kept = [COMPARISON_KEYS.as_slice(), &["verdict", "sort"]].concat();
    html! {
        div.toolbar {
            @if has_verdicts {
                nav.tabs aria-label="Verdict" {
                    @for (value, label) in results::verdict_tabs(comparison) {
                        (navigation::tab(context, "verdict", value, label))
                    }
                }
            }
            (forms::filters(context, &kept, fields))
        }
    }
}

fn result_table(
    context: &PageContext,
    compared: &ComparedRuns,
    shown: &[&Row],
    packages: &Packages,
    history: Option<&StreamHistory>,
) -> Markup {
    let extras = |index: usize, row: &Row| {
        let samples_link = samples_link(context, compared, row);
        let Some(history) = history else {
            return RowExtras { sparkline: html! {}, history_link: None, samples_link };
        };
        RowExtras {
            sparkline: sparkline_chart(
                &history.sparklines[index],
                &row.unit,
                text::verdict_class(row.verdict),
            ),
            history_link: benchmark_link(context, history.stream_id, &row.pkg, &row.name),
            samples_link,
        }
    };
    let rows = html! {
        @for (index, row) in shown.iter().enumerate() { (results::row(row, packages, extras(index, row))) }
    };
    let table =
        results::table(|class, title, key| navigation::sort_heading(context, class, title, key), rows);
    // The class hides the columns that need a baseline.
    html! { div.recorded[compared.pairing.metadata.baseline_commit.is_none()] { (table) } }
}

/// An imported run has only summaries, and so no page of samples.
fn samples_link(context: &PageContext, compared: &ComparedRuns, row: &Row) -> Option<String> {
    if compared.run.as_ref().is_some_and(|run| run.imported) {
        return None;
    }
    let params = context.params.only(&COMPARISON_KEYS);
    context.link("samples", params.with("name", &row.name).with("pkg", &row.pkg).with("unit", &row.unit))
}
