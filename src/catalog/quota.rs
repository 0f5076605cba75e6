//! How much a workspace may store.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{PgConnection, PgExecutor, PgPool};
use utoipa::ToSchema;

use crate::{
    access::{Caller, Change, Snapshots, model::WorkspaceId, permission::Admin},
    platform::error::{Code, Result},
};

/// In bytes.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Room)]
pub struct StorageUsage {
    /// By each version's archive and served files.
    pub used: u64,
    /// Null if the operator has set none.
    pub quota: Option<u64>,
}

impl StorageUsage {
    pub fn in_words(&self) -> String {
        let quota = self.quota.map_or(", and there is no quota".into(), |quota| format!(" of {}", ByteSize(quota)));
        format!("The published versions take {}{quota}.", ByteSize(self.used))
    }
}

pub async fn show(db: &PgPool, caller: &Caller) -> Result<StorageUsage> {
    caller.may_audit("see the workspace's settings")?;
    usage(db, caller.snapshot.workspace.id).await
}

/// For the operator. What is stored stays, also above a lower quota.
pub async fn set(snapshots: &Snapshots, admin: &Admin, quota: Option<u64>) -> Result<()> {
    let mut change = Change::begin(snapshots, admin).await?;
    let workspace = &admin.caller().snapshot.workspace;
    let bytes = quota.map(|bytes| i64::try_from(bytes).unwrap_or(i64::MAX));
    sqlx::query!("update workspaces set storage_quota = $2 where id = $1", workspace.id.0, bytes)
        .execute(change.db())
        .await?;
    change.commit("workspace.quota", &workspace.name, json!({ "bytes": bytes })).await
}

/// Under the workspace's lock, two publishes cannot both take the last room.
pub(super) async fn check(db: &mut PgConnection, workspace: WorkspaceId, needed: u64) -> Result<()> {
    let quota = sqlx::query_scalar!("select storage_quota from workspaces where id = $1", workspace.0);
    let Some(quota) = quota.fetch_one(&mut *db).await? else { return Ok(()) };
    let usage = usage(db, workspace).await?;
    if usage.used + needed > quota as u64 {
        return Err(Code::QuotaExceeded.because(format!(
            "The workspace has no room for {} more. {} Ask an admin to delete old versions, or the operator for more.",
            ByteSize(needed),
            usage.in_words()
        )));
    }
    Ok(())
}

async fn usage(db: impl PgExecutor<'_>, workspace: WorkspaceId) -> Result<StorageUsage> {
    let row = sqlx::query!(
        "with kept as (
             select v.id, archive_size
             from versions v
             join plugins p on p.id = plugin_id
             where workspace_id = $1 and not is_deleted
         )
         select storage_quota,
             (select sum(archive_size) from kept)::bigint
                 + (select sum(objects_size) from builds join kept on kept.id = version_id)::bigint as used
         from workspaces
         where id = $1",
        workspace.0
    );
    let row = row.fetch_one(db).await?;
    Ok(StorageUsage { used: row.used.unwrap_or(0) as u64, quota: row.storage_quota.map(|bytes| bytes as u64) })
}
