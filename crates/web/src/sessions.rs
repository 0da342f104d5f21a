//! The sessions of people who have signed in through OpenID Connect.
//!
//! They are kept in memory. So signing out really ends one, no personal data reaches the archive, and a restart
//! with other rules applies those to everyone.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use perftrail_model::{Project, Scope};
use perftrail_oidc::{Account, Provider, Rule};
use perftrail_service::{ServiceError, random_hex};

/// A person's oldest session ends when they have more.
const MAX_SESSIONS_EACH: usize = 20;

/// How people sign in, as a server's flags say.
pub struct SignIn {
    pub provider: Provider,
    pub rules: Vec<Rule>,
    pub session_lifetime: Duration,
}

/// Someone who is signed in.
pub struct Person {
    pub name: String,
    pub grants: Vec<Grant>,
}

/// A scope in one project, or in all.
pub struct Grant {
    pub project: Option<Project>,
    pub scope: Scope,
}

impl Person {
    pub fn of(account: &Account, rules: &[Rule], projects: &[Project]) -> Self {
        let mut grants = Vec::new();
        for rule in rules.iter().filter(|rule| rule.admits(account)) {
            let project =
                projects.iter().find(|project| rule.project.is_some() && rule.covers(project)).cloned();
            if project.is_some() || rule.project.is_none() {
                grants.push(Grant { project, scope: rule.scope });
            }
        }
        Self { name: account.name.clone(), grants }
    }
}

/// By the secret in its cookie: each session's person, and when it ends.
#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, (Arc<Person>, Instant)>>);

impl Sessions {
    /// Returns the secret for the cookie.
    pub fn begin(&self, person: Person, lifetime: Duration) -> Result<String, ServiceError> {
        let secret = random_hex::<32>()?;
        let mut sessions = self.lock();
        sessions.retain(|_, (_, end)| *end > Instant::now());
        let own: Vec<_> = sessions.iter().filter(|(_, (other, _))| other.name == person.name).collect();
        if own.len() >= MAX_SESSIONS_EACH
            && let Some(oldest) =
                own.into_iter().min_by_key(|(_, (_, end))| *end).map(|(secret, _)| secret.clone())
        {
            sessions.remove(&oldest);
        }
        sessions.insert(secret.clone(), (Arc::new(person), Instant::now() + lifetime));
        Ok(secret)
    }

    pub fn find(&self, secret: &str) -> Option<Arc<Person>> {
        self.lock().get(secret).filter(|(_, end)| *end > Instant::now()).map(|(person, _)| person.clone())
    }

    pub fn end(&self, secret: &str) {
        self.lock().remove(secret);
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, (Arc<Person>, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
