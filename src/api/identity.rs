//! Members, groups and tokens.

use axum::{
    Json,
    body::Body,
    extract::{Path, Query, State},
    http::{StatusCode, header},
    response::IntoResponse,
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Addition, Removal,
    preview::{Answer, Changed, Preview, PreviewCaller, answer},
};
use crate::{
    access::Caller,
    http::{
        App,
        extract::{self, JsonBody},
    },
    identity::{
        connect,
        groups::{self, GroupUpdate, GroupView},
        members::{self, MemberUpdate, MemberView, NewMember},
        tokens::{self, CreatedToken, NewToken, OwnedToken, TokenView},
    },
    platform::{
        error::Result,
        paging::{Page, Paging},
    },
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_members, add_member))
        .routes(routes!(show_member, update_member, deactivate_member))
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
        .routes(routes!(list_all_tokens))
        .routes(routes!(redeem_code))
        .routes(routes!(list_groups))
        .routes(routes!(show_group, create_group, rename_group, delete_group))
        .routes(routes!(add_to_group, remove_from_group))
}

/// List members
#[utoipa::path(get, path = "/members", tag = "members", params(Paging), responses((status = OK, body = Page<MemberView>)))]
async fn list_members(caller: Caller, Query(paging): Query<Paging>) -> Result<Json<Page<MemberView>>> {
    members::list(&caller, &paging).map(Json)
}

/// Add a person or a service account
#[utoipa::path(post, path = "/members", tag = "members", request_body = NewMember,
    responses((status = CREATED, body = MemberView)))]
async fn add_member(
    State(app): State<App>,
    caller: Caller,
    JsonBody(new): JsonBody<NewMember>,
) -> Result<(StatusCode, Json<MemberView>)> {
    Ok((StatusCode::CREATED, Json(members::add(&app.registry.snapshots, &caller.as_admin()?, new).await?)))
}

/// One member
#[utoipa::path(get, path = "/members/{email}", tag = "members", responses((status = OK, body = MemberView)))]
async fn show_member(caller: Caller, Path((_, email)): Path<(String, String)>) -> Result<Json<MemberView>> {
    members::show(&caller, &email).map(Json)
}

/// Change a member's role or address, or reactivate them
#[utoipa::path(patch, path = "/members/{email}", tag = "members", params(Preview), request_body = MemberUpdate,
    responses((status = OK, body = Changed<MemberView>)))]
async fn update_member(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, email)): Path<(String, String)>,
    JsonBody(update): JsonBody<MemberUpdate>,
) -> Answer<MemberView> {
    answer(&caller, members::update(&app.registry.snapshots, &caller.as_admin()?, &email, update).await?).await
}

/// Deactivate a member, which withdraws their plugins
#[utoipa::path(delete, path = "/members/{email}", tag = "members", params(Preview),
    responses((status = OK, body = Changed<MemberView>)))]
async fn deactivate_member(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, email)): Path<(String, String)>,
) -> Answer<MemberView> {
    let update = MemberUpdate { active: Some(false), ..MemberUpdate::default() };
    answer(&caller, members::update(&app.registry.snapshots, &caller.as_admin()?, &email, update).await?).await
}

/// List a member's tokens
#[utoipa::path(get, path = "/members/{email}/tokens", tag = "tokens", responses((status = OK, body = Page<TokenView>)))]
async fn list_tokens(
    State(app): State<App>,
    caller: Caller,
    Path((_, email)): Path<(String, String)>,
) -> Result<Json<Page<TokenView>>> {
    tokens::list(&app.registry.snapshots, &caller, &email).await.map(Page::whole).map(Json)
}

/// Everyone's tokens that work, those that end first before the others
#[utoipa::path(get, path = "/tokens", tag = "tokens", responses((status = OK, body = Page<OwnedToken>)))]
async fn list_all_tokens(State(app): State<App>, caller: Caller) -> Result<Json<Page<OwnedToken>>> {
    tokens::all(&app.registry.snapshots, &caller).await.map(Page::whole).map(Json)
}

/// Make a token
#[utoipa::path(post, path = "/members/{email}/tokens", tag = "tokens", request_body = NewToken,
    responses((status = CREATED, body = CreatedToken)))]
