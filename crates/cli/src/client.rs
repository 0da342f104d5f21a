//! Calls the HTTP API: over the network with `--server`, else the same router in this process.

use std::io::Read;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use axum::Router;
use axum::http::{Method, Request, Response, StatusCode, header};
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use perftrail_service::{Service, Storage};
use perftrail_text::{excerpt, with_causes};
use perftrail_web::{Problem, Settings};
use reqwest::blocking::multipart::Form;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tower::ServiceExt;

use crate::args::{StoreArgs, non_empty};
use crate::output;

/// How often a busy server is asked, a second or its `Retry-After` apart.
const ATTEMPTS: u32 = 5;

pub struct Client {
    /// Where the data is, for messages.
    pub location: String,
    project: String,
    transport: Transport,
}

enum Transport {
    InProcess { router: Router, runtime: Runtime, _stand_in: Option<TempDir> },
    Network { http: reqwest::blocking::Client, token: Option<String> },
}

impl Client {
    /// Reading a store that does not exist finds nothing and leaves nothing behind.
    pub fn for_reading(args: &StoreArgs) -> Result<Self> {
        Self::open(args, false)
    }

    pub fn for_writing(args: &StoreArgs) -> Result<Self> {
        Self::open(args, true)
    }

    fn open(args: &StoreArgs, creates: bool) -> Result<Self> {
        let project = encoded(&args.project);
        if let Some(server) = &args.server {
            let http = reqwest::blocking::Client::builder()
                .connect_timeout(Duration::from_secs(10))
                .timeout(Duration::from_secs(600));
            let http = perftrail_http::build_client(http, server)?;
            return Ok(Self {
                location: server.clone(),
                project,
                transport: Transport::Network { http, token: non_empty(&args.token).map(str::to_owned) },
            });
        }
        let (chosen, runtime) = (args.data.choose()?, Runtime::new()?);
        output::show_service_warnings();
        let stand_in = (!creates && !chosen.may_have_data())
            .then(TempDir::new)
            .transpose()
            .context("cannot create a temporary folder")?;
        let service = match &stand_in {
            Some(folder) => Service::open(Storage::embedded(folder.path()), runtime.handle().clone())?.into(),
            None => chosen.open(&runtime)?,
        };
        Ok(Self::in_process(
            chosen.storage.folder.display().to_string(),
            project,
            service,
            args.public_url.clone(),
            runtime,
            stand_in,
        ))
    }

    /// For the default project of a service that is open already.
    pub fn of_service(service: Arc<Service>) -> Result<Self> {
        Ok(Self::in_process(String::new(), "default".to_owned(), service, None, Runtime::new()?, None))
    }

    fn in_process(
        location: String,
        project: String,
        service: Arc<Service>,
        public_url: Option<String>,
        runtime: Runtime,
        _stand_in: Option<TempDir>,
    ) -> Self {
        let router =
            perftrail_web::router(service, Settings { in_process: true, public_url, ..Settings::default() });
        Self { location, project, transport: Transport::InProcess { router, runtime, _stand_in } }
    }

    /// `path` is below the project, unless it starts with a slash.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        json(&self.get_bytes(path)?)
    }

    pub fn get_bytes(&self, path: &str) -> Result<Bytes> {
        Ok(self.send(Method::GET, path, "", Bytes::new())?.into_body())
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.send_json(Method::POST, path, body)
    }

    pub fn send_json<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        json(self.send(method, path, "application/json", serde_json::to_vec(body)?.into())?.body())
    }

    pub fn post_bytes<T: DeserializeOwned>(&self, path: &str, body: Bytes) -> Result<T> {
        json(self.send(Method::POST, path, "application/octet-stream", body)?.body())
    }

    /// Also tells whether the server created something.
    pub fn post_form<T: DeserializeOwned>(&self, path: &str, form: Form) -> Result<(T, bool)> {
        let content_type = format!("multipart/form-data; boundary={}", form.boundary());
        let mut body = Vec::new();
        form.into_reader().read_to_end(&mut body)?;
        let response = self.send(Method::POST, path, &content_type, body.into())?;
        Ok((json(response.body())?, response.status() == StatusCode::CREATED))
    }

    fn send(&self, method: Method, path: &str, content_type: &str, body: Bytes) -> Result<Response<Bytes>> {
        let path = if path.starts_with('/') {
            path.to_owned()
        } else {
            format!("/api/v1/projects/{}/{path}", self.project)
        };
        let mut request = Request::builder().method(method).uri(path).body(body)?;
        if !content_type.is_empty() {
            request.headers_mut().insert(header::CONTENT_TYPE, content_type.parse()?);
        }
        let response = match &self.transport {
            Transport::InProcess { router, runtime, .. } => runtime.block_on(async {
                let (head, body) =
                    router.clone().oneshot(request.map(axum::body::Body::from)).await?.into_parts();
                anyhow::Ok(Response::from_parts(head, axum::body::to_bytes(body, usize::MAX).await?))
            })?,
            Transport::Network { http, token } => {
                self.send_over_network(http, token.as_deref(), &request).map_err(|error| {
                    anyhow!(
                        "no answer from {}: {}; check --server",
                        self.location,
                        with_causes(&error.without_url())
                    )
                })?
            }
        };
        if response.status().is_success() {
            return Ok(response);
        }
        match serde_json::from_slice::<Problem>(response.body()) {
            Ok(problem) => bail!(problem.detail),
            Err(_) => bail!(
                "{} answered {}: {}; check --server",
                self.location,
                response.status(),
                excerpt(String::from_utf8_lossy(response.body()).trim(), 200)
            ),
        }
    }

    fn send_over_network(
        &self,
        http: &reqwest::blocking::Client,
        token: Option<&str>,
        request: &Request<Bytes>,
    ) -> reqwest::Result<Response<Bytes>> {
        let mut attempt = 1;
        loop {
            let outgoing = http
                .request(request.method().clone(), format!("{}{}", self.location, request.uri()))
                .headers(request.headers().clone());
            let answer = token
                .into_iter()
                .fold(outgoing, |outgoing, token| outgoing.bearer_auth(token))
                .body(request.body().clone())
                .send()?;
            let status = answer.status();
            if attempt == ATTEMPTS
                || !matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)
            {
                let mut response = Response::new(answer.bytes()?);
                *response.status_mut() = status;
                return Ok(response);
            }
            let seconds =
                answer.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            std::thread::sleep(Duration::from_secs(seconds.unwrap_or(1).min(30)));
            attempt += 1;
        }
    }
}

/// `path` with the fields of each query.
#[macro_export]
macro_rules! with_query {
    ($path:expr, $($query:expr),+) => {
        &format!("{}?{}", $path, [$(serde_urlencoded::to_string($query)?),+].join("&"))
    };
}

/// Makes text safe as one segment of a path, or as a file name in a form.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn json<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).context("the answer is not what perftrail's API sends; check --server")
}
