//! `perftrail project` and `perftrail token`.

use anyhow::{Result, bail};
use clap::Subcommand;
use jiff::Timestamp;
use perftrail_api::documents::CreatedToken;
use perftrail_api::{AsDocument, Documented};
use perftrail_model::{Convert, NewProject, NewToken, Project, Scope, TokenState};
use perftrail_text::table::{Cell, Table, write_csv};
use perftrail_text::{count, parse_duration, parse_instant};

use crate::args::{Format, OutputArgs, non_empty_owned, one_of};
use crate::exit::Exit;
use crate::output::{self, Page};
use crate::storage::StoreArgs;

/// Ids count up, so the token with this one is what turned authentication on.
const FIRST_TOKEN_ID: u64 = 1;

/// The arguments of `perftrail project` or `perftrail token`, which differ only in their subcommands.
#[derive(clap::Args)]
pub struct Args<C: Subcommand> {
    #[command(subcommand)]
    command: C,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

/// The subcommands of `perftrail project`.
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
    /// Delete a project with its runs, changes and profiles, from the archive too
    Delete {
        /// Its name or id
        name: String,
        /// Do so. Without it, what would go is only counted
        #[arg(long)]
        yes: bool,
    },
    /// List who has deleted profiles or projects, and when
    Deletions,
}

/// The subcommands of `perftrail token`.
#[derive(Subcommand)]
pub enum TokenCommand {
    /// Create a token for --project. The first one turns authentication on for good
    Create {
        /// ingest only sends profiles; write also reads and saves; admin also manages tokens
        #[arg(long, value_parser = one_of::<Scope>(&["ingest", "read", "write", "admin"]))]
        scope: Scope,
        /// Whose it is; what the token decides or deletes is signed with this
        #[arg(long)]
        name: Option<String>,
        /// When it stops working: after a time like 90d, or at a date [default: never]
        #[arg(long, value_name = "TIME", value_parser = expiry)]
        expires: Option<Timestamp>,
        /// What it is for
        #[arg(long)]
        note: Option<String>,
    },
    /// Revoke a token of --project
    Revoke { id: u64 },
    /// List the tokens of --project
    List,
}

pub fn project(args: &Args<ProjectCommand>) -> Result<Exit> {
    let format = args.output.format;
    match &args.command {
        ProjectCommand::List => {
            let projects = args.store.client()?.projects()?;
            print_projects(format, &projects, &projects)?;
        }
        ProjectCommand::Create { name, id, retention_days } => {
            let new_project = NewProject { name: name.clone(), id: *id, retention_days: *retention_days };
            let project = args.store.client_for_saving()?.create_project(&new_project)?;
            print_projects(format, &project, std::slice::from_ref(&project))?;
        }
        ProjectCommand::Delete { name, yes } => delete_project(args, name, *yes)?,
        ProjectCommand::Deletions => output::deletions::print_all(format, args.store.client()?.deletions()?)?,
        ProjectCommand::Set { name, retention_days } => {
            let project = args.store.client_for_saving()?.set_retention(name, *retention_days)?;
            print_projects(format, &project, std::slice::from_ref(&project))?;
        }
    }
    Ok(Exit::Done)
}

pub fn token(args: &Args<TokenCommand>) -> Result<Exit> {
    let format = args.output.format;
    match &args.command {
        TokenCommand::List => {
            let tokens = args.store.client()?.tokens()?;
            print_tokens(format, &tokens, &tokens)?;
        }
        TokenCommand::Revoke { id } => {
            let state = args.store.client()?.revoke_token(*id)?;
            print_tokens(format, &state, std::slice::from_ref(&state))?;
        }
        TokenCommand::Create { scope, name, expires, note } => {
            // The secret is shown once, so a format that cannot show it is refused first.
            output::check_plain_format(format)?;
            let new = NewToken {
                scope: *scope,
                name: non_empty_owned(name),
                note: note.clone(),
                expires: *expires,
            };
            let created = args.store.client_for_saving()?.create_token(&new)?;
            print_new_token(format, &created)?;
        }
    }
    Ok(Exit::Done)
}

