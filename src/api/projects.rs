//! What `plugyard project` and `plugyard sync --locked` call.

use axum::{
    Json,
    extract::{Path, State},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    access::{Caller, Principal},
    catalog::lockable::{self, LockCheck, LockStatus, LockableVersion},
    http::{App, extract::JsonBody},
    platform::{error::Result, paging::Page},
};

/// Room for the locks of many projects.
const LARGEST_LIST: usize = 1 << 20;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_lockable_versions)).routes(routes!(check_lock))
}

/// The versions that the caller may put in a lock, the best first
#[utoipa::path(get, path = "/plugins/{name}/lockable", tag = "machines",
    responses((status = OK, body = Page<LockableVersion>)))]
async fn list_lockable_versions(
    State(app): State<App>,
    caller: Caller,
    Path((_, name)): Path<(String, String)>,
) -> Result<Json<Page<LockableVersion>>> {
    lockable::of_plugin(&app.registry.db, &caller, &name).await.map(Page::whole).map(Json)
}

/// Whether the caller may still have the versions of a lock, and if not, why
///
/// A revoked token may ask too, and may have none.
#[utoipa::path(post, path = "/sync/lock", tag = "machines", request_body = LockCheck,
    responses((status = OK, body = Page<LockStatus>)))]
async fn check_lock(
    State(app): State<App>,
    principal: Principal,
    JsonBody(request): JsonBody<LockCheck, LARGEST_LIST>,
) -> Result<Json<Page<LockStatus>>> {
    lockable::check(&app.registry.db, &principal, request).await.map(Page::whole).map(Json)
}
