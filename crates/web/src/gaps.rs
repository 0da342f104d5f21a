//! Has an answer say what it lacks: profiles that are not indexed yet, and runs whose logs are damaged.

use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::middleware::Next;
use axum::response::Response;
use perftrail_api::documents::WARNING_HEADER;
use perftrail_model::{Project, Scope};
use perftrail_service::{Service, ServiceError};

use crate::access::Demand;
use crate::app::App;
use crate::problem::Problem;

/// A sentence for each thing that the project's answers lack just now.
pub fn warnings(service: &Service, project: &Project) -> Result<Vec<String>, ServiceError> {
    Ok(service
        .profiles
        .lag_seconds()
        .map(lag_warning)
        .into_iter()
        .chain(service.runs.damage_notice(project)?)
        .collect())
}

fn lag_warning(seconds: u64) -> String {
    format!("the index lags by {seconds} s: some profiles are safe in the archive, but are in no answer yet")
}

/// Puts the warnings into the headers of the API's answers. A page shows them itself.
pub async fn announce(State(app): State<App>, request: Request, next: Next) -> Result<Response, Problem> {
    let is_api = request.uri().path().starts_with("/api/v1/");
    let demand = request.extensions().get::<Demand>().filter(|demand| is_api && demand.scope == Scope::Read);
    let Some(project) = demand.and_then(|demand| demand.project.clone()) else {
        return Ok(next.run(request).await);
    };
    let lag_before = app.service.profiles.lag_seconds();
    let mut response = next.run(request).await;
    // A function that is not found may be in a profile that is still waiting.
    let mut found = match response.status().is_success() {
        true => app.call_in(project, warnings).await?,
        false => Vec::from_iter(app.service.profiles.lag_seconds().map(lag_warning)),
    };
    if app.service.profiles.lag_seconds().is_none() {
        found.extend(lag_before.map(lag_warning));
    }
    for warning in found.into_iter().filter_map(|warning| HeaderValue::try_from(warning).ok()) {
        response.headers_mut().append(WARNING_HEADER, warning);
    }
    Ok(response)
}