async fn create_token(
    State(app): State<App>,
    caller: Caller,
    Path((_, email)): Path<(String, String)>,
    JsonBody(new): JsonBody<NewToken>,
) -> Result<impl IntoResponse> {
    let token = tokens::create(&app.registry.snapshots, &caller, &email, new).await?;
    Ok(super::with_secret(token))
}

/// Exchange a code from the Connect page for an install token
///
/// The body is the code, and the answer is the token, both as plain text.
#[utoipa::path(post, path = "/connect", tag = "tokens", security(()), request_body(content = String, content_type = "text/plain"),
    responses((status = CREATED, body = String, content_type = "text/plain")))]
async fn redeem_code(State(app): State<App>, Path(ws): Path<String>, body: Body) -> Result<impl IntoResponse> {
    let code = extract::small_body(body, 1024).await?;
    let created = connect::redeem(&app.registry.snapshots, &ws, &String::from_utf8_lossy(&code)).await?;
    Ok((StatusCode::CREATED, [(header::CACHE_CONTROL, "private, no-store")], created.token))
}

/// Revoke a token, which withdraws the plugins of the machine that has it
#[utoipa::path(delete, path = "/members/{email}/tokens/{id}", tag = "tokens", responses((status = OK, body = Removal)))]
async fn revoke_token(
    State(app): State<App>,
    caller: Caller,
    Path((_, email, id)): Path<(String, String, i64)>,
) -> Result<Json<Removal>> {
    Ok(Json(Removal { removed: tokens::revoke(&app.registry.snapshots, &caller, &email, id).await? }))
}

/// List groups
#[utoipa::path(get, path = "/groups", tag = "groups", responses((status = OK, body = Page<GroupView>)))]
async fn list_groups(caller: Caller) -> Result<Json<Page<GroupView>>> {
    groups::list(&caller).map(Page::whole).map(Json)
}

/// One group
#[utoipa::path(get, path = "/groups/{group}", tag = "groups", responses((status = OK, body = GroupView)))]
async fn show_group(caller: Caller, Path((_, group)): Path<(String, String)>) -> Result<Json<GroupView>> {
    groups::show(&caller, &group).map(Json)
}

/// Create a group, unless it exists
#[utoipa::path(put, path = "/groups/{group}", tag = "groups", responses((status = OK, body = GroupView)))]
async fn create_group(
    State(app): State<App>,
    caller: Caller,
    Path((_, group)): Path<(String, String)>,
) -> Result<Json<GroupView>> {
    groups::create(&app.registry.snapshots, &caller.as_admin()?, &group).await.map(Json)
}

/// Rename a group
#[utoipa::path(patch, path = "/groups/{group}", tag = "groups", request_body = GroupUpdate,
    responses((status = OK, body = GroupView)))]
async fn rename_group(
    State(app): State<App>,
    caller: Caller,
    Path((_, group)): Path<(String, String)>,
    JsonBody(update): JsonBody<GroupUpdate>,
) -> Result<Json<GroupView>> {
    groups::rename(&app.registry.snapshots, &caller.as_admin()?, &group, update).await.map(Json)
}

/// Delete a group, with its grants
#[utoipa::path(delete, path = "/groups/{group}", tag = "groups", params(Preview),
    responses((status = OK, body = Changed<Removal>)))]
async fn delete_group(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, group)): Path<(String, String)>,
) -> Answer<Removal> {
    let removed = groups::delete(&app.registry.snapshots, &caller.as_admin()?, &group).await?;
    answer(&caller, Removal { removed }).await
}

/// Put a member in a group
#[utoipa::path(put, path = "/groups/{group}/members/{email}", tag = "groups", responses((status = OK, body = Addition)))]
async fn add_to_group(
    State(app): State<App>,
    caller: Caller,
    Path((_, group, email)): Path<(String, String, String)>,
) -> Result<Json<Addition>> {
    Ok(Json(Addition {
        added: groups::set_membership(&app.registry.snapshots, &caller.as_admin()?, &group, &email, true).await?,
    }))
}

/// Take a member out of a group
#[utoipa::path(delete, path = "/groups/{group}/members/{email}", tag = "groups", responses((status = OK, body = Removal)))]
async fn remove_from_group(
    State(app): State<App>,
    caller: Caller,
    Path((_, group, email)): Path<(String, String, String)>,
) -> Result<Json<Removal>> {
    Ok(Json(Removal {
        removed: groups::set_membership(&app.registry.snapshots, &caller.as_admin()?, &group, &email, false).await?,
    }))
}
