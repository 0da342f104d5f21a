//! Routes from the slowest functions to the profiles behind them.

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use perftrail_api::documents::{
    ExampleQuery, Examples, ExportFormat, FilterValues, FunctionList, FunctionQuery, KnownLabels, MergedTree,
    OpenedProfile, ProfileFilter, ProfileWindow, Series,
};
use perftrail_model::{Convert, ExamplePage, MergeQuery, Project};
use perftrail_service::DEFAULT_MERGED;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;
use crate::extract::{BaseUrl, Path, Query};
use crate::links::{example_params, page_url};
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(functions))
        .routes(routes!(series))
        .routes(routes!(examples))
        .routes(routes!(filters))
        .routes(routes!(labels))
        .routes(routes!(merged_tree))
        .routes(routes!(profile_tree))
        .routes(routes!(export))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FunctionParam {
    /// A fingerprint, a name, or `PACKAGE:NAME`.
    function: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct StepParam {
    /// Default: a round step that gives up to 60 points.
    step_seconds: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct LimitParam {
    /// Default 100, at most 1,000.
    limit: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FormatParam {
    #[param(inline)]
    format: Option<ExportFormat>,
}

/// The slowest functions.
#[utoipa::path(get, path = "/api/v1/projects/{project}/functions", params(ProfileFilter, FunctionQuery),
    responses((status = 200, body = FunctionList)))]
async fn functions(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(filter): Query<ProfileFilter>,
    Query(query): Query<FunctionQuery>,
) -> Result<Json<FunctionList>, Problem> {
    app.answer(project, move |service, project| {
        service.profiles.open()?;
        // It is taken first, since the backlog may end while the query runs.
        let lag_seconds = service.profiles.lag_seconds();
        let mut list = service.explainer.functions(project, &filter.convert(), &query.convert())?;
        list.lag_seconds = lag_seconds;
        Ok(list)
    })
    .await
}

/// One function over time.
#[utoipa::path(get, path = "/api/v1/projects/{project}/functions/series",
    params(FunctionParam, ProfileFilter, StepParam), responses((status = 200, body = Series)))]
async fn series(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(named): Query<FunctionParam>,
    Query(filter): Query<ProfileFilter>,
    Query(step): Query<StepParam>,
) -> Result<Json<Series>, Problem> {
    app.answer(project, move |service, project| {
        service.profiles.open()?.series(project, &filter.convert(), &named.function, step.step_seconds)
    })
    .await
}

/// The profiles behind one function.
#[utoipa::path(get, path = "/api/v1/projects/{project}/examples",
    params(FunctionParam, ProfileFilter, ExampleQuery), responses((status = 200, body = Examples)))]
async fn examples(
    State(app): State<App>,
    Path(project): Path<String>,
    BaseUrl(base): BaseUrl,
    Query(named): Query<FunctionParam>,
    Query(filter): Query<ProfileFilter>,
    Query(query): Query<ExampleQuery>,
) -> Result<Json<Examples>, Problem> {
    app.answer(project, move |service, project| {
        let profiles = service.profiles.open()?;
        let lag_seconds = service.profiles.lag_seconds();
        let mut page = profiles.examples(project, &filter.convert(), &named.function, &query.convert())?;
        page.lag_seconds = lag_seconds;
        if let Some(base) = base {
            link_examples(&mut page, &base, project);
        }
        Ok(page)
    })
    .await
}

/// What the filters of profile queries can be set to.
#[utoipa::path(get, path = "/api/v1/projects/{project}/filters",
    responses((status = 200, body = FilterValues)))]
async fn filters(State(app): State<App>, Path(project): Path<String>) -> Result<Json<FilterValues>, Problem> {
    app.answer(project, |service, project| service.profiles.open()?.filter_values(project)).await
}

/// The labels of the profiles that match, and of their samples.
#[utoipa::path(get, path = "/api/v1/projects/{project}/labels", params(ProfileFilter),
    responses((status = 200, body = KnownLabels)))]
async fn labels(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(filter): Query<ProfileFilter>,
) -> Result<Json<KnownLabels>, Problem> {
    app.answer(project, move |service, project| service.profiles.open()?.labels(project, &filter.convert()))
        .await
}

/// The latest profiles that match, merged into one call tree.
#[utoipa::path(get, path = "/api/v1/projects/{project}/tree", params(ProfileFilter, LimitParam),
    responses((status = 200, body = MergedTree)))]
async fn merged_tree(
    State(app): State<App>,
    Path(project): Path<String>,
    Query(filter): Query<ProfileFilter>,
    Query(page): Query<LimitParam>,
) -> Result<Json<MergedTree>, Problem> {
    app.answer(project, move |service, project| {
        let query = MergeQuery { limit: page.limit.or(Some(DEFAULT_MERGED)), ..MergeQuery::default() };
        service.profiles.open()?.merge(project, &filter.convert(), &query)
    })
    .await
}

/// An example's call tree and timeline.
#[utoipa::path(get, path = "/api/v1/projects/{project}/profiles/{id}/tree", params(ProfileWindow),
    responses((status = 200, body = OpenedProfile)))]
async fn profile_tree(
    State(app): State<App>,
    Path((project, id)): Path<(String, String)>,
    Query(window): Query<ProfileWindow>,
) -> Result<Json<OpenedProfile>, Problem> {
    app.answer(project, move |service, project| {
        service.profiles.open()?.open_example(project, &id, &window.convert())
    })
    .await
}

/// An example as it was sent, or converted.
#[utoipa::path(get, path = "/api/v1/projects/{project}/profiles/{id}/export",
    params(FormatParam, ProfileWindow), responses((status = 200, content_type = "application/octet-stream")))]
async fn export(
    State(app): State<App>,
    Path((project, id)): Path<(String, String)>,
    Query(chosen): Query<FormatParam>,
    Query(window): Query<ProfileWindow>,
) -> Result<Bytes, Problem> {
    let format = chosen.format.unwrap_or_default().convert();
    app.call_in(project, move |service, project| {
        service.profiles.open()?.export(project, &id, format, &window.convert())
    })
    .await
}

/// An example that is not stored here already has the link to where it is.
fn link_examples(page: &mut ExamplePage, base: &str, project: &Project) {
    let sample_type = page.sample_type.as_deref().unwrap_or_default();
    for example in page.examples.iter_mut().filter(|example| example.is_stored) {
        let params = example_params(example, sample_type, &page.function.package, &page.function.name);
        example.url = Some(page_url(base, project.id, "profile", &params));
    }
}
