//! The page `setup`: what to run to fill this project with runs and profiles.

use maud::{Markup, html};
use perftrail_model::{Target, TargetState};

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::instructions::Instructions;
use crate::dashboard::parts::text;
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
            (targets(&context.settings.targets.of_project(context.project.id)))
            h2 { "Scripts" }
            (instructions.scripting())
        }
    };
    Ok(Page::new("Set-up", body))
}

fn targets(targets: &[Target]) -> Markup {
    html! {
        @if !targets.is_empty() {
            h2 #targets { "Scraped services" }
            div.scroll { table {
                thead { tr { th { "Target" } th.wide { "Service" } th { "State" } th.wide { "Last success (UTC)" } } }
                tbody {
                    @for target in targets {
                        tr {
                            td.name { (text::name(&target.url)) @if let Some(error) = &target.error { small { (error) } } }
                            td.wide { (text::name(&target.service)) " " (target.environment.as_deref().unwrap_or_default()) }
                            td.good[target.state == TargetState::Up].bad[target.error.is_some()] { (target.state) }
                            td.wide { @if let Some(time) = target.last_success { (time.strftime("%Y-%m-%d %H:%M:%S")) } }
                        }
                    }
                }
            } }
        }
    }
}
