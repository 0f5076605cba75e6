//! Who has what, and what it costs them.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::App;
use crate::{
    access::Caller,
    platform::{error::Result, paging::Page},
    usage::{
        adoption::{self, Adoption},
        budget::{self, Budget, Extent},
        fleet::{self, Machine, Patience},
    },
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(show_adoption)).routes(routes!(list_machines)).routes(routes!(show_budget))
}

/// Which version of a plugin each machine last fetched
#[utoipa::path(get, path = "/plugins/{name}/usage", tag = "usage", responses((status = OK, body = Adoption)))]
async fn show_adoption(
    State(app): State<App>,
    caller: Caller,
    Path((_, name)): Path<(String, String)>,
) -> Result<Json<Adoption>> {
    adoption::of(&app.registry.snapshots, &caller, &name).await.map(Json)
}

/// Each token's last sync, and the members who never connected
#[utoipa::path(get, path = "/machines", tag = "usage", params(Patience),
    responses((status = OK, body = Page<Machine>)))]
async fn list_machines(
    State(app): State<App>,
    caller: Caller,
    Query(patience): Query<Patience>,
) -> Result<Json<Page<Machine>>> {
    fleet::list(&app.registry.snapshots, &caller, patience).await.map(Page::whole).map(Json)
}

/// What a set of plugins takes of Codex's skill list
#[utoipa::path(get, path = "/budget/{subject}", tag = "usage", params(Extent), responses((status = OK, body = Budget)))]
async fn show_budget(
    State(app): State<App>,
    caller: Caller,
    Path((_, subject)): Path<(String, String)>,
    Query(extent): Query<Extent>,
) -> Result<Json<Budget>> {
    budget::of(&app.registry.db, &caller, &subject, extent).await.map(Json)
}
