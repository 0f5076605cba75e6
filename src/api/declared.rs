//! The workspace's configuration as one file.

use axum::{
    Json,
    extract::{Query, State},
    http::header,
    response::IntoResponse,
};
use serde::Deserialize;
use serde_json::Value;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::preview::{Answer, Changed, Preview, PreviewCaller, answer};
use crate::{
    access::Caller,
    declared::{
        apply::{self, Application},
        file::WorkspaceFile,
        plan::Plan,
        text,
    },
    http::{App, extract::JsonBody},
    platform::error::Result,
};

/// Room for some hundred thousand grants.
const LARGEST_FILE: usize = 8 << 20;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(dump_file)).routes(routes!(check_file)).routes(routes!(apply_file))
}

pub fn schema_routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(describe_file))
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct DumpOptions {
    /// With each channel's version, for rebuilding the workspace elsewhere.
    channels: bool,
}

/// The workspace's configuration as TOML, with no secret
#[utoipa::path(get, path = "/configuration", tag = "workspace", params(DumpOptions),
    responses((status = OK, body = String, content_type = "application/toml")))]
async fn dump_file(
    State(app): State<App>,
    caller: Caller,
    Query(options): Query<DumpOptions>,
) -> Result<impl IntoResponse> {
    Ok(([(header::CONTENT_TYPE, "application/toml")], text::dump(&app.registry, &caller, options.channels).await?))
}

/// How the workspace differs from such a file
#[utoipa::path(post, path = "/configuration/check", tag = "workspace", request_body = Application,
    responses((status = OK, body = Plan)))]
async fn check_file(
    State(app): State<App>,
    caller: Caller,
    JsonBody(application): JsonBody<Application, LARGEST_FILE>,
) -> Result<Json<Plan>> {
    apply::check(&app.registry, &caller, application).await.map(Json)
}

/// Make the workspace as such a file has it, in one transaction
#[utoipa::path(post, path = "/configuration/apply", tag = "workspace", params(Preview), request_body = Application,
    responses((status = OK, body = Changed<Plan>)))]
async fn apply_file(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    JsonBody(application): JsonBody<Application, LARGEST_FILE>,
) -> Answer<Plan> {
    answer(&caller, apply::apply(&app.registry, &caller.as_admin()?, application).await?).await
}

/// The JSON Schema of a workspace's file, for editors
#[utoipa::path(get, path = "/api/workspace.schema.json", tag = "server", security(()), responses((status = OK, body = Object)))]
async fn describe_file() -> Json<Value> {
    Json(WorkspaceFile::json_schema())
}
