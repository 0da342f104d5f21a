//! The flags that let people sign in with their company's accounts.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use perftrail_oidc::{Provider, ProviderSettings, Rule};
use perftrail_service::Service;
use perftrail_text::parse_duration;
use perftrail_web::{OIDC_CALLBACK, SignIn};

use crate::args::non_empty_owned;

const LONGEST_SESSION: Duration = Duration::from_secs(366 * 86_400);

/// The flags of `serve` for OpenID Connect.
#[derive(clap::Args)]
#[command(next_help_heading = "Signing in")]
pub struct SignInArgs {
    /// Let people sign in at this OpenID provider. It turns authentication on for good
    #[arg(long, env = "PERFTRAIL_OIDC_ISSUER", value_name = "URL", value_parser = issuer,
          requires_all = ["oidc_client_id", "oidc_allow", "public_url"])]
    oidc_issuer: Option<String>,
    /// This server's id there; its redirect URI is PUBLIC_URL/oidc-callback
    #[arg(long, env = "PERFTRAIL_OIDC_CLIENT_ID", value_name = "ID", requires = "oidc_issuer")]
    oidc_client_id: Option<String>,
    /// This server's secret there
    #[arg(
        long,
        env = "PERFTRAIL_OIDC_CLIENT_SECRET",
        value_name = "SECRET",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    oidc_client_secret: Option<String>,
    /// Who may do what, like group:perf=shop:write or domain:example.com=*:read; repeat it, or separate with ;
    #[arg(
        long,
        env = "PERFTRAIL_OIDC_ALLOW",
        value_name = "RULE",
        value_delimiter = ';',
        requires = "oidc_issuer"
    )]
    oidc_allow: Vec<Rule>,
    /// What to ask the provider for; some give the groups only with a scope `groups`
    #[arg(
        long,
        env = "PERFTRAIL_OIDC_SCOPES",
        value_name = "SCOPES",
        value_delimiter = ',',
        default_value = "email,profile"
    )]
    oidc_scopes: Vec<String>,
    /// The claim that lists someone's groups
    #[arg(long, env = "PERFTRAIL_OIDC_GROUPS_CLAIM", value_name = "CLAIM", default_value = "groups")]
    oidc_groups_claim: String,
    /// After this long, they have to sign in again
    #[arg(long, env = "PERFTRAIL_SESSION_LIFETIME", value_name = "DURATION", default_value = "8h", value_parser = parse_duration)]
    session_lifetime: Duration,
}

impl SignInArgs {
    /// A provider that is down must not keep the server from taking profiles, so that is only a warning.
    pub fn to_sign_in(&self, public_url: Option<&str>, service: &Service) -> Result<Option<SignIn>> {
        let Some(issuer) = &self.oidc_issuer else { return Ok(None) };
        if self.session_lifetime > LONGEST_SESSION {
            bail!("--session-lifetime may be a year at most");
        }
        let provider = Provider::new(ProviderSettings {
            issuer: issuer.clone(),
            client_id: non_empty_owned(&self.oidc_client_id).context("--oidc-client-id is empty")?,
            client_secret: non_empty_owned(&self.oidc_client_secret),
            redirect_url: format!("{}{OIDC_CALLBACK}", public_url.unwrap_or_default()),
            scopes: self
                .oidc_scopes
                .iter()
                .flat_map(|it| it.split_whitespace())
                .filter(|it| *it != "openid")
                .map(str::to_owned)
                .collect(),
            groups_claim: self.oidc_groups_claim.clone(),
        })?;
        if let Err(error) = provider.check() {
            tracing::warn!("no one can sign in with an account for now: {error}");
        }
        let projects = service.projects.list()?;
        for rule in self.oidc_allow.iter().filter(|rule| !projects.iter().any(|project| rule.covers(project)))
        {
            tracing::warn!(
                "--oidc-allow names the project `{}`, which does not exist",
                rule.project.as_deref().unwrap_or_default()
            );
        }
        service.tokens.require()?;
        Ok(Some(SignIn { provider, rules: self.oidc_allow.clone(), session_lifetime: self.session_lifetime }))
    }
}

/// It is kept as it is typed, since it must be exactly what the provider calls itself.
fn issuer(text: &str) -> Result<String, &'static str> {
    let url = url::Url::parse(text.trim()).map_err(|_| "write a URL like https://accounts.example.com")?;
    let is_loopback = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    if url.scheme() == "https" || url.scheme() == "http" && is_loopback {
        return Ok(text.trim().to_owned());
    }
    Err("the provider's keys decide who gets in, so it needs https:// unless it is on this machine")
}
