//! What surrounds a page's content: the HTML document, the navigation, and the pages that show errors.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use perftrail_model::{Project, Scope};

use super::assets::STYLE;
use super::context::PageContext;
use super::parts::text;
use super::sections::{SECTIONS, Section};
use crate::access::Caller;
use crate::gaps;
use crate::links::Params;
use crate::problem::Problem;

/// The icon is inline, so that a static site and a single-file report have it too.
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E\
                    %3Cpath d='M1 12h6V4h8' fill='none' stroke='%233b6fe0' stroke-width='3'/%3E%3C/svg%3E";

/// A static host does not send our headers, so each file states its own Content-Security-Policy.
const STATIC_SITE_POLICY: &str =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; base-uri 'none'";

/// The content of a page, before [`frame`] makes a document of it.
pub struct Page {
    title: String,
    body: Markup,
    /// The names of the assets that the page needs besides `page.js`.
    scripts: Vec<&'static str>,
    is_error: bool,
}

impl Page {
    pub fn new(title: impl ToString, body: Markup) -> Self {
        Self { title: title.to_string(), body, scripts: Vec::new(), is_error: false }
    }

    pub fn with_script(self, name: &'static str) -> Self {
        self.with_script_if(true, name)
    }

    pub fn with_script_if(mut self, is_needed: bool, name: &'static str) -> Self {
        self.scripts.extend(is_needed.then_some(name));
        self
    }
}

/// The whole document of a page: its assets, the navigation bar and its content.
pub fn frame(context: &PageContext, page: &Page) -> Result<String, Problem> {
    let mut projects = context.service.projects.list()?;
    projects.retain(|project| can_switch_to(context, project));
    let warnings = gaps::warnings(context.service, &context.project)?;

    let assets = if context.is_static_site() { "assets/" } else { "../../assets/" };
    let head = html! {
        @if context.is_static_site() {
            meta http-equiv="Content-Security-Policy" content=(STATIC_SITE_POLICY);
        }
        link rel="stylesheet" href={ (assets) "style.css" };
        @for name in ["page.js"].iter().chain(&page.scripts) {
            script defer src={ (assets) (name) } {}
        }
    };
    let body = html! {
        a.skip href="#content" { "Skip to the content" }
        (navigation_bar(context, page, &projects))
        main #content {
            @if let Some(notice) = context.settings.notice { p.banner { (notice) } }
            @if matches!(context.caller, Caller::Trusted) && !context.is_static_site() {
                p.banner #open-server {
                    "This server is open: whoever reaches it can read and change everything. "
                    code { "perftrail token create --scope admin" } " turns authentication on."
                }
            }
            @for warning in warnings { p.notice role="status" { (text::sentence(&warning)) } }
            @if let Some((key, problem)) = context.bad_fields.first() {
                // A field that the page has says it in its own place.
                @if !page.body.0.contains(&format!("id=\"problem-of-{key}\"")) {
                    p.notice role="alert" { code { (key) } " is ignored. " (text::sentence(&problem.detail)) }
                }
            }
            (page.body)
        }
    };
    Ok(document(&page.title, head, body))
}

/// A static site holds one project, and a server names only those that the visitor may read.
fn can_switch_to(context: &PageContext, project: &Project) -> bool {
    !context.is_static_site()
        && (context.settings.public_read || context.caller.check(Scope::Read, Some(&project.name)).is_ok())
}

fn navigation_bar(context: &PageContext, page: &Page, projects: &[Project]) -> Markup {
    // A filter may be what caused an error, and then there must be a way out.
    let link_to = |name: &str| {
        if page.is_error {
            context.exact_link(name, Params::default())
        } else {
            context.link(name, Params::default())
        }
    };
    html! {
        header.top {
            a.brand href=[link_to("inbox")] {
                svg viewBox="0 0 16 16" aria-hidden="true" { path d="M1 12h6V4h8" {} }
                "perftrail"
            }
            @if projects.len() > 1 { (project_menu(context, projects)) }
            nav aria-label="Sections" {
                @for Section { title, pages, .. } in SECTIONS {
                    @if let Some(link) = link_to(pages[0]) {
                        @let is_current = pages.contains(&context.page);
                        a href=(link) aria-current=[is_current.then_some("page")] { (title) }
                    }
                }
            }
            @let is_named = matches!(context.caller, Caller::Person(_));
            @if !is_named && context.allows(Scope::Write) && Section::of(context.page).is_some_and(|it| it.title == "Inbox") {
                // `triage.js` shows it, remembers it, and signs each decision with it.
                input #signer hidden aria-label="Your name, to sign decisions with" placeholder="Your name"
                    maxlength="60" autocomplete="name";
            }
            @match &context.caller {
                Caller::Person(person) => {
                    form method="post" action="../../sign-out" {
                        span.faint #person { (person.name) } " " button.plain { "Sign out" }
                    }
                },
                Caller::Token { .. } => {
                    form method="post" action="../../sign-out" { button.plain { "Sign out" } }
                },
                Caller::Anonymous => a href="../../sign-in" { "Sign in" },
                Caller::Local(_) | Caller::Trusted => {},
            }
        }
    }
}

fn project_menu(context: &PageContext, projects: &[Project]) -> Markup {
    let first_page = if context.offers("inbox") { "inbox" } else { "functions" };
    html! {
        details.menu {
            summary { (context.project.name) }
            ul {
                @for project in projects {
                    li { a href={ "../" (project.id) "/" (first_page) } { (project.name) } }
                }
            }
        }
    }
}

/// The content that stands in for a page that failed.
pub fn error_page(problem: &Problem) -> Page {
    let body = html! {
        section.empty {
            h1 { (problem.title()) }
            p role="alert" { (text::sentence(&problem.detail)) }
        }
    };
    Page { is_error: true, ..Page::new(problem.title(), body) }
}

/// An error outside any project's frame. `root` is the relative path to the server's root.
pub fn self_contained_error(root: &str, problem: &Problem) -> String {
    let content = html! {
        (error_page(problem).body)
        p.centred { a href={ "./" (root) } { "Inbox" } " · " a href={ (root) "sign-in" } { "Sign in" } }
    };
    self_contained(problem.title(), html! {}, content)
}

/// A document with its stylesheet inline, for a reader who cannot load assets, or is not allowed to.
pub fn self_contained(title: &str, head: Markup, content: Markup) -> String {
    document(title, html! { (head) style { (PreEscaped(STYLE)) } }, html! { main { (content) } })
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