fn delete_project(args: &Args<ProjectCommand>, name: &str, is_confirmed: bool) -> Result<()> {
    output::check_plain_format(args.output.format)?;
    let deletion = args.store.client()?.delete_project(name, is_confirmed)?;
    let (runs, profiles) =
        (count(deletion.runs as usize, "run"), count(deletion.profiles as usize, "profile"));
    let what = format!("project {} with its {runs} and {profiles}", deletion.project);
    if !is_confirmed {
        bail!("this would delete {what} for good, and revoke its tokens; give --yes to do so");
    }
    output::deletions::print_one(args.output.format, &deletion)?;
    output::status(format_args!("Deleted {what}"));
    Ok(())
}

/// A time from now, or a date.
fn expiry(text: &str) -> Result<Timestamp, &'static str> {
    let from_now = |duration| Timestamp::now().checked_add(duration).ok()?.round(jiff::Unit::Second).ok();
    let time = parse_duration(text).ok().and_then(from_now).or_else(|| parse_instant(text).ok());
    time.ok_or("write a time from now like 90d, or a date like 2027-06-30")
}

/// `answer` is what JSON shows: the list, or the one project.
fn print_projects(format: Format, answer: &impl Documented, projects: &[Project]) -> Result<()> {
    let rows = projects.iter().map(|project| {
        [
            Cell::figure(project.id),
            Cell::text(&project.name),
            Cell::maybe(project.retention_days, Cell::figure),
        ]
    });
    output::print_table(
        format,
        &AsDocument(answer),
        ["id", "name", "retention_days"],
        ["Id", "Name", "Retention (days)"],
        rows,
    )
}

fn print_tokens(format: Format, answer: &impl Documented, tokens: &[TokenState]) -> Result<()> {
    let rows = tokens.iter().map(|TokenState { token, revoked, .. }| {
        let state = match (revoked, token.has_expired(Timestamp::now())) {
            (true, _) => "revoked",
            (false, true) => "expired",
            (false, false) => "valid",
        };
        [
            Cell::figure(token.id),
            Cell::label(token.scope),
            Cell::label(format!("{:.0}", token.created)),
            Cell::label(state),
            Cell::maybe(token.note.as_ref(), Cell::text),
            Cell::maybe(token.name.as_ref(), Cell::text),
            Cell::maybe(token.expires, |time| Cell::label(format!("{time:.0}"))),
            Cell::maybe(token.created_by.as_ref(), Cell::text),
        ]
    });
    let csv_headings = ["id", "scope", "created", "state", "note", "name", "expires", "created_by"];
    output::print_table(
        format,
        &AsDocument(answer),
        csv_headings,
        ["Id", "Scope", "Created", "State", "Note", "Name", "Expires", "Created by"],
        rows,
    )
}

fn print_new_token(format: Format, created: &CreatedToken) -> Result<()> {
    let CreatedToken { id, token, project, scope, dsn, .. } = created;
    let scope: Scope = scope.convert();
    let cells = [
        Cell::figure(id),
        Cell::text(token),
        Cell::text(project),
        Cell::label(scope),
        Cell::maybe(dsn.as_ref(), Cell::text),
    ];
    output::print_document(
        format,
        created,
        |out| write_csv(out, &["id", "token", "project", "scope", "dsn"], [cells]),
        || settings_page(created),
    )?;
    output::status(format_args!(
        "Token {id} has the scope `{scope}` in project {project}. It is shown only this once."
    ));
    if *id == FIRST_TOKEN_ID {
        output::status(
            "Authentication is now on for good: the server needs a token on every route but /healthz and /readyz. \
             For a token to sign in to the dashboard with, \
             run `perftrail token create --scope read` on the data folder.",
        );
    }
    Ok(())
}

/// A new token, in the forms in which it is pasted into a client's settings.
fn settings_page(CreatedToken { token, scope, dsn, server_address, .. }: &CreatedToken) -> Page {
    let mut rows = vec![[Cell::label("Token"), Cell::text(token)]];
    // A DSN ends up in applications, so only the weakest token is offered as one.
    if let (Scope::Ingest, Some(dsn)) = (scope.convert(), dsn) {
        let credentials = format!(r#"basic_auth_username="perftrail", basic_auth_password="{token}""#);
        let pyroscope = format!(r#"server_address="{server_address}", {credentials}"#);
        rows.push([Cell::label("Sentry DSN"), Cell::text(dsn)]);
        rows.push([Cell::label("Pyroscope"), Cell::text(pyroscope)]);
    }
    Table::new(&["Setting", "Value"]).with_rows(rows).into()
}
