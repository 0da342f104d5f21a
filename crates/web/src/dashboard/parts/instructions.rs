//! The commands that fill a project with data, for the set-up page and for pages that are still empty.

use maud::{Markup, html};

use super::text::command;
use crate::access::{Caller, PROJECT_PASSWORD_PREFIX};
use crate::dashboard::context::PageContext;
use crate::links::Params;

/// What a page about benchmarks shows until the first run is saved.
pub fn no_runs(context: &PageContext) -> Markup {
    let functions_link = context.link("functions", Params::default());
    html! {
        section.empty.prose {
            h1 { "No benchmark runs yet" }
            (Instructions::of(context).saving_runs())
            p { "Here for profiles? See " a href=[functions_link] { "Functions" } "." }
        }
    }
}

/// What a page about profiles shows until the first one arrives.
pub fn no_profiles(context: &PageContext) -> Markup {
    html! {
        section.empty.prose {
            h1 { "No profiles yet" }
            (Instructions::of(context).sending_profiles())
        }
    }
}

/// The writer of commands that reach this server and project, so that a visitor can paste them as they are.
pub struct Instructions {
    server_url: String,
    project_id: u64,
    /// A static site cannot know where its store is.
    is_static_site: bool,
    /// This is false while the server has no tokens, and trusts everyone on its own machine.
    pub needs_token: bool,
}

impl Instructions {
    pub fn of(context: &PageContext) -> Self {
        Self {
            server_url: context.base_url.clone().unwrap_or_else(|| crate::app::DEFAULT_URL.to_owned()),
            project_id: context.project.id,
            is_static_site: context.is_static_site(),
            needs_token: !matches!(context.caller, Caller::Local(_) | Caller::Trusted),
        }
    }

    /// Makes each line that calls perftrail reach this server and project.
    pub fn aimed_here(&self, commands: &str) -> String {
        let aimed = |line: &str| {
            if !line.starts_with("perftrail ") || self.is_static_site {
                return line.to_owned();
            }
            match line.strip_suffix(" -- COMMAND") {
                Some(own) => format!("{own} {} -- COMMAND", self.flags()),
                None => format!("{line} {}", self.flags()),
            }
        };
        commands.lines().map(aimed).collect::<Vec<_>>().join("\n")
    }

    pub fn creating_tokens(&self) -> Markup {
        let create = "perftrail token create --scope write\nperftrail token create --scope ingest";
        html! {
            p {
                "With an admin's token in " code { "PERFTRAIL_TOKEN" } ", make one for jobs that save runs, "
                "and one for applications that send profiles."
            }
            (command(&self.aimed_here(create)))
        }
    }

    pub fn saving_runs(&self) -> Markup {
        let flags = self.flags();
        let record = format!(
            "go test -run '^$' -bench . -benchmem -count 10 ./... > new.txt\n\
             perftrail record new.txt {flags}"
        );
        let compare =
            format!("perftrail compare old.txt new.txt --baseline-commit v1.0.0 --save \\\n  {flags}");
        html! {
            p { "In your repository, after each commit or each night:" }
            (command(&record))
            p { "A baseline that is measured in the same job cancels the machine's drift:" }
            (command(&compare))
        }
    }

    pub fn sending_profiles(&self) -> Markup {
        let server_url = &self.server_url;
        // A DSN must have a key, even for a server that does not check it.
        let key = if self.needs_token { "INGEST_TOKEN" } else { "local" };
        let dsn = format!("{}/{}", server_url.replacen("://", &format!("://{key}@"), 1), self.project_id);
        // Pyroscope's routes name no project, so the password has to.
        let password = if self.needs_token {
            key.to_owned()
        } else {
            format!("{PROJECT_PASSWORD_PREFIX}{}", self.project_id)
        };
        let from_file = format!("perftrail profile add cpu.pb.gz --release v1.0.0 {}", self.flags());
        let from_service =
            format!("perftrail profile add http://localhost:6060 --service shop {}", self.flags());
        let from_sentry = python_call(
            "sentry_sdk.init",
            &format!(r#"dsn="{dsn}", traces_sample_rate=1.0"#),
            r#"profile_session_sample_rate=1.0, profile_lifecycle="trace""#,
        );
        let from_pyroscope = python_call(
            "pyroscope.configure",
            &format!(r#"application_name="shop", server_address="{server_url}""#),
            &format!(r#"basic_auth_username="perftrail", basic_auth_password="{password}""#),
        );
        html! {
            p { "From a file, in pprof or another common format:" }
            (command(&from_file))
            p { "From a Go service that has " code { "net/http/pprof" } ":" }
            (command(&from_service))
            p { "From one of Sentry's SDKs:" }
            (command(&from_sentry))
            p { "From one of Pyroscope's clients:" }
            (command(&from_pyroscope))
        }
    }

    pub fn scripting(&self) -> Markup {
        html! {
            p {
                "Everything here is also in the command line and in the "
                a href="../../api/v1/openapi.json" { "API" } "."
            }
            (command(&format!("perftrail changes --format json {}", self.flags())))
        }
    }

    /// The flags that point a command at this server and project.
    fn flags(&self) -> String {
        let token = if self.needs_token { " --token \"$PERFTRAIL_TOKEN\"" } else { "" };
        format!("--server {}{}{token}", self.server_url, self.project_flag())
    }

    fn project_flag(&self) -> String {
        if self.project_id == perftrail_model::DEFAULT_PROJECT_ID {
            return String::new();
        }
        format!(" --project {}", self.project_id)
    }
}

/// A call with two lines of arguments, the second aligned below the first.
fn python_call(function: &str, first_line: &str, second_line: &str) -> String {
    let indent = " ".repeat(function.len() + 1);
    format!("{function}({first_line},\n{indent}{second_line})")
}
