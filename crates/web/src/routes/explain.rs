//! Routes for the functions behind a slowdown.

use axum::Json;
use axum::extract::State;
use perftrail_api::documents::{DiffTree, ExplainQuery, Explanation, ProfileFilter};
use perftrail_model::{self as model, Convert, Project};
use perftrail_profile::diff;
use perftrail_service::{Service, ServiceError, UpdateScope};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;
use crate::body::Payload;
use crate::extract::{BaseUrl, Path, Query};
use crate::links::{example_params, page_url};
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(explanation, explanation_with_diff)).routes(routes!(explanation_tree))
}

/// The functions behind a change, a run's regression, or the difference of two releases.
#[utoipa::path(get, path = "/api/v1/projects/{project}/explanation", params(ExplainQuery, ProfileFilter),
    responses((status = 200, body = Explanation)))]
async fn explanation(
    State(app): State<App>,
    Path(project): Path<String>,
    BaseUrl(base): BaseUrl,
    Query(query): Query<ExplainQuery>,
    Query(filter): Query<ProfileFilter>,
) -> Result<Json<Explanation>, Problem> {
    app.answer(project, move |service, project| {
        let (mut explanation, _) = explain(service, project, &query.convert(), &filter.convert(), None)?;
        link_examples(&mut explanation, base, project);
        Ok(explanation)
    })
    .await
}

/// The same with the lines, given what `git diff --function-context` prints. It stores nothing.
#[utoipa::path(post, path = "/api/v1/projects/{project}/explanation", params(ExplainQuery, ProfileFilter),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, body = Explanation)))]
async fn explanation_with_diff(
    State(app): State<App>,
    Path(project): Path<String>,
    BaseUrl(base): BaseUrl,
    Query(query): Query<ExplainQuery>,
    Query(filter): Query<ProfileFilter>,
    Payload { bytes }: Payload,
) -> Result<Json<Explanation>, Problem> {
    app.answer(project, move |service, project| {
        if bytes.len() > diff::MAX_PATCH_BYTES {
            return Err(ServiceError::Invalid("the diff is larger than the limit of 64 MiB".to_owned()));
        }
        let patch = diff::Patch::parse(&String::from_utf8_lossy(&bytes));
        let (mut explanation, _) =
            explain(service, project, &query.convert(), &filter.convert(), Some(&patch))?;
        link_examples(&mut explanation, base, project);
        Ok(explanation)
    })
    .await
}

/// The same as a differential call tree.
#[utoipa::path(get, path = "/api/v1/projects/{project}/explanation/tree", params(ExplainQuery, ProfileFilter),
    responses((status = 200, body = DiffTree)))]
async fn explanation_tree(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(query): Query<ExplainQuery>,
    Query(filter): Query<ProfileFilter>,
) -> Result<Json<DiffTree>, Problem> {
    app.answer(project, move |service, project| {
        let (_, tree) = explain(service, project, &query.convert(), &filter.convert(), None)?;
        Ok(tree)
    })
    .await
}

/// A profile that was attached just now may have given the change a cause, so the inbox is updated first.
fn explain(
    service: &Service,
    project: &Project,
    query: &model::ExplainQuery,
    filter: &model::ProfileFilter,
    patch: Option<&diff::Patch>,
) -> Result<(model::Explanation, diff::DiffTree), ServiceError> {
    if query.change.is_some() {
        service.inbox_updater.update(project, UpdateScope::Everything)?;
    }
    service.explainer.explain(project, query, filter, patch)
}

fn link_examples(
    model::Explanation { diff, examples, .. }: &mut model::Explanation,
    base: Option<String>,
    project: &Project,
) {
    let (Some(base), Some(first)) = (base, diff.functions.first()) else { return };
    for example in
        examples.baseline.iter_mut().chain(&mut examples.experiment).filter(|example| example.is_stored)
    {
        let params = example_params(example, "", &first.function.package, &first.function.name);
        example.url = Some(page_url(&base, project.id, "profile", &params));
    }
}
