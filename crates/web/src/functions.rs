//! Routes from the slowest functions to the profiles behind them.

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;

use perftrail_service::profiles::{
    Examples, ExportFormat, FilterValues, FunctionList, MergedTree, OpenedProfile, Profiles, Series, Window,
};
use perftrail_service::{ExampleQuery, Filter, FunctionQuery, Project, ServiceError};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;
use crate::extract::{BaseUrl, Path, Query};
use crate::links::{example_params, page_url};
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(functions))
        .routes(routes!(series))
        .routes(routes!(examples))
        .routes(routes!(filters))
        .routes(routes!(merged_tree))
        .routes(routes!(profile_tree))
        .routes(routes!(export))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Named {
    /// A fingerprint, a name, or `PACKAGE:NAME`.
    function: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Step {
    step_seconds: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Limit {
    /// Default 100, at most 1,000.
    limit: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Export {
    #[param(inline)]
    format: Option<ExportFormat>,
}

impl App {
    async fn ask<T: Send + 'static>(
        &self,
        project: String,
        query: impl FnOnce(&Profiles, &Project) -> Result<T, ServiceError> + Send + 'static,
    ) -> Result<T, Problem> {
        self.call(move |service| query(service.profiles()?, &service.project(&project)?)).await
    }
}

/// The slowest functions.
#[utoipa::path(get, path = "/api/v1/projects/{project}/functions", params(Filter, FunctionQuery),
    responses((status = 200, body = FunctionList), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn functions(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(filter): Query<Filter>,
    Query(query): Query<FunctionQuery>,
) -> Result<Json<FunctionList>, Problem> {
    app.call(move |service| service.functions(&service.project(&project)?, &filter, &query)).await.map(Json)
}

/// One function over time.
#[utoipa::path(get, path = "/api/v1/projects/{project}/functions/series", params(Named, Filter, Step),
    responses((status = 200, body = Series), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn series(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(named): Query<Named>,
    Query(filter): Query<Filter>,
    Query(step): Query<Step>,
) -> Result<Json<Series>, Problem> {
    app.ask(project, move |profiles, project| {
        profiles.series(project, &filter, &named.function, step.step_seconds)
    })
    .await
    .map(Json)
}

/// The profiles behind one function.
#[utoipa::path(get, path = "/api/v1/projects/{project}/examples", params(Named, Filter, ExampleQuery),
    responses((status = 200, body = Examples), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn examples(
    State(app): State<App>,
    Path(project): Path<String>,
    BaseUrl(base): BaseUrl,
    Query(named): Query<Named>,
    Query(filter): Query<Filter>,
    Query(query): Query<ExampleQuery>,
) -> Result<Json<Examples>, Problem> {
    let found = app.ask(project, move |profiles, project| {
        let mut found = profiles.examples(project, &filter, &named.function, &query)?;
        let (function, sample_type) = (&found.function, found.sample_type.as_deref().unwrap_or_default());
        for example in found.examples.iter_mut().filter(|example| example.is_stored) {
            let params = example_params(example, sample_type, &function.package, &function.name);
            example.url = base.as_ref().map(|base| page_url(base, project.id, "profile", &params));
        }
        Ok(found)
    });
    found.await.map(Json)
}

/// What the filters of profile queries can be set to.
#[utoipa::path(get, path = "/api/v1/projects/{project}/filters", responses((status = 200, body = FilterValues), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn filters(State(app): State<App>, Path(project): Path<String>) -> Result<Json<FilterValues>, Problem> {
    app.ask(project, Profiles::filter_values).await.map(Json)
}

/// The latest profiles that match, merged into one call tree.
#[utoipa::path(get, path = "/api/v1/projects/{project}/tree", params(Filter, Limit),
    responses((status = 200, body = MergedTree), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn merged_tree(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(filter): Query<Filter>,
    Query(page): Query<Limit>,
) -> Result<Json<MergedTree>, Problem> {
    app.ask(project, move |profiles, project| profiles.merge(project, &filter, page.limit)).await.map(Json)
}

/// An example's call tree and timeline.
#[utoipa::path(get, path = "/api/v1/projects/{project}/profiles/{id}/tree", params(Window),
    responses((status = 200, body = OpenedProfile), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn profile_tree(
    State(app): State<App>,
    Path((project, id)): Path<(String, String)>,
    Query(window): Query<Window>,
) -> Result<Json<OpenedProfile>, Problem> {
    app.ask(project, move |profiles, project| profiles.open_example(project, &id, &window)).await.map(Json)
}

/// An example as it was sent, or converted.
#[utoipa::path(get, path = "/api/v1/projects/{project}/profiles/{id}/export", params(Export, Window),
    responses((status = 200, content_type = "application/octet-stream"), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn export(
    State(app): State<App>,
    Path((project, id)): Path<(String, String)>,
    Query(export): Query<Export>,
    Query(window): Query<Window>,
) -> Result<Bytes, Problem> {
    app.ask(project, move |profiles, project| {
        profiles.export(project, &id, export.format.unwrap_or_default(), &window)
    })
    .await
}
