//! The page `inbox`: a card for each change that was detected, in tabs by the state of its triage.

use std::ops::Range;

use maud::{Markup, html};
use perftrail_model::Change;

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::change_card::{ChangeHistory, card};
use crate::dashboard::parts::change_list::{self, ChangeList, Impacts};
use crate::dashboard::parts::listing::{self, ListedRow, Listing};
use crate::dashboard::parts::triage_form::{self, Feedback};
use crate::dashboard::parts::{instructions, navigation};
use crate::links::Params;
use crate::problem::Problem;

const CHANGES_PER_PAGE: usize = 25;

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let PageContext { service, project, .. } = context;
    let list = ChangeList::load(context, Impacts::Shown)?;
    let is_behind = match service.inbox_updater.is_production_behind(project) {
        Err(error) if error.is_outage() => true,
        other => other?,
    };
    let notice = html! {
        @if is_behind { p.notice { "Production's latest profiles have yet to be searched. Reload in a moment." } }
    };
    if list.all.is_empty() && service.history.stream(project, None)?.is_none() {
        return Ok(Page::new("Inbox", html! { (notice) (instructions::no_runs(context)) }));
    }
    let listed = list.listed(context);
    let cards = if context.is_static_site() {
        all_cards(context, &listed)?
    } else {
        page_of_cards(context, &list, &listed)?
    };
    let body = html! {
        div.title { h1 { "Inbox" } }
        (notice)
        div.toolbar {
            (list.state_tabs(context))
            @if context.is_static_site() { (listing::search_field()) } @else { (list.filter_form(context)) }
        }
        (cards)
        @if listed.is_empty() {
            @if list.is_filtered() { (navigation::nothing_matches(context, "change", &["state"])) }
            @else { (empty_tab(context, change_list::state(context))) }
        }
    };
    Ok(Page::new("Inbox", body).with_script_if(context.is_static_site(), listing::SCRIPT))
}

fn cards(context: &PageContext, changes: &[&Change]) -> Result<Vec<Markup>, Problem> {
    let histories = ChangeHistory::load_for_cards(context, changes)?;
    let of_change = |(change, history): (&&Change, _)| card(context, change, history, &Feedback::default());
    Ok(changes.iter().zip(&histories).map(of_change).collect())
}

fn all_cards(context: &PageContext, listed: &[&Change]) -> Result<Markup, Problem> {
    let rows = cards(context, listed)?.into_iter().zip(listed);
    let listing =
        Listing::new(rows.map(|(card, change)| ListedRow::new(card, &[&change_list::search_text(change)])));
    Ok(html! { div #rows { (listing.first_rows()) } (listing.footer()) })
}

fn page_of_cards(context: &PageContext, list: &ChangeList, listed: &[&Change]) -> Result<Markup, Problem> {
    let start = first_shown(context, list, listed)?;
    let shown = start..listed.len().min(start + CHANGES_PER_PAGE);
    let cards = cards(context, &listed[shown.clone()])?;
    Ok(html! {
        @if listed[shown.clone()].iter().any(|change| triage_form::can_triage(context, change)) {
            (triage_form::bulk_form(context))
        }
        @for card in cards { (card) }
        @if shown.len() < listed.len() { (pager(context, listed, shown)) }
    })
}

/// A page starts `after` a certain change, and not at a count, since decided changes leave their tab.
fn first_shown(context: &PageContext, list: &ChangeList, listed: &[&Change]) -> Result<usize, Problem> {
    let start = match context.params.parsed("after")?.and_then(|id| list.position(id)) {
        Some(after) => listed.partition_point(|change| list.position(change.id) <= Some(after)),
        None => context
            .params
            .parsed::<usize>("page")?
            .unwrap_or(1)
            .saturating_sub(1)
            .saturating_mul(CHANGES_PER_PAGE),
    };
    Ok(if start < listed.len() { start } else { listed.len().saturating_sub(CHANGES_PER_PAGE) })
}

fn pager(context: &PageContext, listed: &[&Change], Range { start, end }: Range<usize>) -> Markup {
    let link_to = |first: usize| {
        let after = first.checked_sub(1).map(|previous| listed[previous].id);
        context.link("inbox", Params::default().maybe("after", after))
    };
    let previous = if start > 0 { link_to(start.saturating_sub(CHANGES_PER_PAGE)) } else { None };
    let next = if end < listed.len() { link_to(end) } else { None };
    navigation::pager(previous, Some((start..end, listed.len())), next)
}

fn empty_tab(context: &PageContext, state: &str) -> Markup {
    let heading = if state == "open" { "Nothing needs your attention" } else { "No change is in this state" };
    html! {
        section.empty {
            h2 { (heading) }
            p {
                "A step shows here once a series has six points and has held its new level for three. "
                a href=[context.link("benchmarks", Params::default())] { "See the benchmarks" } "."
            }
        }
    }
}
