//! Extractors that reject with a [`Problem`] instead of plain text.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use serde::de::DeserializeOwned;

use crate::access::{Caller, Demand, project_of_sender};
use crate::app::App;
use crate::body::in_time;
use crate::links::Params;
use crate::problem::Problem;

/// The parameters in a route's path.
pub struct Path<T>(pub T);
/// Some parameters of the query. A handler may take several of these.
pub struct Query<T>(pub T);
/// A body of JSON.
pub struct JsonBody<T>(pub T);
/// The fields that a page's form has sent.
pub struct Form(pub Params);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        Ok(Self(axum::extract::Path::from_request_parts(parts, state).await?.0))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self(axum::extract::Query::try_from_uri(&parts.uri)?.0))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        Ok(Self(in_time(axum::Json::from_request(request, state)).await??.0))
    }
}

impl<S: Send + Sync> FromRequest<S> for Form {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        Ok(Self(Params::parse(&in_time(Bytes::from_request(request, state)).await??)?))
    }
}

/// Where the caller reaches this server. Within the process it is unknown, unless the user has said.
pub struct BaseUrl(pub Option<String>);

impl FromRequestParts<App> for BaseUrl {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Problem> {
        let host = || parts.headers.get(header::HOST)?.to_str().ok()?.parse::<Authority>().ok();
        Ok(Self(app.settings.public_url.clone().or_else(|| Some(format!("http://{}", host()?)))))
    }
}

/// The project that the guard has allowed, for a route that would create one which does not exist.
pub struct AllowedProject(pub String);

impl<S: Send + Sync> FromRequestParts<S> for AllowedProject {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let project = parts.extensions.get::<Demand>().and_then(|demand| demand.project.clone());
        project.map(Self).ok_or_else(|| Problem::bad_request("the path names no project"))
    }
}

/// The id of the project that an agent's profiles go to, on a route that names none.
pub struct SendersProject(pub u64);

impl<S: Send + Sync> FromRequestParts<S> for SendersProject {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let caller = parts.extensions.get().unwrap_or(&Caller::Anonymous);
        Ok(Self(project_of_sender(caller, &parts.headers)))
    }
}
