//! Links to other views of the same page: its further rows, its tabs and its orders.
//!
//! The default tab and the default order have the value `""`, which leaves their parameter out of the link.

use std::ops::Range;

use maud::{Markup, html};
use perftrail_text::grouped;

use crate::dashboard::context::PageContext;
use crate::problem::Problem;

/// The items that the parameter `page` selects, and the links to the pages before and after them.
///
/// Pages count from 1, and a number that is out of range means the nearest page.
pub fn paginate<'a, T>(
    context: &PageContext,
    items: &'a [T],
    page_size: usize,
) -> Result<(&'a [T], Markup), Problem> {
    let last_page = items.len().div_ceil(page_size).max(1);
    let page = context.params.parsed::<usize>("page")?.unwrap_or(1).clamp(1, last_page);
    let start = (page - 1) * page_size;
    let end = items.len().min(page * page_size);
    if last_page == 1 {
        return Ok((items, html! {}));
    }
    let previous = if page > 1 { page_link(context, page - 1) } else { None };
    let next = if page < last_page { page_link(context, page + 1) } else { None };
    Ok((&items[start..end], pager(previous, Some((start..end, items.len())), next)))
}

/// The links to the pages before and after this one. `shown` says which items it has, and of how many.
pub fn pager(previous: Option<String>, shown: Option<(Range<usize>, usize)>, next: Option<String>) -> Markup {
    html! {
        nav.pager aria-label="Pages" {
            @if let Some(link) = previous { a rel="prev" href=(link) { "← Previous" } }
            @if let Some((Range { start, end }, all)) = shown {
                span.faint { (grouped(start as u64 + 1)) "–" (grouped(end as u64)) " of " (grouped(all as u64)) }
            }
            @if let Some(link) = next { a rel="next" href=(link) { "Next →" } }
        }
    }
}

/// The first page goes without a number, so that it has one address, and one file on a static site.
fn page_link(context: &PageContext, page: usize) -> Option<String> {
    let params = &context.params;
    let params = if page > 1 { params.clone().with("page", page) } else { params.without(&["page"]) };
    context.exact_link(context.page, params)
}

/// A column's heading, which links to the page with `key` as its parameter `sort`.
pub fn sort_heading(context: &PageContext, class: &str, title: &str, key: &str) -> Markup {
    let is_current = context.params.get("sort").unwrap_or_default() == key;
    html! {
        th class=(class) aria-sort=[is_current.then_some("other")] {
            a href=[context.link_with("sort", key)] { (title) }
        }
    }
}

/// A tab that sets the parameter `key` to `value`. It is plain text where that page does not exist.
pub fn tab(context: &PageContext, key: &str, value: &str, label: Markup) -> Markup {
    let is_current = context.params.get(key).unwrap_or_default() == value;
    match context.link_with(key, value) {
        Some(link) => html! { a href=(link) aria-current=[is_current.then_some("true")] { (label) } },
        None => html! { span { (label) } },
    }
}

/// Says that the filters leave no `noun`, with a link that clears all parameters but those in `kept`.
pub fn nothing_matches(context: &PageContext, noun: &str, kept: &[&str]) -> Markup {
    html! {
        section.empty {
            h2 { "No " (noun) " matches" }
            p { a href=[context.exact_link(context.page, context.params.only(kept))] { "Clear the filters" } }
        }
    }
}
