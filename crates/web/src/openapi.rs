//! The parts of the OpenAPI document that all routes share, so that no handler has to declare them.

use perftrail_api::documents;
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, Required, ResponseBuilder};
use utoipa::{OpenApi as _, PartialSchema};

use crate::access::HEALTH_ROUTES;
use crate::problem;

/// The `{id}` after one of these is a number. A profile's id is text, like all other parts of a path.
const NUMBERED: [&str; 3] = ["runs", "changes", "tokens"];

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "perftrail", description = "Benchmark runs and profiles. Errors are RFC 9457 problems."),
    components(schemas(documents::Problem)),
    security(("token" = []), ())
)]
struct Preamble;

/// The document before any route is added.
pub fn preamble() -> OpenApi {
    let mut document = Preamble::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    document
}

/// Gives each route the parameters that its path names, and the problem that it fails with.
pub fn completed(mut document: OpenApi) -> OpenApi {
    let content = Content::new(Some(Ref::from_schema_name("Problem")));
    let failure = ResponseBuilder::new().content(problem::MEDIA_TYPE, content).build();
    for (path, route) in
        document.paths.paths.iter_mut().filter(|(path, _)| !HEALTH_ROUTES.contains(&path.as_str()))
    {
        let operations =
            [&mut route.get, &mut route.post, &mut route.put, &mut route.patch, &mut route.delete];
        for operation in operations.into_iter().flatten() {
            operation.responses.responses.insert("default".to_owned(), failure.clone().into());
            for parameter in path_parameters(path) {
                operation.parameters.get_or_insert_default().push(parameter.into());
            }
        }
    }
    document
}

/// utoipa could infer these from the handlers, but only by compiling a regex engine for its macros.
fn path_parameters(path: &str) -> Vec<Parameter> {
    let segments: Vec<_> = path.split('/').collect();
    let mut parameters = Vec::new();
    for [previous, segment] in segments.array_windows() {
        let Some(name) = segment.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) else { continue };
        let schema = if NUMBERED.contains(previous) { u64::schema() } else { String::schema() };
        let parameter =
            ParameterBuilder::new().name(name).parameter_in(ParameterIn::Path).required(Required::True);
        parameters.push(parameter.schema(Some(schema)).build());
    }
    parameters
}
