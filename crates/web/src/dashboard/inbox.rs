//! The inbox, one change, and triage.

use std::collections::{BTreeMap, BTreeSet};

use axum::body::Bytes;
use axum::extract::State;
use axum::response::Redirect;
use maud::{Markup, html};
use perftrail_bench::{Verdict, readable};
use perftrail_service::history::{Change, ChangeFilter, ChangedSeries, Focus, Sparkline};
use perftrail_service::{self as service, Kind, Scope, Triage};
use perftrail_text::{count, excerpt};

use super::benchmarks::{benchmark_link, glance_chart};
use super::functions::function_params;
use super::layout::Page;
use super::parts::{self, tone};
use super::{Params, Visit, explanation, setup};
use crate::App;
use crate::extract::Path;
use crate::problem::Problem;

const CHANGES_A_PAGE: usize = 25;
const SERIES_A_CARD: usize = 3;
const SERIES_A_PAGE: usize = 100;

pub fn list(visit: &Visit) -> Result<Page, Problem> {
    let all = visit
        .service
        .changes(
            &visit.project,
            &ChangeFilter {
                all: true,
                sort: visit.params.named("sort")?.unwrap_or_default(),
                ..ChangeFilter::default()
            },
        )?
        .changes;
    let streams = visit.service.streams(&visit.project)?;
    if streams.is_empty() && all.is_empty() {
        return Ok(Page::new("Inbox", setup::no_runs(visit)));
    }
    type Facet = (&'static str, &'static str, fn(&Change) -> Vec<&str>);
    let facets: [Facet; 5] = [
        ("repository", "Repository", |change| Vec::from_iter(change.repository.as_deref())),
        ("branch", "Branch", |change| Vec::from_iter(change.branch.as_deref())),
        ("machine", "Machine", |change| Vec::from_iter(change.machine_type.as_deref())),
        ("pkg", "Package", |change| change.packages.iter().map(|pkg| &**pkg).collect()),
        ("owner", "Owner", |change| change.owners.iter().map(String::as_str).collect()),
    ];
    let is_wanted = |change: &&Change| {
        facets.iter().all(|(key, _, values)| {
            visit.params.get(key).is_none_or(|wanted| values(change).contains(&wanted))
        })
    };
    let matching: Vec<_> = all.iter().filter(is_wanted).collect();
    let in_state = |state: &str| {
        Vec::from_iter(
            matching.iter().copied().filter(|change| state == "all" || change.state.as_str() == state),
        )
    };
    let state = visit.params.get("state").unwrap_or("open");
    let listed = in_state(state);
    let (shown, pager) = parts::paged(visit, &listed, CHANGES_A_PAGE)?;
    let fields = html! { @for (key, label, values) in facets { (parts::select(visit, key, label, "All", BTreeSet::from_iter(all.iter().flat_map(values)))) }
    @if all.iter().any(|change| change.impact.is_some()) { (parts::choice(visit, "sort", "Order", [("", "Importance"), ("impact", "Estimated cost in production")])) } };
    let cards = cards(visit, shown)?;
    let body = html! {
        div.title { h1 { "Inbox" } }
        div.toolbar {
            nav.tabs aria-label="State" {
                @for (value, title) in [("", "Open"), ("accepted", "Accepted"), ("dismissed", "Dismissed"), ("recovered", "Recovered"), ("all", "All")] {
                    (parts::tab(visit, "state", value, html! { (title) " " span.count { (in_state(&title.to_lowercase()).len()) } }))
                }
            }
            @if !fields.0.is_empty() { (parts::filters(visit, &["state"], fields)) }
        }
        @for card in cards { (card) }
        (pager)
        @if matching.len() < all.len() && listed.is_empty() {
            (parts::nothing_matches(visit, "change", &["state"]))
        } @else if listed.is_empty() {
            section.empty {
                h2 { @if state == "open" { "Nothing needs your attention" } @else { "No change is in this state" } }
                p { "A step shows here once a series has six points and has held its new level for three. " a href=[visit.link("benchmarks", Params::default())] { "See the benchmarks" } "." }
            }
        }
    };
    Ok(Page::new("Inbox", body))
}

