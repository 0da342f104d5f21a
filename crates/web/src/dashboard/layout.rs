//! What surrounds a page's content.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use perftrail_service::Scope;

use super::assets::STYLE;
use super::{Params, Visit};
use crate::access::Caller;
use crate::problem::Problem;

const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E%3Cpath d='M1 12h6V4h8' fill='none' stroke='%233b6fe0' stroke-width='3'/%3E%3C/svg%3E";

/// Each with its title, and its pages; the first is where it opens.
const SECTIONS: [(&str, &[&str]); 5] = [
    ("Inbox", &["inbox", "change"]),
    ("Benchmarks", &["benchmarks", "benchmark"]),
    ("Runs", &["runs", "compare", "samples", "log"]),
    ("Functions", &["functions", "function", "profile", "releases"]),
    ("Set-up", &["setup"]),
];

pub struct Page {
    pub title: String,
    pub body: Markup,
    pub script: Option<&'static str>,
}

impl Page {
    pub fn new(title: impl ToString, body: Markup) -> Self {
        Self { title: title.to_string(), body, script: None }
    }

    pub fn with_script(self, name: &'static str) -> Self {
        Self { script: Some(name), ..self }
    }
}

pub fn frame(visit: &Visit, page: &Page) -> Result<String, Problem> {
    let mut projects = visit.service.projects()?.projects;
    projects.retain(|project| {
        visit.site.is_none()
            && (visit.settings.public_read || visit.caller.check(Scope::Read, Some(&project.name)).is_ok())
    });
    let assets = if visit.site.is_some() { "assets/" } else { "../../assets/" };
    let head = html! {
        @if visit.site.is_some() { meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; base-uri 'none'"; }
        link rel="stylesheet" href={ (assets) "style.css" };
        @for name in ["page.js"].into_iter().chain(page.script) {
            script type="module" src={ (assets) (name) } {}
        }
    };
    let body = html! {
        a.skip href="#content" { "Skip to the content" }
        header.top {
            a.brand href=[visit.link("inbox", Params::default())] { "perftrail" }
            @if projects.len() > 1 {
                details.menu {
                    summary { (visit.project.name) }
                    ul { @for project in &projects { li { a href={ "../" (project.id) @if visit.offers("inbox") { "/inbox" } @else { "/functions" } } { (project.name) } } } }
                }
            }
            nav aria-label="Sections" {
                @for (title, pages) in SECTIONS {
                    @if let Some(link) = visit.link(pages[0], Params::default()) {
                        a href=(link) aria-current=[pages.contains(&visit.page).then_some("page")] { (title) }
                    }
                }
            }
            @match visit.caller {
                Caller::Token { .. } => form method="post" action="../../sign-out" { button.plain { "Sign out" } },
                Caller::Anonymous => a href="../../sign-in" { "Sign in" },
                Caller::Trusted => {},
            }
        }
        main #content {
            @if let Some(notice) = visit.settings.notice { p.notice { (notice) } }
            (page.body)
        }
    };
    Ok(document(&page.title, head, body))
}

pub fn failure(problem: &Problem) -> Page {
    Page::new(
        &problem.title,
        html! { section.empty { h1 { (problem.title) } p role="alert" { (sentence(&problem.detail)) } } },
    )
}

/// For a visitor who may not be allowed to load anything else.
pub fn refusal(root: &str, problem: &Problem) -> String {
    let links = html! { p.centred { a href={ "./" (root) } { "Inbox" } " · " a href={ (root) "sign-in" } { "Sign in" } } };
    self_contained(&problem.title, html! {}, html! { (failure(problem).body) (links) })
}

pub fn self_contained(title: &str, head: Markup, content: Markup) -> String {
    document(title, html! { (head) style { (PreEscaped(STYLE)) } }, html! { main { (content) } })
}

/// A message as the terminal has it, as a sentence with its commands in code type.
pub fn sentence(message: &str) -> Markup {
    let (first, rest) = message.split_at(message.ceil_char_boundary(1));
    let text = format!("{}{}.", first.to_uppercase(), rest.trim_end_matches('.'));
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

fn document(title: &str, head: Markup, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · perftrail" }
                link rel="icon" href=(ICON);
                (head)
            }
            body { (body) }
        }
    };
    page.into_string()
}
