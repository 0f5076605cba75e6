//! Asking for things, and answering.

use axum::{
    Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::preview::{Answer, Changed, Preview, PreviewCaller, answer};
use crate::{
    access::Caller,
    catalog::lifecycle::Decision,
    http::{App, extract::JsonBody},
    platform::{
        error::Result,
        paging::{Page, Paging},
    },
    requests::{
        self, RequestState, RequestView, answering,
        asking::{self, NewRequest},
    },
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_requests, create_request))
        .routes(routes!(show_request, withdraw_request))
        .routes(routes!(approve_request))
        .routes(routes!(decline_request))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct RequestFilter {
    #[param(inline)]
    state: Option<RequestState>,
}

/// The caller's requests, and those that are theirs to answer, newest first
#[utoipa::path(get, path = "/requests", tag = "requests", params(RequestFilter, Paging),
    responses((status = OK, body = Page<RequestView>)))]
async fn list_requests(
    State(app): State<App>,
    caller: Caller,
    Query(filter): Query<RequestFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<RequestView>>> {
    requests::list(&app.registry.db, &caller, filter.state, &paging).await.map(Json)
}

/// Ask for a listed plugin, for a wider audience, or for a repository that is not here yet
#[utoipa::path(post, path = "/requests", tag = "requests", request_body = NewRequest,
    responses((status = CREATED, body = RequestView)))]
async fn create_request(
    State(app): State<App>,
    caller: Caller,
    JsonBody(new): JsonBody<NewRequest>,
) -> Result<(StatusCode, Json<RequestView>)> {
    Ok((StatusCode::CREATED, Json(asking::ask(&app.registry.snapshots, &caller, new).await?)))
}

/// One request, with its answer
#[utoipa::path(get, path = "/requests/{id}", tag = "requests", responses((status = OK, body = RequestView)))]
async fn show_request(
    State(app): State<App>,
    caller: Caller,
    Path((_, id)): Path<(String, i64)>,
) -> Result<Json<RequestView>> {
    requests::find(&app.registry.db, &caller, id).await.map(Json)
}

/// Withdraw one's own request, if it is open
#[utoipa::path(delete, path = "/requests/{id}", tag = "requests", responses((status = OK, body = RequestView)))]
async fn withdraw_request(
    State(app): State<App>,
    caller: Caller,
    Path((_, id)): Path<(String, i64)>,
) -> Result<Json<RequestView>> {
    asking::withdraw(&app.registry.snapshots, &caller, id).await.map(Json)
}

/// Make the grant, or the mirror, that a request asks for
#[utoipa::path(post, path = "/requests/{id}/approve", tag = "requests", params(Preview),
    request_body = Option<Decision>, responses((status = OK, body = Changed<RequestView>)))]
async fn approve_request(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, id)): Path<(String, i64)>,
    JsonBody(decision): JsonBody<Decision>,
) -> Answer<RequestView> {
    answer(&caller, answering::approve(&app.registry, &caller, id, decision).await?).await
}

/// Turn a request down
#[utoipa::path(post, path = "/requests/{id}/decline", tag = "requests", request_body = Option<Decision>,
    responses((status = OK, body = RequestView)))]
async fn decline_request(
    State(app): State<App>,
    caller: Caller,
    Path((_, id)): Path<(String, i64)>,
    JsonBody(decision): JsonBody<Decision>,
) -> Result<Json<RequestView>> {
    answering::decline(&app.registry, &caller, id, decision).await.map(Json)
}
