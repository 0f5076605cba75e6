//! The upstream repositories that the server follows.

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::Removal;
use crate::{
    access::Caller,
    http::{App, extract::JsonBody},
    mirrors::{
        settings::{self, MirrorTerms},
        status::{self, MirrorView},
    },
    platform::{error::Result, paging::Page},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_mirrors))
        .routes(routes!(show_mirror, put_mirror, delete_mirror))
        .routes(routes!(run_mirror))
}

/// List mirrors
#[utoipa::path(get, path = "/mirrors", tag = "mirrors", responses((status = OK, body = Page<MirrorView>)))]
async fn list_mirrors(State(app): State<App>, caller: Caller) -> Result<Json<Page<MirrorView>>> {
    status::list(&app.registry.db, &caller).await.map(Page::whole).map(Json)
}

/// One mirror, with its last run and what upstream offers
#[utoipa::path(get, path = "/mirrors/{mirror}", tag = "mirrors", responses((status = OK, body = MirrorView)))]
async fn show_mirror(
    State(app): State<App>,
    caller: Caller,
    Path((_, mirror)): Path<(String, String)>,
) -> Result<Json<MirrorView>> {
    status::show(&app.registry.snapshots, &caller, &mirror).await.map(Json)
}

/// Add a mirror or replace its settings, and queue a run
#[utoipa::path(put, path = "/mirrors/{mirror}", tag = "mirrors", request_body = MirrorTerms,
    responses((status = OK, body = MirrorView)))]
async fn put_mirror(
    State(app): State<App>,
    caller: Caller,
    Path((_, mirror)): Path<(String, String)>,
    JsonBody(terms): JsonBody<MirrorTerms>,
) -> Result<Json<MirrorView>> {
    settings::put(&app.registry, &caller.as_admin()?, &mirror, terms).await?;
    status::show(&app.registry.snapshots, &caller, &mirror).await.map(Json)
}

/// Stop following an upstream; its plugins stay
#[utoipa::path(delete, path = "/mirrors/{mirror}", tag = "mirrors", responses((status = OK, body = Removal)))]
async fn delete_mirror(
    State(app): State<App>,
    caller: Caller,
    Path((_, mirror)): Path<(String, String)>,
) -> Result<Json<Removal>> {
    let removed = settings::delete(&app.registry.snapshots, &caller.as_admin()?, &mirror).await?;
    Ok(Json(Removal { removed }))
}

/// Queue a run now
#[utoipa::path(post, path = "/mirrors/{mirror}/run", tag = "mirrors", responses((status = ACCEPTED, body = MirrorView)))]
async fn run_mirror(
    State(app): State<App>,
    caller: Caller,
    Path((_, mirror)): Path<(String, String)>,
) -> Result<(StatusCode, Json<MirrorView>)> {
    settings::queue_run(&app.registry.snapshots, &caller.as_admin()?, &mirror).await?;
    Ok((StatusCode::ACCEPTED, Json(status::show(&app.registry.snapshots, &caller, &mirror).await?)))
}
