//! Sends a request: over the network, or to the same router within this process.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::{Method, Request, Response, StatusCode, header};
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use perftrail_model::Convert;
use perftrail_text::{excerpt, with_causes};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;
use tower::ServiceExt;

use super::error::ClientError;
use crate::documented::Documented;
use crate::documents::{Problem, WARNING_HEADER};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A server allows this long for a run's logs to arrive.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(600);
/// How often a busy server is asked. The attempts are its `Retry-After` apart, or else [`DEFAULT_WAIT`].
const ATTEMPTS: usize = 5;
const DEFAULT_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const MAX_QUOTED_ANSWER_CHARS: usize = 200;

/// Calls the API for one project. It takes and returns the types of the model, and it blocks.
///
/// Both transports end at the same routes, so a command works alike on a data folder and on a server.
pub struct Client {
    /// Where the data is, for messages: a server's URL, or a folder.
    pub location: String,
    project: String,
    transport: Transport,
    /// Is given each [`WARNING_HEADER`] of an answer, the first time that it comes.
    pub on_warning: fn(&str),
    warned: Mutex<HashSet<String>>,
}

enum Transport {
    InProcess { router: Router, runtime: Runtime },
    Network { http: reqwest::blocking::Client, token: Option<String> },
}

impl Client {
    /// `server` is a URL without a slash at its end.
    pub fn remote(server: &str, token: Option<String>, project: &str) -> reqwest::Result<Self> {
        let builder =
            reqwest::blocking::Client::builder().connect_timeout(CONNECT_TIMEOUT).timeout(REQUEST_TIMEOUT);
        let http = perftrail_http::build_client(builder, server)?;
        Ok(Self::new(server.to_owned(), project, Transport::Network { http, token }))
    }

    pub fn in_process(router: Router, runtime: Runtime, location: String, project: &str) -> Self {
        Self::new(location, project, Transport::InProcess { router, runtime })
    }

    fn new(location: String, project: &str, transport: Transport) -> Self {
        Self {
            location,
            project: project.to_owned(),
            transport,
            on_warning: |_| {},
            warned: Mutex::default(),
        }
    }

    /// The address of a route below the project. Each of `queries` is encoded already.
    pub(super) fn route(&self, path: &str, queries: &[String]) -> String {
        let route = format!("/api/v1/projects/{}/{path}", encoded(&self.project));
        if queries.is_empty() { route } else { format!("{route}?{}", queries.join("&")) }
    }

    pub(super) fn get<T: Documented>(&self, route: &str) -> Result<T, ClientError> {
        decode(&self.get_bytes(route)?)
    }

    pub(super) fn get_bytes(&self, route: &str) -> Result<Bytes, ClientError> {
        Ok(self.send(Method::GET, route, None, Bytes::new())?.into_body())
    }

    pub(super) fn send_json(
        &self,
        method: Method,
        route: &str,
        body: &impl Serialize,
    ) -> Result<Bytes, ClientError> {
        let json = serde_json::to_vec(body).map_err(ClientError::unsent)?;
        Ok(self.send(method, route, Some("application/json"), json.into())?.into_body())
    }

    pub(super) fn post<T: Documented>(&self, route: &str, body: &impl Serialize) -> Result<T, ClientError> {
        decode(&self.send_json(Method::POST, route, body)?)
    }

    pub(super) fn post_file<T: Documented>(&self, route: &str, raw: Bytes) -> Result<T, ClientError> {
        decode(self.send(Method::POST, route, Some("application/octet-stream"), raw)?.body())
    }

    /// Any answer but a success is an error.
    pub(super) fn send(
        &self,
        method: Method,
        route: &str,
        content_type: Option<&str>,
        body: Bytes,
    ) -> Result<Response<Bytes>, ClientError> {
        let mut request = Request::builder().method(method).uri(route);
        if let Some(content_type) = content_type {
            request = request.header(header::CONTENT_TYPE, content_type);
        }
        let request = request.body(body).map_err(ClientError::unsent)?;
        let response = match &self.transport {
            Transport::InProcess { router, runtime } => runtime.block_on(call_router(router, request))?,
            Transport::Network { http, token } => {
                call_server(http, &self.location, token.as_deref(), &request).map_err(|error| {
                    ClientError::NoAnswer {
                        server: self.location.clone(),
                        cause: with_causes(&error.without_url()),
                    }
                })?
            }
        };
        for warning in
            response.headers().get_all(WARNING_HEADER).iter().filter_map(|value| value.to_str().ok())
        {
            // A lag grows from one answer to the next, and is still the same warning.
            let kind = warning.replace(|c: char| c.is_ascii_digit(), "");
            if self.warned.lock().unwrap_or_else(PoisonError::into_inner).insert(kind) {
                (self.on_warning)(warning);
            }
        }
        if response.status().is_success() { Ok(response) } else { Err(self.failure(&response)) }
    }

    fn failure(&self, response: &Response<Bytes>) -> ClientError {
        if let Ok(problem) = serde_json::from_slice::<Problem>(response.body()) {
            return ClientError::Refused(problem.detail);
        }
        let text = excerpt(String::from_utf8_lossy(response.body()).trim(), MAX_QUOTED_ANSWER_CHARS);
        ClientError::ForeignError { server: self.location.clone(), status: response.status(), text }
    }
}

async fn call_router(router: &Router, request: Request<Bytes>) -> Result<Response<Bytes>, ClientError> {
    let Ok(response) = router.clone().oneshot(request.map(Body::from)).await;
    let (head, body) = response.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.map_err(ClientError::unsent)?;
    Ok(Response::from_parts(head, body))
}

fn call_server(
    http: &reqwest::blocking::Client,
    server: &str,
    token: Option<&str>,
    request: &Request<Bytes>,
) -> reqwest::Result<Response<Bytes>> {
    let send = || {
        let url = format!("{server}{}", request.uri());
        let mut outgoing = http.request(request.method().clone(), url).headers(request.headers().clone());
        if let Some(token) = token {
            outgoing = outgoing.bearer_auth(token);
        }
        outgoing.body(request.body().clone()).send()
    };
    let answer = perftrail_http::send_until_served(ATTEMPTS, send, wait_if_busy)?;
    let status = answer.status();
    let headers = answer.headers().clone();
    let mut response = Response::new(answer.bytes()?);
    *response.headers_mut() = headers;
    *response.status_mut() = status;
    Ok(response)
}

fn wait_if_busy(answer: &reqwest::blocking::Response) -> Option<Duration> {
    if !matches!(answer.status(), StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
        return None;
    }
    Some(perftrail_http::retry_after(answer.headers()).unwrap_or(DEFAULT_WAIT).min(LONGEST_WAIT))
}

/// Encodes the fields of a document, or a list of pairs, as part of a query.
pub(super) fn query(fields: impl Serialize) -> Result<String, ClientError> {
    serde_urlencoded::to_string(fields).map_err(ClientError::unsent)
}

/// Makes text safe as one segment of a path, or as a file name in a form.
pub(super) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

pub(super) fn decode<T: Documented>(json: &[u8]) -> Result<T, ClientError> {
    Ok(parse::<T::Document>(json)?.convert())
}

pub(super) fn parse<Document: DeserializeOwned>(json: &[u8]) -> Result<Document, ClientError> {
    serde_json::from_slice(json).map_err(ClientError::ForeignAnswer)
}
