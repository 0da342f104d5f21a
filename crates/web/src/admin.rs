//! Routes for projects and tokens.

use axum::Json;
use axum::extract::State;
use perftrail_service::{NewProject, Project, ProjectList, Scope, TokenList, TokenState};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::extract::{BaseUrl, JsonBody, Path};
use crate::problem::Problem;
use crate::{App, DEFAULT_URL};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_projects, create_project))
        .routes(routes!(set_project))
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ProjectSettings {
    /// Null leaves it to the server.
    pub retention_days: Option<u16>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NewToken {
    pub scope: Scope,
    pub note: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CreatedToken {
    pub id: u64,
    /// Shown this once.
    pub token: String,
    pub project: String,
    pub scope: Scope,
    /// For Sentry's SDKs; null for a token that cannot send profiles.
    pub dsn: Option<String>,
    /// For Pyroscope's clients, with the token as their password.
    pub server_address: String,
}

#[utoipa::path(get, path = "/api/v1/projects", responses((status = 200, body = ProjectList), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn list_projects(State(app): State<App>) -> Result<Json<ProjectList>, Problem> {
    app.call(|service| service.projects()).await.map(Json)
}

#[utoipa::path(post, path = "/api/v1/projects", request_body = NewProject, responses((status = 200, body = Project), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn create_project(
    State(app): State<App>,
    JsonBody(new): JsonBody<NewProject>,
) -> Result<Json<Project>, Problem> {
    app.call(move |service| service.create_project(&new)).await.map(Json)
}

/// Changes the retention of new profiles.
#[utoipa::path(patch, path = "/api/v1/projects/{project}", request_body = ProjectSettings,
    responses((status = 200, body = Project), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn set_project(
    State(app): State<App>,
    Path(project): Path<String>,
    JsonBody(settings): JsonBody<ProjectSettings>,
) -> Result<Json<Project>, Problem> {
    app.call(move |service| service.set_retention(&service.project(&project)?, settings.retention_days))
        .await
        .map(Json)
}

#[utoipa::path(get, path = "/api/v1/projects/{project}/tokens", responses((status = 200, body = TokenList), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn list_tokens(
    State(app): State<App>,
    Path(project): Path<String>,
) -> Result<Json<TokenList>, Problem> {
    app.call(move |service| service.tokens(&service.project(&project)?)).await.map(Json)
}

/// The first token turns authentication on for good.
#[utoipa::path(post, path = "/api/v1/projects/{project}/tokens", request_body = NewToken,
    responses((status = 200, body = CreatedToken), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn create_token(
    State(app): State<App>,
    Path(project): Path<String>,
    BaseUrl(base): BaseUrl,
    JsonBody(new): JsonBody<NewToken>,
) -> Result<Json<CreatedToken>, Problem> {
    let server_address = base.unwrap_or_else(|| DEFAULT_URL.to_owned());
    let created = app.call(move |service| {
        let project = service.project(&project)?;
        let (token, secret) = service.create_token(&project, new.scope, new.note)?;
        let dsn = new.scope.allows(Scope::Ingest).then(|| {
            format!("{}/{}", server_address.replacen("://", &format!("://{secret}@"), 1), project.id)
        });
        Ok(CreatedToken {
            id: token.id,
            token: secret,
            project: project.name,
            scope: token.scope,
            dsn,
            server_address,
        })
    });
    created.await.map(Json)
}

#[utoipa::path(post, path = "/api/v1/projects/{project}/tokens/{id}/revoke", responses((status = 200, body = TokenState), (status = "default", body = Problem, content_type = "application/problem+json")))]
async fn revoke_token(
    State(app): State<App>,
    Path((project, id)): Path<(String, u64)>,
) -> Result<Json<TokenState>, Problem> {
    app.call(move |service| service.revoke_token(&service.project(&project)?, id)).await.map(Json)
}