pub fn one(visit: &Visit) -> Result<Page, Problem> {
    let change = visit.service.change(&visit.project, visit.params.required("id")?)?;
    let (shown, pager) = parts::paged(visit, &change.series, SERIES_A_PAGE)?;
    let glances = Backdrop::of(visit, &[&change], |_| shown)?.pop().unwrap_or_default().glances;
    let body = html! {
        div.title { h1 { "Change " (change.id) } }
        @for card in cards(visit, &[&change])? { (card) }
        @if change.kind == Kind::Regression { (explanation::of_change(visit, &change)?) }
        @if change.series.len() > SERIES_A_CARD {
            h2 { "All " (change.series.len()) " series" }
            div.scroll { table {
                thead { tr { th { "Benchmark" } th { "Unit" } th.figure { "Change" } th { "History" } th.wide { "Verdict" } } }
                tbody {
                    @for (series, glance) in shown.iter().zip(&glances) {
                        tr {
                            td.name { a href=[benchmark_link(visit, change.stream_id, &series.pkg, &series.name)] { (parts::name(&series.name)) } " " span.faint { (parts::name(&series.pkg)) } }
                            td { (parts::name(&series.unit)) }
                            td class={ "figure " (tone(series.verdict)) } { (size(series)) }
                            td { (glance_chart(glance, &series.unit, tone(series.verdict))) }
                            td.wide { (series.verdict) @if series.recovered { ", recovered since" } }
                        }
                    }
                }
            } }
            (pager)
        }
    };
    let has_viewer = body.0.contains("<section id=\"viewer\"");
    Ok(Page {
        script: has_viewer.then_some("profile.js"),
        ..Page::new(format!("Change {}", change.id), body)
    })
}

/// A script shows the card of the page that this leads to in place of the old one.
pub async fn triage(
    State(app): State<App>,
    Path(project): Path<String>,
    body: Bytes,
) -> Result<Redirect, Problem> {
    let fields = Params::parse(&body)?;
    let id = fields.required("id")?;
    let state = fields.named("state")?.ok_or_else(|| Problem::bad_request("the form lacks `state`"))?;
    let triage = Triage {
        state,
        note: fields.text("note"),
        link: fields.get("link").map(|link| link.trim().to_owned()),
    };
    app.call(move |service| service.triage(&service.project(&project)?, id, triage)).await?;
    Ok(Redirect::to(&Params::of("id", id).on("change")))
}

/// What a change's history adds to it.
#[derive(Default)]
struct Backdrop {
    repository_url: Option<String>,
    glances: Vec<Sparkline>,
}

