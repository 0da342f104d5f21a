//! What to run to fill a project, with its own address.

use maud::{Markup, html};

use super::layout::Page;
use super::parts::command;
use super::{Params, Visit};
use crate::access::Caller;
use crate::problem::Problem;

pub fn page(visit: &Visit) -> Result<Page, Problem> {
    let address = Address::of(visit);
    let body = html! {
        div.title { h1 { "Set-up" } p.faint { "Project " (visit.project.name) ", number " (visit.project.id) } }
        div.prose {
            @if address.needs_token {
                h2 { "Tokens" }
                p { "On the server's data folder, make one for jobs that save runs, and one for applications that send profiles." }
                (command(&format!("perftrail token create --scope write{0}\nperftrail token create --scope ingest{0}", address.project_flag)))
            }
            @if visit.offers("runs") { h2 { "Benchmarks" } (address.saving_runs()) }
            h2 { "Profiles" }
            (address.sending_profiles())
            h2 { "Scripts" }
            p { "Everything here is also in the command line and in the " a href="../../api/v1/openapi.json" { "API" } "." }
            (command(&format!("perftrail changes --format json {}", address.flags())))
        }
    };
    Ok(Page::new("Set-up", body))
}

pub fn no_runs(visit: &Visit) -> Markup {
    html! {
        section.empty.prose {
            h1 { "No benchmark runs yet" }
            (Address::of(visit).saving_runs())
            p { "Here for profiles? See " a href=[visit.link("functions", Params::default())] { "Functions" } "." }
        }
    }
}

pub fn no_profiles(visit: &Visit) -> Markup {
    html! { section.empty.prose { h1 { "No profiles yet" } (Address::of(visit).sending_profiles()) } }
}

pub struct Address {
    server: String,
    project_id: u64,
    project_flag: String,
    needs_token: bool,
}

impl Address {
    pub fn of(visit: &Visit) -> Self {
        Self {
            server: visit.base.clone().unwrap_or_else(|| crate::DEFAULT_URL.to_owned()),
            project_id: visit.project.id,
            project_flag: if visit.project.id == 1 {
                String::new()
            } else {
                format!(" --project {}", visit.project.id)
            },
            needs_token: !matches!(visit.caller, Caller::Trusted),
        }
    }

    pub fn flags(&self) -> String {
        let token = if self.needs_token { " --token \"$PERFTRAIL_TOKEN\"" } else { "" };
        format!("--server {}{}{token}", self.server, self.project_flag)
    }

    fn saving_runs(&self) -> Markup {
        html! {
            p { "In your repository, after each commit or each night:" }
            (command(&format!("go test -run '^$' -bench . -benchmem -count 10 ./... > new.txt\nperftrail record new.txt {}", self.flags())))
            p { "A baseline that is measured in the same job cancels the machine's drift:" }
            (command(&format!("perftrail compare old.txt new.txt --baseline-commit v1.0.0 --save \\\n  {}", self.flags())))
        }
    }

    fn sending_profiles(&self) -> Markup {
        let key = if self.needs_token { "INGEST_TOKEN" } else { "local" };
        let dsn = format!("{}/{}", self.server.replacen("://", &format!("://{key}@"), 1), self.project_id);
        html! {
            p { "From a file, in pprof or another common format:" }
            (command(&format!("perftrail profile add cpu.pb.gz --release v1.0.0 {}", self.flags())))
            p { "From one of Sentry's SDKs:" }
            (command(&format!("sentry_sdk.init(dsn=\"{dsn}\", traces_sample_rate=1.0,\n                profile_session_sample_rate=1.0, profile_lifecycle=\"trace\")")))
            p { "From one of Pyroscope's clients:" }
            (command(&format!("pyroscope.configure(application_name=\"shop\", server_address=\"{}\",\n                    basic_auth_username=\"perftrail\", basic_auth_password=\"{key}\")", self.server)))
        }
    }
}
