//! `perftrail project` and `perftrail token`.

use anyhow::Result;
use axum::http::Method;
use clap::Subcommand;
use perftrail_service::{NewProject, Project, ProjectList, Scope, TokenList, TokenState};
use perftrail_web::{CreatedToken, NewToken, ProjectSettings};
use serde::Serialize;

use crate::Exit;
use crate::args::{Format, OutputArgs, StoreArgs, one_of};
use crate::client::{Client, encoded};
use crate::output::{self, Page};
use perftrail_text::table::{Cell, Table, write_csv};

const PROJECTS: &str = "/api/v1/projects";

#[derive(clap::Args)]
pub struct Args<C: Subcommand> {
    #[command(subcommand)]
    command: C,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(Subcommand)]
pub enum ProjectCommand {
    /// Create a project
    Create {
        name: String,
        /// Its number in DSNs [default: the next]
        #[arg(long, value_name = "N")]
        id: Option<u64>,
        /// Keep its profiles this long [default: the server's]
        #[arg(long, value_name = "DAYS")]
        retention_days: Option<u16>,
    },
    /// Change how long a project's new profiles are kept
    Set {
        /// Its name or id
        name: String,
        /// Keep new profiles this long
        #[arg(long, value_name = "DAYS")]
        retention_days: u16,
    },
    /// List the projects
    List,
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Create a token for --project. The first one turns authentication on for good
    Create {
        /// ingest only sends profiles; write also reads and saves; admin also manages tokens
        #[arg(long, value_parser = one_of::<Scope>(&["ingest", "read", "write", "admin"]))]
        scope: Scope,
        /// What it is for
        #[arg(long)]
        note: Option<String>,
    },
    /// Revoke a token of --project
    Revoke { id: u64 },
    /// List the tokens of --project
    List,
}

pub fn project(Args { command, output, store }: &Args<ProjectCommand>) -> Result<Exit> {
    let project: Project = match command {
        ProjectCommand::List => {
            let list: ProjectList = Client::for_reading(store)?.get(PROJECTS)?;
            return print_projects(output.format, &list, &list.projects);
        }
        ProjectCommand::Create { name, id, retention_days } => Client::for_writing(store)?
            .post(PROJECTS, &NewProject { name: name.clone(), id: *id, retention_days: *retention_days })?,
        ProjectCommand::Set { name, retention_days } => {
            let settings = ProjectSettings { retention_days: Some(*retention_days) };
            Client::for_writing(store)?.send_json(
                Method::PATCH,
                &format!("{PROJECTS}/{}", encoded(name)),
                &settings,
            )?
        }
    };
    print_projects(output.format, &project, std::slice::from_ref(&project))
}

pub fn token(Args { command, output, store }: &Args<TokenCommand>) -> Result<Exit> {
    match command {
        TokenCommand::List => {
            let list: TokenList = Client::for_reading(store)?.get("tokens")?;
            print_tokens(output.format, &list, &list.tokens)
        }
        TokenCommand::Revoke { id } => {
            let state: TokenState = Client::for_reading(store)?.post(&format!("tokens/{id}/revoke"), &())?;
            print_tokens(output.format, &state, std::slice::from_ref(&state))
        }
        TokenCommand::Create { scope, note } => {
            // The secret is shown once, so a format that cannot show it is refused first.
            output::check_plain_format(output.format)?;
            print_new_token(
                output.format,
                &Client::for_writing(store)?
                    .post("tokens", &NewToken { scope: *scope, note: note.clone() })?,
            )
        }
    }
}

fn print_projects(format: Format, document: &impl Serialize, projects: &[Project]) -> Result<Exit> {
    let rows = || {
        projects.iter().map(|project| {
            [
                Cell::figure(project.id),
                Cell::text(&project.name),
                Cell::maybe(project.retention_days, Cell::figure),
            ]
        })
    };
    let page = || Table::new(&["Id", "Name", "Retention (days)"]).with_rows(rows()).into();
    output::print_document(
        format,
        document,
        |out| write_csv(out, &["id", "name", "retention_days"], rows()),
        page,
    )
    .map(|()| Exit::Done)
}

fn print_tokens(format: Format, document: &impl Serialize, tokens: &[TokenState]) -> Result<Exit> {
    let rows = || {
        tokens.iter().map(|TokenState { token, revoked, .. }| {
            let (created, state) = (
                Cell::label(format!("{:.0}", token.created)),
                Cell::label(if *revoked { "revoked" } else { "valid" }),
            );
            [
                Cell::figure(token.id),
                Cell::label(token.scope.as_str()),
                created,
                state,
                Cell::maybe(token.note.as_ref(), Cell::text),
            ]
        })
    };
    let page = || Table::new(&["Id", "Scope", "Created", "State", "Note"]).with_rows(rows()).into();
    output::print_document(
        format,
        document,
        |out| write_csv(out, &["id", "scope", "created", "state", "note"], rows()),
        page,
    )
    .map(|()| Exit::Done)
}

fn print_new_token(format: Format, created: &CreatedToken) -> Result<Exit> {
    let CreatedToken { id, token, project, scope, dsn, server_address } = created;
    let cells = [
        Cell::figure(id),
        Cell::text(token),
        Cell::text(project),
        Cell::label(scope.as_str()),
        Cell::maybe(dsn.as_ref(), Cell::text),
    ];
    output::print_document(
        format,
        created,
        |out| write_csv(out, &["id", "token", "project", "scope", "dsn"], [cells]),
        || {
            let mut settings = vec![("Token", token.clone())];
            // A DSN ends up in applications, so only the weakest token is offered as one.
            if let (Scope::Ingest, Some(dsn)) = (scope, dsn) {
                let pyroscope = format!(
                    r#"server_address="{server_address}", basic_auth_username="perftrail", basic_auth_password="{token}""#
                );
                settings.extend([("Sentry DSN", dsn.clone()), ("Pyroscope", pyroscope)]);
            }
            Page::from(
                Table::new(&["Setting", "Value"]).with_rows(
                    settings.into_iter().map(|(name, value)| [Cell::label(name), Cell::text(value)]),
                ),
            )
        },
    )?;
    output::status(format_args!(
        "Token {id} has the scope `{}` in project {project}. It is shown only this once.",
        scope.as_str()
    ));
    if *id == 1 {
        output::status(
            "Authentication is now on for good: the server needs a token on every route but /healthz. \
             For a token to sign in to the dashboard with, run `perftrail token create --scope read` on the data folder.",
        );
    }
    Ok(Exit::Done)
}