impl Backdrop {
    /// Reads each stream once, however many of the changes are in it.
    fn of<'a>(
        visit: &Visit,
        changes: &[&'a Change],
        shown: impl Fn(&'a Change) -> &'a [ChangedSeries],
    ) -> Result<Vec<Self>, Problem> {
        let mut backdrops = BTreeMap::new();
        for stream in visit.service.streams(&visit.project)? {
            let own = || changes.iter().copied().filter(|change| change.stream_id == stream.id);
            if own().next().is_none() {
                continue;
            }
            let timeline = visit.service.timeline(&stream)?;
            let wanted = own().flat_map(|change| {
                shown(change).iter().map(|series| (series.key(), Focus::Change(change.commit_time)))
            });
            let mut glances = visit.service.glances(&timeline, &Vec::from_iter(wanted))?.into_iter();
            for change in own() {
                let glances = glances.by_ref().take(shown(change).len()).collect();
                backdrops.insert(
                    change.id,
                    Self { repository_url: timeline.repository_url().map(str::to_owned), glances },
                );
            }
        }
        Ok(changes.iter().map(|change| backdrops.remove(&change.id).unwrap_or_default()).collect())
    }
}

fn cards(visit: &Visit, changes: &[&Change]) -> Result<Vec<Markup>, Problem> {
    let backdrops =
        Backdrop::of(visit, changes, |change| &change.series[..change.series.len().min(SERIES_A_CARD)])?;
    Ok(changes.iter().zip(backdrops).map(|(change, backdrop)| card(visit, change, &backdrop)).collect())
}

fn card(visit: &Visit, change: &Change, backdrop: &Backdrop) -> Markup {
    let kind_tone = match change.kind {
        Kind::Regression | Kind::Failure => "bad",
        Kind::Improvement => "good",
        Kind::Missing | Kind::Quiet | Kind::Drift => "doubtful",
    };
    let own_page = visit.link("change", Params::of("id", change.id));
    let comparison = change.previous_commit.as_ref().and_then(|previous| {
        visit.link(
            "compare",
            Params::of("baseline", previous)
                .maybe("experiment", change.commit.as_ref())
                .with("stream", change.stream_id),
        )
    });
    let scope =
        change.production.iter().flat_map(|step| [&step.transaction, &step.service, &step.environment]);
    let place = [&change.repository, &change.branch, &change.machine_type]
        .into_iter()
        .chain(scope)
        .flatten()
        .chain(&change.owners);
    html! {
        article.card.change id={ "change-" (change.id) } tabindex="-1" {
            div.summary {
                h2 {
                    span class={ "badge " (kind_tone) } { (change.kind.as_str()) } " "
                    a href=[&own_page] { (excerpt(&service::readable::headline(change), 240)) }
                    @if change.state != service::State::Open { " " span.badge.quiet { (change.state.as_str()) } }
                }
                @if let Some(cause) = &change.cause {
                    p.cause {
                        a href=[visit.link("function", function_params(Params::default(), &cause.function.package, &cause.function.name))] { code { (parts::name(service::readable::short_name(&cause.function.name))) } }
                        @if change.production.is_none() { " explains " (format!("{:.0}%", 100.0 * cause.share)) "." }
                        @if let Some(impact) = &change.impact {
                            span.faint { (if change.production.is_none() { " It is " } else { " is " }) (service::readable::impact(impact)) "." }
                        }
                    }
                }
                p.facts {
                    span { "#" (change.id) }
                    @match &change.commit {
                        Some(commit) => span { (parts::commits(backdrop.repository_url.as_deref(), change.previous_commit.as_deref(), commit)) },
                        None => span { (service::readable::commit_range(change)) },
                    }
                    span { (parts::day(change.commit_time)) }
                    @for text in place.take(8) { span { (parts::name(text)) } }
                    @if let Some(link) = comparison { span { a href=(link) { "Compare the commits" } } }
                }
                @if change.note.is_some() || change.link.is_some() {
                    p.note { (change.note.as_deref().unwrap_or_default()) " " @if let Some(link) = &change.link { a href=(link) { (parts::name(link)) } } }
                }
                @if visit.may(Scope::Write) && change.state != service::State::Recovered { (triage_form(change)) }
            }
            div.tiles {
                @for (series, glance) in change.series.iter().zip(&backdrop.glances) {
                    a.tile href=[benchmark_link(visit, change.stream_id, &series.pkg, &series.name)] title=(parts::name(&series.pkg)) {
                        span.name { (parts::name(&series.name)) }
                        (glance_chart(glance, &series.unit, tone(series.verdict)))
                        span.faint { (parts::name(&series.unit)) }
                        span class={ "figure " (tone(series.verdict)) } { (size(series)) }
                    }
                }
                @if change.series.len() > SERIES_A_CARD { a.more href=[&own_page] { (count(change.series.len() - SERIES_A_CARD, "other")) } }
            }
        }
    }
}

fn triage_form(change: &Change) -> Markup {
    html! {
        form.triage method="post" action="triage" {
            input type="hidden" name="id" value=(change.id);
            // Enter presses a form's first button, and typing a note must decide nothing.
            button hidden name="state" value=(change.state.as_str()) {}
            @if change.state == service::State::Open {
                button name="state" value="accepted" title="It is real, and the new normal" { "Accept" }
                button name="state" value="dismissed" title="It is a false alarm" { "Dismiss" }
            } @else {
                button name="state" value="open" { "Reopen" }
            }
            input.grow name="note" aria-label="Note" placeholder="Note" maxlength="1000" autocomplete="off";
            input type="url" name="link" aria-label="Link to a ticket" placeholder="Link" pattern="https?://.*" autocomplete="off";
            p.bad role="alert" {}
        }
    }
}

fn size(series: &ChangedSeries) -> String {
    match (series.ratio, series.verdict) {
        (Some(ratio), _) => readable::ratio(ratio),
        (None, Verdict::Regressed | Verdict::Improved) => "from 0".to_owned(),
        (None, verdict) => verdict.to_string(),
    }
}
