//! Deleting for good, as for a leaked secret. It is a recall after which the files, and all that was read from them,
//! are gone. What stays is each version's number, the tombstone, and the record of who was sent what.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::types::Json;
use utoipa::ToSchema;

use super::{lifecycle::Decision, orphans};
use crate::{
    access::{
        Caller, Change, Registry, Snapshots,
        model::{Plugin, Version},
        permission::Maintainer,
    },
    package::version::VersionNumber,
    platform::{error::Result, words::count},
    policy::matches,
    translator::{self, report::Report},
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Deletion {
    /// Those that were not deleted already.
    pub versions: Vec<VersionNumber>,
    /// Whether their files wait for a backup to end, or for storage to come back. They are served to nobody.
    pub still_stored: bool,
}

impl Deletion {
    pub fn in_words(&self, plugin: &str) -> String {
        let delay = if self.still_stored { " The files leave storage once it is free and in reach." } else { "" };
        format!("Deleted {} of {plugin}, for good.{delay}", count(self.versions.len(), "version"))
    }
}

pub fn permit(caller: &Caller, name: &str) -> Result<Maintainer> {
    let maintainer = caller.as_maintainer(name)?;
    caller.as_admin_to("delete for good")?;
    Ok(maintainer)
}

/// One version, or all of them with the plugin's grants.
pub async fn delete(
    registry: &Registry,
    caller: &Caller,
    name: &str,
    number: Option<&str>,
    decision: Decision,
) -> Result<Deletion> {
    let mut deletion = delete_records(&registry.snapshots, caller, name, number, decision).await?;
    // If storage is down or a backup runs, the next tidying does it.
    let _ = orphans::collect(&registry.db, &registry.storage).await;
    deletion.still_stored = orphans::is_any_due(&registry.db).await.unwrap_or(true);
    Ok(deletion)
}

/// The same, but the files wait for the next collection.
pub async fn delete_records(
    snapshots: &Snapshots,
    caller: &Caller,
    name: &str,
    number: Option<&str>,
    decision: Decision,
) -> Result<Deletion> {
    let (mut change, maintainer) = Change::begin_as(snapshots, caller, |caller| permit(caller, name)).await?;
    let plugin = maintainer.plugin();
    let reason = decision.optional_reason()?;
    let only = number.map(|number| change.caller.version(plugin, number)).transpose()?;
    let mut deletion = Deletion { versions: Vec::new(), still_stored: false };
    for version in only.map_or(&plugin.versions[..], std::slice::from_ref).iter().filter(|version| !version.is_deleted)
    {
        erase(&mut change, plugin, version, reason).await?;
        deletion.versions.push(version.number.clone());
    }
    if only.is_none() {
        sqlx::query!(
            "with grants as (delete from grants where plugin_id = $1),
             collected as (delete from collection_plugins where plugin_id = $1),
             counted as (delete from skill_uses where plugin_id = $1)
             update plugins
             set deprecation = null, successor_id = null, withdrawn_up_to = null
             where id = $1",
            plugin.id.0
        )
        .execute(change.db())
        .await?;
    } else if deletion.versions.is_empty() {
        return Ok(deletion);
    }
    let details =
        json!({ "version": only.map(|version| &version.number), "versions": deletion.versions, "reason": reason });
    change.commit(if only.is_some() { "version.delete" } else { "plugin.delete" }, name, details).await?;
    Ok(deletion)
}

async fn erase(change: &mut Change<'_>, plugin: &Plugin, version: &Version, reason: Option<&str>) -> Result<()> {
    let blank = Report::blank(plugin.name.clone(), version.number.clone(), "This version was deleted.");
    sqlx::query!(
        "with orphaned as (insert into loose_objects select storage_key, now() from builds where version_id = $1),
         described as (update builds set about = $2, held_because = '{}' where version_id = $1)
         update versions
         set is_deleted = true, state = 'recalled', held_because = '{}', origin = null,
             origin_commit = null, provenance = null, upstream_commits = '[]', notes = null, listed_category = null,
             reason = case when state = 'recalled' then reason else $3 end,
             decided_at = case when state = 'recalled' then decided_at else clock_timestamp() end
         where id = $1",
        version.id.0,
        Json(&blank.about) as _,
        reason.unwrap_or("Deleted")
    )
    .execute(change.db())
    .await?;
    sqlx::query!(
        "update inspections
         set report = $2, translator = $3, active_parts = '{}', difference = null, mcp_servers = '{}', icon = null,
             skill_count = 0, category = null, dependencies = '{}'
         where build_id in (select id from builds where version_id = $1)",
        version.id.0,
        Json(&blank) as _,
        translator::REVISION as i32
    )
    .execute(change.db())
    .await?;
    let workspace = change.snapshot().workspace.id;
    matches::record(change.db(), workspace, plugin.id, version.id, &[]).await?;
    Ok(())
}
