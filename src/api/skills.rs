//! Finding skills, the companion, and which skills are used.

use axum::{
    Json,
    body::Body,
    extract::{Path, Query, State},
    http::{HeaderMap, header},
    response::IntoResponse,
};
use tower_http::decompression::RequestDecompressionLayer;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Removal,
    preview::{Answer, Changed, Preview, PreviewCaller, answer},
};
use crate::{
    access::Caller,
    http::{
        App,
        extract::{self, JsonBody},
    },
    mcp::companion::{self, CompanionTerms, PublishedCompanion},
    platform::{
        error::Result,
        paging::{Page, Paging},
    },
    reports::uses::{
        self, DailyUses, SkillUses, UsesQuery, metrics,
        unused::{self, UnusedDefaults},
    },
    search::skills::{Asker, FoundSkill, SkillQuery},
    sharing::defaults,
};

/// After decompression. A short run of Codex sends some 140 kB.
const LARGEST_METRICS: usize = 2 << 20;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(search_skills))
        .routes(routes!(publish_companion))
        .routes(routes!(list_uses))
        .routes(routes!(list_own_uses))
        .routes(routes!(list_daily_uses))
        .routes(routes!(list_unused_defaults))
        .routes(routes!(stop_default))
}

pub fn metrics_routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(report_metrics)).layer(RequestDecompressionLayer::new())
}

/// The skills, commands and agents that answer a request, the best first
#[utoipa::path(get, path = "/skills", tag = "skills", params(SkillQuery, Paging), responses((status = OK, body = Page<FoundSkill>)))]
async fn search_skills(
    State(app): State<App>,
    caller: Caller,
    Query(query): Query<SkillQuery>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<FoundSkill>>> {
    app.search.skills(&caller, Asker::Person, query.q, &paging).await.map(Json)
}

/// Publish or update the plugin that connects clients to skills on demand
#[utoipa::path(post, path = "/companion", tag = "skills", request_body = Option<CompanionTerms>,
    responses((status = OK, body = PublishedCompanion)))]
async fn publish_companion(
    State(app): State<App>,
    caller: Caller,
    JsonBody(terms): JsonBody<CompanionTerms>,
) -> Result<Json<PublishedCompanion>> {
    companion::publish(&app, &caller.as_admin_to("publish the companion")?, terms).await.map(Json)
}

/// How often each skill was used, the most used first
#[utoipa::path(get, path = "/uses", tag = "skills", params(UsesQuery), responses((status = OK, body = Page<SkillUses>)))]
async fn list_uses(
    State(app): State<App>,
    caller: Caller,
    Query(query): Query<UsesQuery>,
) -> Result<Json<Page<SkillUses>>> {
    uses::totals(app.with_uses_written().await?, &caller, &query).await.map(Page::whole).map(Json)
}

/// All the uses that are kept about the caller
#[utoipa::path(get, path = "/uses/mine", tag = "skills", responses((status = OK, body = Page<DailyUses>)))]
async fn list_own_uses(State(app): State<App>, caller: Caller) -> Result<Json<Page<DailyUses>>> {
    uses::own(app.with_uses_written().await?, &caller).await.map(Page::whole).map(Json)
}

/// A plugin's uses, by day and skill
#[utoipa::path(get, path = "/plugins/{name}/uses", tag = "skills", params(UsesQuery), responses((status = OK, body = Page<DailyUses>)))]
async fn list_daily_uses(
    State(app): State<App>,
    caller: Caller,
    Path((_, name)): Path<(String, String)>,
    Query(query): Query<UsesQuery>,
) -> Result<Json<Page<DailyUses>>> {
    uses::by_day(app.with_uses_written().await?, &caller, &name, &query).await.map(Page::whole).map(Json)
}

/// The default plugins that nobody has used in 30 days, with what each costs a prompt
#[utoipa::path(get, path = "/uses/unused-defaults", tag = "skills", responses((status = OK, body = UnusedDefaults)))]
async fn list_unused_defaults(State(app): State<App>, caller: Caller) -> Result<Json<UnusedDefaults>> {
    unused::list(app.with_uses_written().await?, &caller).await.map(Json)
}

/// Stop making a plugin a default, and leave it shared
#[utoipa::path(delete, path = "/plugins/{name}/default", tag = "skills", params(Preview), responses((status = OK, body = Changed<Removal>)))]
async fn stop_default(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, name)): Path<(String, String)>,
) -> Answer<Removal> {
    answer(&caller, Removal { removed: defaults::stop(&app.registry.snapshots, &caller, &name).await? }).await
}

/// Take a client's OpenTelemetry metrics, keep the uses of skills in them, and drop the rest
#[utoipa::path(post, path = "/{ws}/otlp/v1/metrics", tag = "skills", request_body(content_type = "application/x-protobuf"),
    responses((status = OK, content_type = "application/x-protobuf")))]
async fn report_metrics(
    State(app): State<App>,
    Path(ws): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<impl IntoResponse> {
    let caller = app.registry.snapshots.authenticate_reporter(&ws, &extract::credential(&headers)).await?;
    let body = extract::small_body(body, LARGEST_METRICS).await?;
    metrics::count(&app.uses, &app.registry.db, &caller, body).await?;
    Ok([(header::CONTENT_TYPE, "application/x-protobuf")])
}
