//! The inventory, and the rules that act on it.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Removal,
    preview::{Answer, Changed, Preview, PreviewCaller, answer},
};
use crate::{
    access::Caller,
    http::{App, extract::JsonBody},
    platform::{
        error::Result,
        paging::{Page, Paging},
    },
    policy::{
        exceptions::{self, Exception, ExceptionTerms},
        rules::{self, RuleTerms, RuleView},
    },
    reports::inventory::{self, ExposedRecipient, InventoryQuery, Occurrences},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(search_inventory))
        .routes(routes!(list_exposed_recipients))
        .routes(routes!(list_rules))
        .routes(routes!(show_rule, put_rule, delete_rule))
        .routes(routes!(put_exception, remove_exception))
}

/// The versions that name a host or a package
#[utoipa::path(get, path = "/inventory", tag = "policy", params(InventoryQuery, Paging),
    responses((status = OK, body = Occurrences)))]
async fn search_inventory(
    State(app): State<App>,
    caller: Caller,
    Query(query): Query<InventoryQuery>,
    Query(paging): Query<Paging>,
) -> Result<Json<Occurrences>> {
    inventory::search(&app.registry.db, &caller, &query.condition()?, &paging).await.map(Json)
}

/// The members and machines that were sent those versions
#[utoipa::path(get, path = "/inventory/recipients", tag = "policy", params(InventoryQuery, Paging),
    responses((status = OK, body = Page<ExposedRecipient>)))]
async fn list_exposed_recipients(
    State(app): State<App>,
    caller: Caller,
    Query(query): Query<InventoryQuery>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<ExposedRecipient>>> {
    inventory::recipients(&app.registry.snapshots, &caller, &query.condition()?, &paging).await.map(Json)
}

/// List rules
#[utoipa::path(get, path = "/rules", tag = "policy", responses((status = OK, body = Page<RuleView>)))]
async fn list_rules(State(app): State<App>, caller: Caller) -> Result<Json<Page<RuleView>>> {
    rules::list(&app.registry.db, &caller).await.map(Page::whole).map(Json)
}

/// One rule, with its exceptions
#[utoipa::path(get, path = "/rules/{rule}", tag = "policy", responses((status = OK, body = RuleView)))]
async fn show_rule(
    State(app): State<App>,
    caller: Caller,
    Path((_, rule)): Path<(String, String)>,
) -> Result<Json<RuleView>> {
    rules::show(&app.registry.db, &caller, &rule).await.map(Json)
}

/// Make or replace a rule, for past and future versions
#[utoipa::path(put, path = "/rules/{rule}", tag = "policy", params(Preview), request_body = RuleTerms,
    responses((status = OK, body = Changed<RuleView>)))]
async fn put_rule(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, rule)): Path<(String, String)>,
    JsonBody(terms): JsonBody<RuleTerms>,
) -> Answer<RuleView> {
    answer(&caller, rules::put(&app.registry.snapshots, &caller.as_admin()?, &rule, terms).await?).await
}

/// Lift a rule, so that what it held or blocked is served again
#[utoipa::path(delete, path = "/rules/{rule}", tag = "policy", params(Preview),
    responses((status = OK, body = Changed<Removal>)))]
async fn delete_rule(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, rule)): Path<(String, String)>,
) -> Answer<Removal> {
    let removed = rules::delete(&app.registry.snapshots, &caller.as_admin()?, &rule).await?;
    answer(&caller, Removal { removed }).await
}

/// Except one plugin from a rule, until a date
#[utoipa::path(put, path = "/rules/{rule}/exceptions/{name}", tag = "policy", params(Preview),
    request_body = ExceptionTerms, responses((status = OK, body = Changed<Exception>)))]
async fn put_exception(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, rule, name)): Path<(String, String, String)>,
    JsonBody(terms): JsonBody<ExceptionTerms>,
) -> Answer<Exception> {
    answer(&caller, exceptions::put(&app.registry.snapshots, &caller.as_admin()?, &rule, &name, terms).await?).await
}

/// End an exception now
#[utoipa::path(delete, path = "/rules/{rule}/exceptions/{name}", tag = "policy", params(Preview),
    responses((status = OK, body = Changed<Removal>)))]
async fn remove_exception(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, rule, name)): Path<(String, String, String)>,
) -> Answer<Removal> {
    let removed = exceptions::remove(&app.registry.snapshots, &caller.as_admin()?, &rule, &name).await?;
    answer(&caller, Removal { removed }).await
}
