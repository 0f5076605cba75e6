//! What `plugyard login` and `plugyard sync` call, and the settings for managed devices.

use axum::{
    Json,
    extract::{Path, Query, State},
    http::HeaderMap,
    response::IntoResponse,
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Addition, first_command};
use crate::{
    access::{Caller, Principal},
    clients::settings::SettingsFile,
    feed::managed::{self, ManagedSettingsQuery},
    http::{App, extract::JsonBody},
    identity::{
        device::{self, BegunLogin, Claim, NewLogin},
        tokens::{self, CreatedToken},
    },
    platform::{error::Result, paging::Page},
    reports::sync::{self, Handover, Inventory, Plan, PlanRequest},
};

/// Room for some ten thousand copies.
const LARGEST_LIST: usize = 1 << 20;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(begin_login))
        .routes(routes!(finish_login))
        .routes(routes!(plan_sync))
        .routes(routes!(confirm_installed))
        .routes(routes!(take_over_machine))
        .routes(routes!(export_managed_settings))
}

/// Begin a login that a member approves in a browser
#[utoipa::path(post, path = "/device", tag = "machines", security(()), request_body = NewLogin,
    responses((status = CREATED, body = BegunLogin)))]
async fn begin_login(
    State(app): State<App>,
    Path(ws): Path<String>,
    JsonBody(new): JsonBody<NewLogin>,
) -> Result<impl IntoResponse> {
    let begun = device::begin(&app.registry, &ws, new).await?;
    Ok(super::with_secret(begun))
}

/// Take the token of an approved login
///
/// Until someone decides, the answer is the problem `authorization_pending`.
#[utoipa::path(post, path = "/device/token", tag = "machines", security(()), request_body = Claim,
    responses((status = CREATED, body = CreatedToken)))]
async fn finish_login(
    State(app): State<App>,
    Path(ws): Path<String>,
    JsonBody(claim): JsonBody<Claim>,
) -> Result<impl IntoResponse> {
    let created = device::finish(&app.registry.snapshots, &ws, claim).await?;
    Ok(super::with_secret(created))
}

/// What this machine should have, and which of its copies should go
///
/// A revoked token may ask too, and is told to discard everything.
#[utoipa::path(post, path = "/sync/plan", tag = "machines", request_body = PlanRequest,
    responses((status = OK, body = Plan)))]
async fn plan_sync(
    State(app): State<App>,
    principal: Principal,
    headers: HeaderMap,
    JsonBody(request): JsonBody<PlanRequest, LARGEST_LIST>,
) -> Result<Json<Plan>> {
    let url = app.registry.public_url.feed(&principal.snapshot().workspace.name);
    let commit = app.feeds.current(&principal).await?.commit;
    let mut plan = sync::plan(&app.registry.db, &principal, (url, commit), request).await?;
    // Its `sync` knows no builds: it compares a plan's `version` with what the clients have.
    if first_command::is_caller(&headers) {
        plan.plugins.iter_mut().for_each(|plugin| plugin.version = plugin.served_as().clone());
    }
    Ok(Json(plan))
}

/// Say which versions this machine has, for the reports
#[utoipa::path(put, path = "/sync/installed", tag = "machines", request_body = Inventory,
    responses((status = OK, body = Object)))]
async fn confirm_installed(
    State(app): State<App>,
    principal: Principal,
    JsonBody(inventory): JsonBody<Inventory, LARGEST_LIST>,
) -> Result<Json<serde_json::Value>> {
    sync::confirm(&app.registry.db, &principal, inventory).await?;
    Ok(Json(serde_json::json!({})))
}

/// Say that the caller's token has replaced another of theirs on a machine
///
/// If Connect or a login made the former token, it is revoked.
#[utoipa::path(post, path = "/sync/handover", tag = "machines", request_body = Handover,
    responses((status = OK, body = Addition)))]
async fn take_over_machine(
    State(app): State<App>,
    caller: Caller,
    JsonBody(handover): JsonBody<Handover>,
) -> Result<Json<Addition>> {
    let added = sync::take_over(&app.registry.db, &caller, &handover).await?;
    tokens::retire(&app.registry.snapshots, &caller, &handover.former_token).await?;
    Ok(Json(Addition { added }))
}

/// The settings that register this workspace in both clients, and enable an audience's defaults
#[utoipa::path(get, path = "/managed-settings", tag = "machines", params(ManagedSettingsQuery),
    responses((status = OK, body = Page<SettingsFile>)))]
async fn export_managed_settings(
    State(app): State<App>,
    caller: Caller,
    Query(query): Query<ManagedSettingsQuery>,
) -> Result<Json<Page<SettingsFile>>> {
    managed::export(&app.registry.public_url, &caller, &query).map(Page::whole).map(Json)
}
