//! Tokens. The first one turns authentication on for good.

use std::sync::Arc;

use perftrail_model::{Project, Scope, Token, TokenState};
use perftrail_store::{Event, content_hash};

use crate::clock::Clock;
use crate::error::ServiceError;
use crate::journal::{Decision, Journal};
use crate::random::random_hex;
use crate::validate::check_note;

/// A secret is 32 hexadecimal digits, since Sentry's SDKs insist on that shape for a key.
const SECRET_BYTES: usize = 16;

/// Who a request is from, judged by the secret that it came with.
pub enum Identity {
    /// No token has ever been created.
    Unneeded,
    /// A token is needed, and none was given.
    Missing,
    /// The token is unknown or revoked.
    Invalid,
    Known(TokenState),
}

/// Creates, recognises and revokes tokens.
pub struct Tokens {
    pub(crate) journal: Arc<Journal>,
    pub(crate) clock: Clock,
}

impl Tokens {
    /// Reads to the end of the event log first, so that a revocation counts from the next request. In a
    /// bucket, a valid token is looked up again only each second.
    pub fn identify(&self, secret: Option<&str>) -> Result<Identity, ServiceError> {
        if self.journal.is_fresh_enough()
            && let known @ Identity::Known(_) = self.look_up(secret)?
        {
            return Ok(known);
        }
        self.journal.catch_up()?;
        self.look_up(secret)
    }

    fn look_up(&self, secret: Option<&str>) -> Result<Identity, ServiceError> {
        let index = &self.journal.index;
        if let Some(secret) = secret
            && let Some(state) = index.token_with_hash(&content_hash(secret.as_bytes()))?
            && !state.revoked
        {
            return Ok(Identity::Known(state));
        }
        if index.last_token_id()? == 0 {
            return Ok(Identity::Unneeded);
        }
        Ok(if secret.is_some() { Identity::Invalid } else { Identity::Missing })
    }

    /// Returns the token and its secret, which is never available again.
    pub fn create(
        &self,
        project: &Project,
        scope: Scope,
        note: Option<String>,
    ) -> Result<(Token, String), ServiceError> {
        check_note(note.as_deref())?;
        let secret = random_hex::<SECRET_BYTES>()?;
        let token = self.journal.commit(|| {
            let token = Token {
                id: self.journal.index.last_token_id()? + 1,
                project_id: project.id,
                scope,
                note: note.clone(),
                created: self.clock.now(),
            };
            let event = Event::TokenCreated { token: token.clone(), sha256: content_hash(secret.as_bytes()) };
            Ok(Decision::Append(event, token))
        })?;
        Ok((token, secret))
    }

    pub fn list(&self, project: &Project) -> Result<Vec<TokenState>, ServiceError> {
        self.journal.catch_up()?;
        Ok(self.journal.index.tokens(project.id)?)
    }

    pub fn revoke(&self, project: &Project, id: u64) -> Result<TokenState, ServiceError> {
        self.journal.commit(|| {
            let tokens = self.journal.index.tokens(project.id)?;
            let Some(state) = tokens.into_iter().find(|state| state.token.id == id) else {
                return Err(ServiceError::NotFound(format!(
                    "project {} has no token {id}; check --project, or see `perftrail token list`",
                    project.name
                )));
            };
            if state.revoked {
                return Ok(Decision::Done(state));
            }
            Ok(Decision::Append(Event::TokenRevoked { token_id: id }, TokenState { revoked: true, ..state }))
        })
    }
}
