//! Routes for projects and tokens.

use axum::extract::State;
use axum::{Extension, Json};
use perftrail_api::Documented;
use perftrail_api::documents::{
    CreatedToken, NewProject, NewToken, Project, ProjectList, ProjectSettings, TokenList, TokenState,
};
use perftrail_model::{Convert, Scope};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::Caller;
use crate::app::{App, DEFAULT_URL};
use crate::extract::{BaseUrl, JsonBody, Path};
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_projects, create_project))
        .routes(routes!(set_project))
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
}

/// Lists all projects.
#[utoipa::path(get, path = "/api/v1/projects", responses((status = 200, body = ProjectList)))]
async fn list_projects(State(app): State<App>) -> Result<Json<ProjectList>, Problem> {
    let projects = app.call(|service| service.projects.list()).await?;
    Ok(Json(projects.to_document()))
}

/// Creates a project. Sending the same again changes nothing.
#[utoipa::path(post, path = "/api/v1/projects", request_body = NewProject,
    responses((status = 200, body = Project)))]
async fn create_project(
    State(app): State<App>,
    JsonBody(new): JsonBody<NewProject>,
) -> Result<Json<Project>, Problem> {
    let project = app.call(move |service| service.projects.create(&new.convert())).await?;
    Ok(Json(project.to_document()))
}

/// Changes the retention of new profiles.
#[utoipa::path(patch, path = "/api/v1/projects/{project}", request_body = ProjectSettings,
    responses((status = 200, body = Project)))]
async fn set_project(
    State(app): State<App>,
    Path(project): Path<String>,
    JsonBody(settings): JsonBody<ProjectSettings>,
) -> Result<Json<Project>, Problem> {
    app.answer(project, move |service, project| {
        service.projects.set_retention(project, settings.retention_days)
    })
    .await
}

/// Lists a project's tokens, without their secrets.
#[utoipa::path(get, path = "/api/v1/projects/{project}/tokens", responses((status = 200, body = TokenList)))]
async fn list_tokens(
    State(app): State<App>,
    Path(project): Path<String>,
) -> Result<Json<TokenList>, Problem> {
    app.answer(project, |service, project| service.tokens.list(project)).await
}

/// The first token turns authentication on for good.
#[utoipa::path(post, path = "/api/v1/projects/{project}/tokens", request_body = NewToken,
    responses((status = 200, body = CreatedToken)))]
async fn create_token(
    State(app): State<App>,
    Path(project): Path<String>,
    BaseUrl(base): BaseUrl,
    Extension(caller): Extension<Caller>,
    JsonBody(new): JsonBody<NewToken>,
) -> Result<Json<CreatedToken>, Problem> {
    let server_address = base.unwrap_or_else(|| DEFAULT_URL.to_owned());
    app.call_in(project, move |service, project| {
        let (token, secret) = service.tokens.create(project, &new.convert(), caller.name().as_deref())?;
        let can_send_profiles = token.scope.allows(Scope::Ingest);
        Ok(Json(CreatedToken {
            id: token.id,
            dsn: can_send_profiles.then(|| sentry_dsn(&server_address, &secret, project.id)),
            token: secret,
            project: project.name.clone(),
            scope: token.scope.convert(),
            name: token.name,
            expires: token.expires,
            server_address,
        }))
    })
    .await
}

/// Revokes a token. Doing so again changes nothing.
#[utoipa::path(post, path = "/api/v1/projects/{project}/tokens/{id}/revoke",
    responses((status = 200, body = TokenState)))]
async fn revoke_token(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<TokenState>, Problem> {
    app.answer(project, move |service, project| service.tokens.revoke(project, id, caller.name().as_deref()))
        .await
}

/// Like `https://SECRET@example.com/1`.
fn sentry_dsn(server_address: &str, secret: &str, project_id: u64) -> String {
    format!("{}/{project_id}", server_address.replacen("://", &format!("://{secret}@"), 1))
}
