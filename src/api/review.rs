//! The versions that wait, the decisions on them, and who may decide.

use axum::{
    Json,
    extract::{Path, State},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Addition, Removal,
    preview::{Answer, Changed, Preview, PreviewCaller, answer},
};
use crate::{
    access::{Caller, model::Duty, not_found},
    catalog::{
        lifecycle::{Decision, StateChange},
        review::{
            self, PendingReview,
            decision::{self, Batch, Decisions, Ruling},
            details::{self, ReviewDetails},
        },
    },
    http::{App, extract::JsonBody},
    platform::{error::Result, paging::Page},
    sharing::duties::{self, DutyView},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_reviews))
        .routes(routes!(show_review))
        .routes(routes!(approve))
        .routes(routes!(reject))
        .routes(routes!(approve_several))
        .routes(routes!(reject_several))
        .routes(routes!(list_duties))
        .routes(routes!(add_duty, remove_duty))
}

/// The versions that wait for a review, oldest first
#[utoipa::path(get, path = "/reviews", tag = "review", responses((status = OK, body = Page<PendingReview>)))]
async fn list_reviews(State(app): State<App>, caller: Caller) -> Result<Json<Page<PendingReview>>> {
    review::queue(&app.registry.db, &caller).await.map(Page::whole).map(Json)
}

/// What a reviewer needs beside the diff: findings, new hosts and packages, upstream's commits and recent recalls
#[utoipa::path(get, path = "/plugins/{name}/versions/{version}/review", tag = "review",
    responses((status = OK, body = ReviewDetails)))]
async fn show_review(
    State(app): State<App>,
    caller: Caller,
    Path((_, name, version)): Path<(String, String, String)>,
) -> Result<Json<ReviewDetails>> {
    let details = details::of(&app.registry.db, &caller, &name, &version).await?;
    details.map(Json).ok_or_else(|| not_found(format_args!("review of {name} {version}: it does not wait for one")))
}

/// Release a held version
#[utoipa::path(post, path = "/plugins/{name}/versions/{version}/approve", tag = "review", params(Preview),
    request_body = Option<Decision>, responses((status = OK, body = Changed<StateChange>)))]
async fn approve(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, name, version)): Path<(String, String, String)>,
    JsonBody(decision): JsonBody<Decision>,
) -> Answer<StateChange> {
    let decided =
        decision::decide(&app.registry.snapshots, &caller, Ruling::Approve, &name, &version, decision).await?;
    answer(&caller, decided).await
}

/// Turn a held version down
#[utoipa::path(post, path = "/plugins/{name}/versions/{version}/reject", tag = "review", params(Preview),
    request_body = Decision, responses((status = OK, body = Changed<StateChange>)))]
async fn reject(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, name, version)): Path<(String, String, String)>,
    JsonBody(decision): JsonBody<Decision>,
) -> Answer<StateChange> {
    let decided = decision::decide(&app.registry.snapshots, &caller, Ruling::Reject, &name, &version, decision).await?;
    answer(&caller, decided).await
}

/// Release several held versions, all or none
#[utoipa::path(post, path = "/reviews/approve", tag = "review", params(Preview), request_body = Batch,
    responses((status = OK, body = Changed<Decisions>)))]
async fn approve_several(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    JsonBody(batch): JsonBody<Batch>,
) -> Answer<Decisions> {
    answer(&caller, decision::decide_all(&app.registry.snapshots, &caller, Ruling::Approve, batch).await?).await
}

/// Turn several held versions down, all or none
#[utoipa::path(post, path = "/reviews/reject", tag = "review", params(Preview), request_body = Batch,
    responses((status = OK, body = Changed<Decisions>)))]
async fn reject_several(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    JsonBody(batch): JsonBody<Batch>,
) -> Answer<Decisions> {
    answer(&caller, decision::decide_all(&app.registry.snapshots, &caller, Ruling::Reject, batch).await?).await
}

/// Who reviews, and who audits, without being an admin
#[utoipa::path(get, path = "/duties", tag = "review", responses((status = OK, body = Page<DutyView>)))]
async fn list_duties(caller: Caller) -> Result<Json<Page<DutyView>>> {
    duties::list(&caller).map(Page::whole).map(Json)
}

/// Make a member or a group a reviewer or an auditor
#[utoipa::path(put, path = "/duties/{duty}/{who}", tag = "review", responses((status = OK, body = Addition)))]
async fn add_duty(
    State(app): State<App>,
    caller: Caller,
    Path((_, duty, who)): Path<(String, Duty, String)>,
) -> Result<Json<Addition>> {
    Ok(Json(Addition { added: duties::set(&app.registry.snapshots, &caller.as_admin()?, duty, &who, true).await? }))
}

/// Take that duty away
#[utoipa::path(delete, path = "/duties/{duty}/{who}", tag = "review", responses((status = OK, body = Removal)))]
async fn remove_duty(
    State(app): State<App>,
    caller: Caller,
    Path((_, duty, who)): Path<(String, Duty, String)>,
) -> Result<Json<Removal>> {
    Ok(Json(Removal { removed: duties::set(&app.registry.snapshots, &caller.as_admin()?, duty, &who, false).await? }))
}
