//! The API's description, made from the handlers.

use std::sync::LazyLock;

use axum::Json;
use serde_json::Value;
use utoipa::{
    OpenApi,
    openapi::{
        self, ContentBuilder, ObjectBuilder, Ref, Required, ResponseBuilder, Type,
        path::{Operation, ParameterBuilder, ParameterIn},
        security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
    },
};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::http::{App, problem::Problem};

#[derive(OpenApi)]
#[openapi(
    info(title = "Plugyard", description = "Answers may gain fields and enum values. Errors have a stable `code`."),
    components(schemas(Problem))
)]
struct ApiDoc;

pub static DESCRIPTION: LazyLock<Value> = LazyLock::new(|| {
    let mut description = ApiDoc::openapi().merge_from(super::described_routes().into_openapi());
    complete(&mut description);
    serde_json::to_value(description).expect("it holds only JSON")
});

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(describe))
}

/// This description
#[utoipa::path(get, path = "/api/openapi.json", tag = "server", security(()), responses((status = OK, body = Object)))]
async fn describe() -> Json<&'static Value> {
    Json(&DESCRIPTION)
}

/// Adds what is the same for every operation: the token, the path's parameters and the errors.
fn complete(description: &mut openapi::OpenApi) {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("token", bearer);
    description.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
    for (path, item) in &mut description.paths.paths {
        let operations = [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete];
        for operation in operations.into_iter().flatten() {
            add_path_parameters(operation, path);
            let (media_type, content) = match operation.tags.iter().flatten().next().map(String::as_str) {
                Some("git") => ("text/plain", ContentBuilder::new()),
                Some("scim") => (crate::scim::MEDIA_TYPE, ContentBuilder::new()),
                _ => ("application/problem+json", ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem")))),
            };
            let failure = ResponseBuilder::new().description("An error").content(media_type, content.build());
            operation.responses.responses.insert("default".into(), failure.build().into());
        }
    }
}

fn add_path_parameters(operation: &mut Operation, path: &str) {
    for name in path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
        let (kind, meaning) = match name {
            "ws" => (Type::String, Some("The workspace's name. Git's routes also take it with `.git`.")),
            "email" => (Type::String, Some("An address, a service account's name, or `me`.")),
            "audience" => (Type::String, Some("`public`, `everyone`, `group:NAME` or `member:EMAIL`.")),
            "duty" => (Type::String, Some("`reviewer` or `auditor`.")),
            "maintainer" | "who" => (Type::String, Some("`group:NAME` or `member:EMAIL`.")),
            "subject" => (Type::String, Some("`member:EMAIL`, `group:NAME`, `everyone` or `collection:NAME`.")),
            "repository" => (Type::String, Some("`VERSION.git`.")),
            "holder" => (Type::String, Some("A plugin's name, or `member:NAME` for a service account.")),
            "id" => (Type::Integer, None),
            _ => (Type::String, None),
        };
        let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Path).required(Required::True);
        let parameter = parameter.description(meaning).schema(Some(ObjectBuilder::new().schema_type(kind)));
        operation.parameters.get_or_insert_default().push(parameter.build().into());
    }
}
