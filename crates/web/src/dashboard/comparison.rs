//! A saved run, or any two stored commits.

use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use perftrail_bench::readable::{self, Packages};
use perftrail_bench::{Comparison, Row, Verdict, write_rows};
use perftrail_service::history::{Focus, Timeline};
use perftrail_service::{Commits, Pairing, Run};

use super::benchmarks::{benchmark_link, glance_chart};
use super::layout::Page;
use super::results::{self, Surroundings};
use super::{Params, Visit, parts};
use crate::problem::Problem;

const ROWS_A_PAGE: usize = 100;
/// The settings that say which comparison is meant.
pub const SUBJECT: [&str; 4] = ["run", "baseline", "experiment", "stream"];

pub struct Subject {
    pub pairing: Pairing,
    /// Unless two commits were chosen.
    pub run: Option<Run>,
}

impl Subject {
    pub fn of(visit: &Visit) -> Result<Self, Problem> {
        if let Some(id) = visit.params.parsed("run")? {
            let run = visit.service.run(&visit.project, id)?;
            return Ok(Self { pairing: Pairing::of_run(&run), run: Some(run) });
        }
        let [baseline, experiment] =
            ["baseline", "experiment"].map(|key| visit.params.required::<String>(key));
        let commits = Commits {
            baseline: baseline?.trim().to_owned(),
            experiment: experiment?.trim().to_owned(),
            machine_type: None,
            stream_id: visit.params.parsed("stream")?,
        };
        Ok(Self { pairing: visit.service.pair(&visit.project, &commits)?, run: None })
    }

    fn comparison(&self, visit: &Visit) -> Result<Arc<Comparison>, Problem> {
        Ok(match &self.run {
            Some(run) => visit.service.remembered_comparison(&visit.project, run)?,
            None => visit.service.compare_pair(&self.pairing)?,
        })
    }

    pub fn title(&self) -> String {
        let metadata = &self.pairing.metadata;
        let commit = parts::name(readable::commit(metadata.commit.as_deref().unwrap_or_default()));
        let run = self.run.as_ref().map_or(String::new(), |run| format!("Run {}: ", run.id));
        match &metadata.baseline_commit {
            Some(baseline) => format!("{run}{commit} against {}", parts::name(readable::commit(baseline))),
            None => format!("{run}{commit}"),
        }
    }
}

pub fn page(visit: &Visit) -> Result<Page, Problem> {
    let subject = Subject::of(visit)?;
    let (comparison, metadata) = (subject.comparison(visit)?, &subject.pairing.metadata);
    let listed = listed(visit, &comparison)?;
    let (shown, pager) = parts::paged(visit, &listed, ROWS_A_PAGE)?;
    let stream =
        visit.service.streams(&visit.project)?.into_iter().find(|stream| stream.key == metadata.stream_key());
    let timeline = stream.as_ref().map(|stream| visit.service.timeline(stream)).transpose()?;
    let focus = metadata.commit_time.map_or(Focus::Latest, Focus::Commit);
    let wanted: Vec<_> = shown.iter().map(|row| (row.key(), focus)).collect();
    let glances = timeline
        .as_ref()
        .map(|timeline| visit.service.glances(timeline, &wanted))
        .transpose()?
        .unwrap_or_default();
    let packages = Packages::of(
        comparison.geomeans.iter().map(|geomean| &*geomean.pkg).chain(shown.iter().map(|row| &*row.pkg)),
    );
    let (own, has_samples) =
        (visit.params.only(&SUBJECT), subject.run.as_ref().is_none_or(|run| !run.imported));
    let rows = html! {
        @for (index, row) in shown.iter().enumerate() {
            (results::row(row, &packages, Surroundings {
                history: html! { @if let Some(glance) = glances.get(index) { (glance_chart(glance, &row.unit, parts::tone(row.verdict))) } },
                history_link: stream.as_ref().and_then(|stream| benchmark_link(visit, stream.id, &row.pkg, &row.name)),
                samples_link: visit.link("samples", own.clone().with("name", &row.name).with("pkg", &row.pkg).with("unit", &row.unit)).filter(|_| has_samples),
            }))
        }
    };
    let units =
        std::collections::BTreeSet::from_iter(comparison.geomeans.iter().map(|geomean| &*geomean.unit));
    let fields = html! {
        (parts::search(visit, "Search"))
        (parts::select(visit, "pkg", "Package", "All", std::collections::BTreeSet::from_iter(comparison.geomeans.iter().map(|geomean| &*geomean.pkg))))
        (parts::select(visit, "unit", "Unit", "All", units))
    };
    let body = html! {
        div.title { h1 { (subject.title()) } }
        (facts(visit, &subject, timeline.as_ref()))
        @if let Some(retraction) = subject.run.as_ref().and_then(|run| run.retracted.as_ref()) {
            p.notice { "This run was retracted on " (parts::day(retraction.time)) ". " (retraction.note.as_deref().unwrap_or_default()) }
        }
        @if let Some(run) = &subject.run { (attachments(visit, run)?) }
        (results::warnings(&comparison))
        (results::geomeans(&comparison, &packages, |pkg| visit.changing("pkg", pkg)))
        div.toolbar {
            @if metadata.baseline_commit.is_some() || comparison.summary.failed > 0 {
                nav.tabs aria-label="Verdict" { @for (value, label) in results::verdict_tabs(&comparison) { (parts::tab(visit, "verdict", value, label)) } }
            }
            (parts::filters(visit, &[&SUBJECT[..], &["verdict", "sort"]].concat(), fields))
        }
        @if listed.is_empty() {
            (parts::nothing_matches(visit, "result", &SUBJECT))
        } @else {
            div.recorded[metadata.baseline_commit.is_none()] { (results::table(|class, title, key| parts::sorter(visit, class, title, key), rows)) }
        }
        (pager)
    };
    Ok(Page::new(subject.title(), body))
}

