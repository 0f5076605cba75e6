//! After an upgrade, inspects the stored versions again, so that findings, verdicts and powers describe what is served.

use std::{collections::HashMap, time::Duration};

use serde_json::json;
use sqlx::{PgExecutor, PgPool, types::Json};

use super::{Inspection, retranslate::StoredVersion};
use crate::{
    access::{
        Caller, Change, Registry,
        model::{BuildId, Plugin, Version, Workspace, WorkspaceId},
    },
    catalog::browse,
    jobs::{Job, Kind, Next},
    package::{prose::ActiveParts, report::Code},
    platform::error::{self, Error, Result},
    translator::REVISION,
};

/// Versions in one transaction.
const BATCH: usize = 50;

/// In place of a translator's revision, for a version that could not be inspected.
pub(super) const FAILED: i32 = 0;

/// At each start. What failed is tried once more, since its cause may have passed.
pub async fn enqueue_all(db: &PgPool) -> Result<()> {
    sqlx::query!("update inspections set translator = 1 where translator = $1", FAILED).execute(db).await?;
    let workspaces = sqlx::query_scalar!(
        "select distinct workspace_id
         from inspections i
         join builds b on b.id = build_id
         join plugins p on p.id = plugin_id
         where i.translator < $1",
        REVISION as i32
    );
    for workspace in workspaces.fetch_all(db).await? {
        Job::new(Kind::RefreshInspections, workspace).enqueue(db).await?;
    }
    Ok(())
}

/// The builds that today's translator has not inspected, each with the revision that did, or [`FAILED`].
pub(super) async fn stale_builds(db: impl PgExecutor<'_>, workspace: WorkspaceId) -> Result<HashMap<BuildId, i32>> {
    let rows = sqlx::query!(
        "select build_id, i.translator
         from inspections i
         join builds b on b.id = build_id
         join plugins p on p.id = plugin_id
         where workspace_id = $1 and i.translator < $2",
        workspace.0,
        REVISION as i32
    );
    Ok(rows.fetch_all(db).await?.into_iter().map(|row| (BuildId(row.build_id), row.translator)).collect())
}

/// One batch, with what members get now first.
pub async fn run(registry: &Registry, workspace: WorkspaceId) -> Result<Next> {
    let Some(snapshot) = registry.snapshots.reread_by_id(workspace).await? else {
        return Ok(Next::Done);
    };
    let mut stale = stale_builds(&registry.db, workspace).await?;
    stale.retain(|_, translator| *translator != FAILED);
    let versions = snapshot
        .plugins
        .values()
        .flat_map(|plugin| plugin.versions.iter().rev().enumerate().map(move |(age, version)| (age, plugin, version)));
    let mut batch: Vec<_> =
        versions.filter(|(.., version)| !version.is_deleted && stale.contains_key(&version.build.id)).collect();
    if batch.is_empty() {
        return Ok(Next::Done);
    }
    batch.sort_by_key(|&(age, ..)| age);
    batch.truncate(BATCH);

    let mut inspected = Vec::new();
    for (_, plugin, version) in batch {
        inspected.push((plugin, version, inspect(registry, &snapshot.workspace, plugin, version).await?));
    }
    let translator = Caller::system(snapshot.clone(), "(upgrade)").as_admin()?;
    let mut change = Change::begin(&registry.snapshots, &translator).await?;
    let now = change.snapshot();
    for (plugin, version, inspection) in &inspected {
        // What was read from a version that has been deleted meanwhile must not come back.
        let current = now.plugins[&plugin.name].version(&version.number);
        if current.is_some_and(|current| !current.is_deleted && current.build.id == version.build.id) {
            inspection.store(&mut change, version.build.id).await?;
        }
    }
    let outdated = inspected.iter().filter(|(.., inspection)| inspection.difference.is_some()).count();
    let details = json!({ "translator": REVISION, "versions": inspected.len(), "outdated": outdated });
    change.commit("workspace.inspect", &now.workspace.name, details).await?;
    Ok(Next::AgainIn(Duration::ZERO))
}

/// A version that cannot be read, or that today's rules would refuse, keeps its report with a finding that says so.
pub(super) async fn inspect(
    registry: &Registry,
    workspace: &Workspace,
    plugin: &Plugin,
    version: &Version,
) -> Result<Inspection> {
    let inspected = async { StoredVersion::open(registry, workspace, plugin, version).await?.inspect_served().await };
    match inspected.await {
        Err(error) if !error.is(error::Code::Unavailable) => kept(&registry.db, version, &error).await,
        inspected => inspected,
    }
}

async fn kept(db: &PgPool, version: &Version, cause: &Error) -> Result<Inspection> {
    let mut report = browse::report_of(db, version).await?;
    report.findings.retain(|finding| finding.code != Code::NotInspected.as_str());
    let message = format!("This report is an earlier Plugyard's, since this one cannot inspect the version: {cause}");
    report.findings.insert(0, Code::NotInspected.on_plugin(message));
    let parts = sqlx::query_scalar!(
        r#"select active_parts as "parts: Json<ActiveParts>" from inspections where build_id = $1"#,
        version.build.id.0
    );
    Ok(Inspection { report, active_parts: parts.fetch_one(db).await?.0, facts: None, difference: None })
}
