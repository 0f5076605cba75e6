//! What a directory keeps here through SCIM: `people` and `teams`, and the token that it does so with.

pub mod groups;
pub mod users;

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    access::{
        Caller, Change, Credential, Event, Registry, Snapshots, model::Manager, permission::Admin, token_hash,
        token_secret,
    },
    platform::error::Result,
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DirectoryView {
    /// SCIM's base URL.
    pub url: String,
    /// Whether there is a token.
    pub connected: bool,
    /// Only when it is made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

pub fn url(registry: &Registry, caller: &Caller) -> String {
    format!("{}/scim/v2/{}", registry.public_url, caller.snapshot.workspace.name)
}

pub async fn show(registry: &Registry, caller: &Caller) -> Result<DirectoryView> {
    caller.may_audit("see the directory's settings")?;
    let hash =
        sqlx::query_scalar!("select scim_token_sha256 from workspaces where id = $1", caller.snapshot.workspace.id.0);
    Ok(DirectoryView {
        url: url(registry, caller),
        connected: hash.fetch_one(&registry.db).await?.is_some(),
        token: None,
    })
}

/// The token opens SCIM alone, and replaces the one before. It does not expire: leavers would then keep their access.
pub async fn connect(registry: &Registry, admin: &Admin) -> Result<DirectoryView> {
    let mut change = Change::begin(&registry.snapshots, admin).await?;
    let workspace = &admin.caller().snapshot.workspace;
    let token = token_secret()?;
    sqlx::query!("update workspaces set scim_token_sha256 = $2 where id = $1", workspace.id.0, token_hash(&token))
        .execute(change.db())
        .await?;
    change.commit("scim.connect", &workspace.name, json!({})).await?;
    Ok(DirectoryView { url: url(registry, admin.caller()), connected: true, token: Some(token) })
}

/// Members stay as they are, and the directory's groups can be changed by hand. Returns whether that changed anything.
pub async fn disconnect(snapshots: &Snapshots, admin: &Admin) -> Result<bool> {
    let mut change = Change::begin(snapshots, admin).await?;
    let snapshot = change.snapshot();
    let ended = sqlx::query!(
        "update workspaces
         set scim_token_sha256 = null
         where id = $1 and scim_token_sha256 is not null",
        snapshot.workspace.id.0
    );
    let had_token = ended.execute(change.db()).await?.rows_affected() == 1;
    let mut events =
        Vec::from_iter(had_token.then(|| Event::new("scim.disconnect", &snapshot.workspace.name, json!({}))));
    for (&id, _) in snapshot.managed_groups.iter().filter(|&(_, &manager)| manager == Manager::Scim) {
        events.extend(super::groups::write_manager(&mut change, id, None).await?);
    }
    // The next directory gets ids that it cannot confuse with users'.
    sqlx::query!("update groups set has_numeric_scim_id = false where workspace_id = $1", snapshot.workspace.id.0)
        .execute(change.db())
        .await?;
    let has_changed = !events.is_empty();
    change.commit_all(events).await.map(|()| has_changed)
}

/// By the workspace's SCIM token, or by an admin's.
pub async fn authenticate(snapshots: &Snapshots, workspace: &str, credential: Credential) -> Result<Caller> {
    let Credential::Token(secret) = &credential else { return Err(Credential::missing()) };
    let home =
        sqlx::query_scalar!("select name from workspaces where scim_token_sha256 = $1", token_hash(secret.trim()));
    if home.fetch_optional(&snapshots.db).await?.is_some_and(|home| home == workspace) {
        return Ok(Caller::system(snapshots.get(workspace).await?.ok_or_else(Credential::missing)?, "(scim)"));
    }
    let caller = snapshots.authenticate(workspace, &credential).await?.active()?;
    caller.as_admin()?;
    Ok(caller)
}