/// Every row that the page's filters leave, in its order.
pub fn download(visit: &Visit) -> Result<Response, Problem> {
    let (comparison, mut csv) = (Subject::of(visit)?.comparison(visit)?, Vec::new());
    write_rows(&mut csv, listed(visit, &comparison)?)
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"comparison.csv\""),
    ];
    Ok((headers, csv).into_response())
}

fn listed<'a>(visit: &Visit, comparison: &'a Comparison) -> Result<Vec<&'a Row>, Problem> {
    let (matches, verdict) = (parts::matcher(visit), visit.params.parsed::<Verdict>("verdict")?);
    let [pkg, unit] = ["pkg", "unit"].map(|key| visit.params.get(key));
    let mut rows: Vec<_> = comparison
        .results
        .iter()
        .filter(|row| verdict.is_none_or(|verdict| verdict == row.verdict))
        .filter(|row| pkg.is_none_or(|pkg| *pkg == *row.pkg) && unit.is_none_or(|unit| *unit == *row.unit))
        .filter(|row| matches(&[&row.pkg, &row.name, &row.unit]))
        .collect();
    results::sort(&mut rows, visit.params.get("sort").unwrap_or_default());
    Ok(rows)
}

fn facts(visit: &Visit, subject: &Subject, timeline: Option<&Timeline>) -> Markup {
    let metadata = &subject.pairing.metadata;
    let commit = metadata.commit.as_deref().unwrap_or_default();
    let previous = timeline.and_then(|timeline| {
        let (point, _) = timeline.points.iter().rfind(|(point, _)| {
            Some(point.commit_time) < metadata.commit_time && !point.context.is_imported
        })?;
        let is_news = subject.run.is_some() && metadata.baseline_commit.as_ref() != Some(&point.commit);
        visit
            .link(
                "compare",
                Params::of("baseline", &point.commit)
                    .with("experiment", commit)
                    .with("stream", timeline.sources[0]),
            )
            .filter(|_| is_news)
    });
    let links = [
        ("Compare with the commit before", previous),
        ("Raw logs", visit.link("log", visit.params.only(&SUBJECT))),
        ("Download CSV", visit.link("compare.csv", visit.params.without(&["page"]))),
    ];
    html! {
        p.facts {
            span { (parts::commits(timeline.and_then(Timeline::repository_url), metadata.baseline_commit.as_deref(), commit)) }
            @if let Some(time) = metadata.commit_time { span { (parts::day(time)) } }
            span { (parts::stream_name(metadata)) }
            @for (title, link) in links { @if let Some(link) = link { span { a href=(link) { (title) } } } }
        }
    }
}

fn attachments(visit: &Visit, run: &Run) -> Result<Markup, Problem> {
    let profiles = visit.service.attachments(&visit.project, run.id)?.profiles;
    Ok(html! {
        @if !profiles.is_empty() {
            details.geomeans {
                summary { (perftrail_text::count(profiles.len(), "profile")) }
                ul.chips {
                    @for profile in profiles.iter().take(ROWS_A_PAGE) {
                        li { a href=[visit.link("profile", Params::of("run", run.id).with("file", &profile.sha256))] { (profile.name) } " " span.faint { (profile.side.as_str()) } }
                    }
                }
            }
        }
    })
}
