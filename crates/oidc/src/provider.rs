//! The flow with an authorization code and PKCE.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse, UserInfoClaims,
};
use perftrail_text::{excerpt, with_causes};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::account::Account;

const TIMEOUT: Duration = Duration::from_secs(15);
/// Anyone can start signing in, so what was discovered is kept for this long. Providers announce a new key
/// well before they use it.
const DISCOVERY_LIFETIME: Duration = Duration::from_secs(60);

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

/// How this server is registered with the provider. It has no `Debug`, which would show the secret.
pub struct ProviderSettings {
    pub issuer: String,
    pub client_id: String,
    /// None for a public client.
    pub client_secret: Option<String>,
    pub redirect_url: String,
    /// Those beyond `openid`.
    pub scopes: Vec<String>,
    pub groups_claim: String,
}

/// An OpenID provider. Its methods block.
pub struct Provider {
    settings: ProviderSettings,
    http: reqwest::blocking::Client,
    discovered: Mutex<Option<(Instant, Client)>>,
}

/// What a browser keeps while it is at the provider, and must bring back.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: String,
    nonce: String,
    verifier: String,
}

/// Why the provider could not say who someone is.
#[derive(Debug, thiserror::Error)]
#[error("{what}: {cause}")]
pub struct SignInError {
    what: &'static str,
    cause: String,
}

/// All claims that the library has no field for, such as the groups.
#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    claims: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

impl Provider {
    /// It does not ask the provider yet.
    pub fn new(settings: ProviderSettings) -> Result<Self, SignInError> {
        let builder = reqwest::blocking::Client::builder().timeout(TIMEOUT);
        let http = perftrail_http::build_client(builder, &settings.issuer)
            .map_err(failed("TLS cannot be set up"))?;
        Ok(Self { settings, http, discovered: Mutex::default() })
    }

    /// Fails unless the provider answers, and is the issuer that it is said to be.
    pub fn check(&self) -> Result<(), SignInError> {
        self.client().map(drop)
    }

    /// Returns the address to send the browser to.
    pub fn start(&self) -> Result<(String, Attempt), SignInError> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state, nonce) = self
            .client()?
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(self.settings.scopes.iter().cloned().map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        let attempt = Attempt {
            state: state.into_secret(),
            nonce: nonce.secret().clone(),
            verifier: verifier.into_secret(),
        };
        Ok((url.into(), attempt))
    }

    /// The caller has checked that the browser came back with the attempt's state.
    pub fn finish(&self, attempt: Attempt, code: String) -> Result<Account, SignInError> {
        const NO_TOKEN: &str = "the provider did not take the code, or this server's client id and secret";
        let client = self.client()?;
        let send = |request| self.send(request);
        let tokens = client
            .exchange_code(AuthorizationCode::new(code))
            .map_err(failed(NO_TOKEN))?
            .set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier))
            .request(&send)
            .map_err(failed(NO_TOKEN))?;
        let id_token = tokens
            .id_token()
            .ok_or(SignInError { what: NO_TOKEN, cause: "it sent no ID token".to_owned() })?;
        let verified = id_token
            .claims(&client.id_token_verifier(), &Nonce::new(attempt.nonce))
            .map_err(failed("the provider's ID token is not valid"))?;

        // Providers differ in which of the two places has the address and the groups.
        let mut claims = Map::new();
        if let Ok(request) = client.user_info(tokens.access_token().clone(), Some(verified.subject().clone()))
        {
            let info: UserInfoClaims<OtherClaims, CoreGenderClaim> =
                request.request(&send).map_err(failed("the provider did not tell of the account"))?;
            claims = serde_json::to_value(info)
                .and_then(serde_json::from_value)
                .map_err(failed("its claims are no object"))?;
        }
        let of_token = payload_of(&id_token.to_string());
        // An address counts as verified only by the source that it comes from.
        if of_token.get("email").is_some_and(|email| claims.get("email") != Some(email)) {
            claims.remove("email_verified");
        }
        claims.extend(of_token);
        Ok(Account::from_claims(&claims, &self.settings.groups_claim))
    }

    fn client(&self) -> Result<Client, SignInError> {
        const UNDISCOVERED: &str = "the provider at --oidc-issuer cannot be used";
        let discovered = || self.discovered.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, client)) =
            discovered().as_ref().filter(|(time, _)| time.elapsed() < DISCOVERY_LIFETIME)
        {
            return Ok(client.clone());
        }
        let ProviderSettings { issuer, client_id, client_secret, redirect_url, .. } = &self.settings;
        let issuer = IssuerUrl::new(issuer.clone()).map_err(failed(UNDISCOVERED))?;
        let metadata = CoreProviderMetadata::discover(&issuer, &|request| self.send(request))
            .map_err(failed(UNDISCOVERED))?;
        let takes_basic = metadata
            .token_endpoint_auth_methods_supported()
            .is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let client = CoreClient::from_provider_metadata(
            metadata,
            ClientId::new(client_id.clone()),
            client_secret.clone().map(ClientSecret::new),
        )
        .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
        .set_redirect_uri(RedirectUrl::new(redirect_url.clone()).map_err(failed("--public-url is no URL"))?);
        *discovered() = Some((Instant::now(), client.clone()));
        Ok(client)
    }

    fn send(&self, request: HttpRequest) -> reqwest::Result<HttpResponse> {
        let answer = self.http.execute(request.try_into()?)?;
        let mut response = HttpResponse::default();
        *response.status_mut() = answer.status();
        response.headers_mut().clone_from(answer.headers());
        *response.body_mut() = answer.bytes()?.into();
        Ok(response)
    }
}

/// All claims of a token that has been verified.
fn payload_of(token: &str) -> Map<String, Value> {
    let json = token.split('.').nth(1).and_then(|payload| URL_SAFE_NO_PAD.decode(payload).ok());
    json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
}

fn failed<E: std::error::Error>(what: &'static str) -> impl FnOnce(E) -> SignInError {
    move |error| SignInError { what, cause: excerpt(&with_causes(&error), 400) }
}
