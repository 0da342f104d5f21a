//! Which InfluxDB to talk to: its address, its credentials, and the version of its API.

use perftrail_text::with_causes;
use reqwest::Url;
use reqwest::blocking::RequestBuilder;
use reqwest::header::{AUTHORIZATION, HeaderValue};

/// A database on an InfluxDB server, as the user named it. It has no `Debug`, which would print the token.
#[derive(Clone)]
pub struct Target {
    /// The server's base URL, which may have a path.
    pub host: String,
    pub token: Option<String>,
    pub api: Api,
}

/// The version of the write API, with the names that choose a database in that version.
#[derive(Clone)]
pub enum Api {
    /// InfluxDB 1's API, whose token has the form `USER:PASSWORD`.
    V1 { database: String },
    /// InfluxDB 2's API, which versions 1.8 and 3 also answer.
    V2 { org: String, bucket: String },
}

/// Why no client can be made for a target. No message repeats the host, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error(
        "--influx-host must be a URL like http://localhost:8086, with credentials in --influx-token instead"
    )]
    Host,
    #[error("with --influx-database, --influx-token must be USER:PASSWORD")]
    V1Token,
    #[error("--influx-token has characters that no token has; check for a stray line break or quote")]
    Token,
    #[error("cannot set up HTTP: {}", with_causes(.0))]
    Http(#[from] reqwest::Error),
}

impl Target {
    /// The URL to post points to. It fails unless the host is an HTTP URL without credentials or a query.
    pub(crate) fn write_url(&self) -> Result<Url, TargetError> {
        let mut url = Url::parse(self.host.trim()).map_err(|_| TargetError::Host)?;
        let has_credentials = !url.username().is_empty() || url.password().is_some();
        if !matches!(url.scheme(), "http" | "https") || has_credentials || url.query().is_some() {
            return Err(TargetError::Host);
        }
        // Both APIs count nanoseconds by default, though they spell that differently.
        let (path, query) = match &self.api {
            Api::V1 { database } => ("write", vec![("db", database.as_str())]),
            Api::V2 { org, bucket } => {
                ("api/v2/write", vec![("org", org.as_str()), ("bucket", bucket), ("precision", "ns")])
            }
        };
        url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
        url.query_pairs_mut().extend_pairs(query);
        Ok(url)
    }

    /// Checks that the token, if there is one, has a form that the API's version can send.
    pub(crate) fn check_token(&self) -> Result<(), TargetError> {
        let Some(token) = &self.token else { return Ok(()) };
        match self.api {
            Api::V1 { .. } if !token.contains(':') => Err(TargetError::V1Token),
            Api::V2 { .. } if HeaderValue::from_str(token).is_err() => Err(TargetError::Token),
            _ => Ok(()),
        }
    }

    pub(crate) fn authorise(&self, request: RequestBuilder) -> RequestBuilder {
        match (&self.api, self.token.as_deref()) {
            (Api::V2 { .. }, Some(token)) => request.header(AUTHORIZATION, format!("Token {token}")),
            (Api::V1 { .. }, Some(token)) if let Some((user, password)) = token.split_once(':') => {
                request.basic_auth(user, Some(password))
            }
            _ => request,
        }
    }

    /// Hides the token in a server's message, since some servers repeat it and the message ends up in logs.
    pub(crate) fn redact(&self, message: String) -> String {
        match &self.token {
            Some(token) => message.replace(token, "[token]"),
            None => message,
        }
    }
}
