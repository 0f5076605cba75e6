//! The HTTP routes. A handler parses, calls one operation and renders.

mod addresses;
mod collections;
mod declared;
mod evidence;
mod feeds;
mod first_command;
pub mod git;
mod health;
mod identity;
mod integrations;
mod machines;
mod mirrors;
pub mod openapi;
pub mod plugins;
mod policy;
pub mod preview;
mod projects;
mod requests;
mod review;
mod rollout;
mod sharing;
mod skills;
mod strict;
mod usage;
mod workspace;

use axum::{
    Json, Router,
    http::{StatusCode, header},
    middleware,
    response::IntoResponse,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;

use crate::{
    http::{App, problem},
    mcp, scim,
};

/// The answer to a PUT of a link, which is no error when the link exists.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Addition {
    pub added: bool,
}

/// The answer to a DELETE, which is no error when there is nothing to remove.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Removal {
    pub removed: bool,
}

/// The answer that shows a new secret, this once.
fn with_secret<T: Serialize>(created: T) -> impl IntoResponse {
    (StatusCode::CREATED, [(header::CACHE_CONTROL, "private, no-store")], Json(created))
}

/// Every route is described in the OpenAPI document, from which the access-matrix test takes its list.
fn described_routes() -> OpenApiRouter<App> {
    let workspace = [
        identity::routes(),
        plugins::routes(),
        rollout::routes(),
        review::routes(),
        policy::routes(),
        mirrors::routes(),
        evidence::routes(),
        requests::routes(),
        declared::routes(),
        sharing::routes(),
        collections::routes(),
        usage::routes(),
        skills::routes(),
        machines::routes(),
        projects::routes(),
        addresses::routes(),
        integrations::routes(),
    ]
    .into_iter()
    .fold(workspace::routes(), OpenApiRouter::merge);
    OpenApiRouter::new()
        .nest("/api/v1/workspaces/{ws}", workspace)
        .route_layer(middleware::from_fn(strict::refuse_unknown_inputs))
        .route_layer(middleware::from_fn(first_command::in_its_words))
        .merge(health::routes())
        .merge(feeds::routes())
        .merge(skills::metrics_routes())
        .merge(mcp::routes())
        .merge(openapi::routes())
        .merge(declared::schema_routes())
        .layer(middleware::map_response(problem::from_rejection))
        .merge(git::routes())
        .merge(scim::routes())
}

pub fn routes() -> Router<App> {
    Router::from(described_routes()).fallback(problem::no_such_route)
}
