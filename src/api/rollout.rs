//! Moving channels, and taking versions back.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Removal,
    preview::{Answer, Changed, Preview, PreviewCaller, answer},
};
use crate::{
    access::{Caller, model::Deprecation},
    catalog::{
        builds::rebuild::{self, Rebuild, RebuildOptions},
        channels::{self, ChannelMove, ChannelTarget},
        lifecycle::{self, Decision, Recall, StateChange},
    },
    http::{App, extract::JsonBody},
    package::name::PluginName,
    platform::{error::Result, paging::Page},
    reports::exposure::{self, Exposure},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(set_channel, delete_channel))
        .routes(routes!(roll_back))
        .routes(routes!(rebuild_versions))
        .routes(routes!(yank, unyank))
        .routes(routes!(recall, show_exposure))
        .routes(routes!(end_withdrawal))
        .routes(routes!(deprecate, undeprecate))
}

/// Point a channel at a version, as to promote one
#[utoipa::path(put, path = "/plugins/{name}/channels/{channel}", tag = "rollout", params(Preview),
    request_body = ChannelTarget, responses((status = OK, body = Changed<ChannelMove>)))]
async fn set_channel(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, name, channel)): Path<(String, String, String)>,
    JsonBody(target): JsonBody<ChannelTarget>,
) -> Answer<ChannelMove> {
    answer(&caller, channels::set(&app.registry.snapshots, &caller, &name, &channel, target).await?).await
}

/// Delete a channel other than `stable`, with its history
#[utoipa::path(delete, path = "/plugins/{name}/channels/{channel}", tag = "rollout", params(Preview),
    responses((status = OK, body = Changed<Removal>)))]
async fn delete_channel(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, name, channel)): Path<(String, String, String)>,
) -> Answer<Removal> {
    let removed = channels::delete(&app.registry.snapshots, &caller, &name, &channel).await?;
    answer(&caller, Removal { removed }).await
}

/// Take a channel back to the lower version that it had before
#[utoipa::path(post, path = "/plugins/{name}/channels/{channel}/rollback", tag = "rollout", params(Preview),
    responses((status = OK, body = Changed<ChannelMove>)))]
async fn roll_back(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, name, channel)): Path<(String, String, String)>,
) -> Answer<ChannelMove> {
    answer(&caller, channels::roll_back(&app.registry.snapshots, &caller, &name, &channel).await?).await
}

/// Take a version off its channels; pins keep it
#[utoipa::path(post, path = "/plugins/{name}/versions/{version}/yank", tag = "rollout", params(Preview),
    request_body = Option<Decision>, responses((status = OK, body = Changed<StateChange>)))]
async fn yank(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, name, version)): Path<(String, String, String)>,
    JsonBody(decision): JsonBody<Decision>,
) -> Answer<StateChange> {
    answer(&caller, lifecycle::yank(&app.registry.snapshots, &caller, &name, &version, decision).await?).await
}

/// Put a yanked version back
#[utoipa::path(delete, path = "/plugins/{name}/versions/{version}/yank", tag = "rollout", params(Preview),
    request_body = Option<Decision>, responses((status = OK, body = Changed<StateChange>)))]
async fn unyank(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, name, version)): Path<(String, String, String)>,
    JsonBody(decision): JsonBody<Decision>,
) -> Answer<StateChange> {
    answer(&caller, lifecycle::unyank(&app.registry.snapshots, &caller, &name, &version, decision).await?).await
}

/// Take a version from everyone, for good
#[utoipa::path(post, path = "/plugins/{name}/versions/{version}/recall", tag = "rollout", params(Preview),
    request_body = Recall, responses((status = OK, body = Changed<StateChange>)))]
async fn recall(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, name, version)): Path<(String, String, String)>,
    JsonBody(recall): JsonBody<Recall>,
) -> Answer<StateChange> {
    answer(&caller, lifecycle::recall(&app.registry.snapshots, &caller, &name, &version, recall).await?).await
}

/// Everyone who was ever sent the version, and who has fetched a feed without it
#[utoipa::path(get, path = "/plugins/{name}/versions/{version}/recall", tag = "rollout",
    responses((status = OK, body = Exposure)))]
async fn show_exposure(
    State(app): State<App>,
    caller: Caller,
    Path((_, name, version)): Path<(String, String, String)>,
) -> Result<Json<Exposure>> {
    exposure::of(&app.registry.snapshots, &caller, &name, &version).await.map(Json)
}

/// End a withdrawal without a new version
#[utoipa::path(delete, path = "/plugins/{name}/withdrawal", tag = "rollout", params(Preview),
    responses((status = OK, body = Changed<Removal>)))]
async fn end_withdrawal(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, name)): Path<(String, String)>,
) -> Answer<Removal> {
    answer(&caller, Removal { removed: lifecycle::restore(&app.registry.snapshots, &caller, &name).await? }).await
}

/// A deprecation in an answer, which unlike a request has further fields.
#[derive(Serialize, ToSchema)]
struct Notice {
    message: String,
    successor: Option<PluginName>,
}

/// Tell everyone who gets a plugin that it is deprecated
#[utoipa::path(put, path = "/plugins/{name}/deprecation", tag = "rollout", params(Preview),
    request_body = Deprecation, responses((status = OK, body = Changed<Notice>)))]
async fn deprecate(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, name)): Path<(String, String)>,
    JsonBody(notice): JsonBody<Deprecation>,
) -> Answer<Notice> {
    lifecycle::deprecate(&app.registry.snapshots, &caller, &name, Some(&notice)).await?;
    answer(&caller, Notice { message: notice.message, successor: notice.successor }).await
}

/// Take that notice away
#[utoipa::path(delete, path = "/plugins/{name}/deprecation", tag = "rollout", params(Preview),
    responses((status = OK, body = Changed<Removal>)))]
async fn undeprecate(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, name)): Path<(String, String)>,
) -> Answer<Removal> {
    answer(&caller, Removal { removed: lifecycle::deprecate(&app.registry.snapshots, &caller, &name, None).await? })
        .await
}

/// Serve today's translation of the versions that an earlier one got differently
#[utoipa::path(post, path = "/rebuild", tag = "rollout", params(RebuildOptions),
    responses((status = OK, body = Page<Rebuild>)))]
async fn rebuild_versions(
    State(app): State<App>,
    caller: Caller,
    Query(options): Query<RebuildOptions>,
) -> Result<Json<Page<Rebuild>>> {
    let rebuilder = caller.as_rebuilder(options.plugin.as_deref())?;
    let rebuilds = match options.dry_run {
        true => rebuild::preview(&app.registry, &rebuilder).await?,
        false => rebuild::run(app.registry.clone(), rebuilder).await?,
    };
    Ok(Json(Page::whole(rebuilds)))
}
