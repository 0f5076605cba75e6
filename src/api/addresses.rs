//! Where the workspace is, and where it was.

use axum::{
    Json,
    extract::{Path, State},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    access::Caller,
    http::App,
    identity::addresses::{self, CurrentAddress, FormerAddresses},
    platform::error::Result,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(current_address)).routes(routes!(former_addresses))
}

/// The workspace's address under the server's public URL
///
/// It does not say whether the workspace exists.
#[utoipa::path(get, path = "/address", tag = "machines", security(()), responses((status = OK, body = CurrentAddress)))]
async fn current_address(State(app): State<App>, Path(ws): Path<String>) -> Json<CurrentAddress> {
    Json(CurrentAddress { url: app.registry.public_url.workspace(&ws) })
}

/// The addresses that the workspace had before
#[utoipa::path(get, path = "/address/former", tag = "machines", responses((status = OK, body = FormerAddresses)))]
async fn former_addresses(State(app): State<App>, caller: Caller) -> Result<Json<FormerAddresses>> {
    addresses::former(&app.registry.public_url, &app.former_urls, &caller).map(Json)
}
