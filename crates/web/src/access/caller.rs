//! Who a request is from, and what that allows.

use std::sync::Arc;

use axum::http::StatusCode;
use perftrail_model::{DEFAULT_PROJECT_ID, Scope, TokenState};

use crate::problem::Problem;
use crate::sessions::Person;

/// Who a request is from. The guard puts it among the request's extensions.
#[derive(Clone)]
pub enum Caller {
    /// The command line in this process, with the name of its user if that is known.
    Local(Option<String>),
    /// Anyone who reaches a server before its first token.
    Trusted,
    Token {
        state: Box<TokenState>,
        secret: String,
    },
    /// They have signed in through OpenID Connect.
    Person(Arc<Person>),
    /// It reads under `--public-read`, or may have its key inside its envelope.
    Anonymous,
}

impl Caller {
    /// Without `project`, the scope in any project will do.
    pub fn check(&self, needed: Scope, project: Option<&str>) -> Result<(), Problem> {
        match self {
            Self::Local(_) | Self::Trusted => Ok(()),
            Self::Token { state, .. } => check_token(state, needed, project),
            Self::Person(person) => check_person(person, needed, project),
            Self::Anonymous => {
                let detail = format!(
                    "this needs a token; give --token, or create one with `perftrail token create --scope {needed}`"
                );
                Err(Problem::new(StatusCode::UNAUTHORIZED, detail))
            }
        }
    }

    /// How a decision is signed. A server without tokens cannot tell its callers apart.
    pub fn name(&self) -> Option<String> {
        match self {
            Self::Local(user) => user.as_ref().map(|user| format!("{user} (local)")),
            Self::Token { state, .. } => Some(match &state.token.name {
                Some(name) => format!("token {} ({name})", state.token.id),
                None => format!("token {}", state.token.id),
            }),
            Self::Person(person) => Some(person.name.clone()),
            Self::Trusted | Self::Anonymous => None,
        }
    }

    /// For routes that name no project.
    pub fn project_id(&self) -> u64 {
        match self {
            Self::Token { state, .. } => state.token.project_id,
            Self::Person(person) => person
                .grants
                .iter()
                .find_map(|grant| grant.project.as_ref())
                .map_or(DEFAULT_PROJECT_ID, |it| it.id),
            Self::Local(_) | Self::Trusted | Self::Anonymous => DEFAULT_PROJECT_ID,
        }
    }
}

/// Whether a scope in the project with this id and name reaches the project that a route names.
fn reaches((id, name): (u64, &str), needed: Scope, project: Option<&str>) -> bool {
    let is_own_project = project.is_none_or(|project| project == name || project.parse() == Ok(id));
    is_own_project || needed == Scope::Admin && id == DEFAULT_PROJECT_ID
}

fn check_token(state: &TokenState, needed: Scope, project: Option<&str>) -> Result<(), Problem> {
    let TokenState { token, project: name, .. } = state;
    if !token.scope.allows(needed) {
        let detail = format!("this needs the scope `{needed}`, but the token has `{}`", token.scope);
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    if !reaches((token.project_id, name), needed, project) {
        let id = token.project_id;
        let detail =
            format!("the token is for project {id} (`{name}`) only; check --project or the end of the DSN");
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    Ok(())
}

fn check_person(person: &Person, needed: Scope, project: Option<&str>) -> Result<(), Problem> {
    // Profiles are sent with a key, and the routes for that name no project to check.
    let mut with_scope =
        person.grants.iter().filter(|grant| needed != Scope::Ingest && grant.scope.allows(needed));
    if with_scope
        .any(|grant| grant.project.as_ref().is_none_or(|own| reaches((own.id, &own.name), needed, project)))
    {
        return Ok(());
    }
    let detail = format!(
        "this needs the scope `{needed}` in the project, which no group or domain of {} has; ask an admin",
        person.name
    );
    Err(Problem::new(StatusCode::FORBIDDEN, detail))
}
