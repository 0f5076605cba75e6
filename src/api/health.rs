//! For supervisors and load balancers.

use std::time::Duration;

use axum::extract::State;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::App;
use crate::platform::error::{Error, Result};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(alive)).routes(routes!(ready))
}

/// Whether the process answers
#[utoipa::path(get, path = "/healthz", tag = "server", security(()), responses((status = OK, body = String)))]
async fn alive() -> &'static str {
    "ok\n"
}

/// Whether the server reaches its database
#[utoipa::path(get, path = "/readyz", tag = "server", security(()), responses((status = OK, body = String)))]
async fn ready(State(app): State<App>) -> Result<&'static str> {
    let probe = sqlx::query!("select from workspaces limit 1").execute(&app.registry.db);
    tokio::time::timeout(Duration::from_secs(2), probe)
        .await
        .map_err(|late| Error::unavailable("database", late))??;
    Ok("ok\n")
}
