//! The page `setup`: what to run to fill this project with runs and profiles.

use maud::html;

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::instructions::Instructions;
use crate::problem::Problem;

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let instructions = Instructions::of(context);
    let body = html! {
        div.title {
            h1 { "Set-up" }
            p.faint { "Project " (context.project.name) ", number " (context.project.id) }
        }
        div.prose {
            @if instructions.needs_token {
                h2 { "Tokens" }
                (instructions.creating_tokens())
            }
            @if context.offers("runs") {
                h2 { "Benchmarks" }
                (instructions.saving_runs())
            }
            h2 { "Profiles" }
            (instructions.sending_profiles())
            h2 { "Scripts" }
            (instructions.scripting())
        }
    };
    Ok(Page::new("Set-up", body))
}
