//! Tokens. The first one turns authentication on for good.

use perftrail_store::{Event, Project, Scope, Token, TokenState, content_hash};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::journal::Decision;
use crate::notes::check_note;
use crate::{Service, ServiceError, random_hex};

pub enum Identity {
    /// No token has ever been created.
    Unneeded,
    Missing,
    /// Unknown or revoked.
    Invalid,
    Known(TokenState),
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TokenList {
    pub tokens: Vec<TokenState>,
}

impl Service {
    /// Reads to the end of the event log first, so that a revocation counts from the next request.
    /// In a bucket, a valid token is looked up again only each second.
    pub fn identify(&self, secret: Option<&str>) -> Result<Identity, ServiceError> {
        if self.is_fresh_enough()
            && let known @ Identity::Known(_) = self.look_up(secret)?
        {
            return Ok(known);
        }
        self.catch_up()?;
        self.look_up(secret)
    }

    fn look_up(&self, secret: Option<&str>) -> Result<Identity, ServiceError> {
        let known = secret
            .map(|secret| self.index.token_with_hash(&content_hash(secret.as_bytes())))
            .transpose()?
            .flatten();
        Ok(match (known, secret) {
            (Some(state), _) if !state.revoked => Identity::Known(state),
            _ if self.index.last_token_id()? == 0 => Identity::Unneeded,
            (_, None) => Identity::Missing,
            (_, Some(_)) => Identity::Invalid,
        })
    }

    /// Returns the token and its secret, which is never available again.
    pub fn create_token(
        &self,
        project: &Project,
        scope: Scope,
        note: Option<String>,
    ) -> Result<(Token, String), ServiceError> {
        check_note(note.as_deref())?;
        // The shape of a Sentry key, which SDKs insist on.
        let secret = random_hex::<16>()?;
        let token = self.commit(|| {
            let token = Token {
                id: self.index.last_token_id()? + 1,
                project_id: project.id,
                scope,
                note: note.clone(),
                created: self.now(),
            };
            Ok(Decision::Append(
                Event::TokenCreated { token: token.clone(), sha256: content_hash(secret.as_bytes()) },
                token,
            ))
        })?;
        Ok((token, secret))
    }

    pub fn tokens(&self, project: &Project) -> Result<TokenList, ServiceError> {
        self.catch_up()?;
        Ok(TokenList { tokens: self.index.tokens(project.id)? })
    }

    pub fn revoke_token(&self, project: &Project, id: u64) -> Result<TokenState, ServiceError> {
        self.commit(|| match self.index.tokens(project.id)?.into_iter().find(|state| state.token.id == id) {
            None => Err(ServiceError::NotFound(format!(
                "project {} has no token {id}; check --project, or see `perftrail token list`",
                project.name
            ))),
            Some(state) if state.revoked => Ok(Decision::Done(state)),
            Some(state) => Ok(Decision::Append(
                Event::TokenRevoked { token_id: id },
                TokenState { revoked: true, ..state },
            )),
        })
    }
}
