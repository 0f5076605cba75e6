//! One plugin's exception to one rule. Each has a reason and an end.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::rules::{self, LONGEST_REASON};
use crate::{
    access::{Caller, Change, Event, Snapshots, model::WorkspaceId, permission::Admin},
    jobs::{Job, Kind, Next},
    platform::{error::Result, input, words},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ExceptionTerms {
    pub reason: String,
    pub expires_at: DateTime<Utc>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Exception {
    pub plugin: String,
    pub reason: String,
    pub expires_at: DateTime<Utc>,
}

impl Exception {
    pub fn in_words(&self) -> String {
        format!("{} is excepted until {}.", self.plugin, words::moment(self.expires_at))
    }
}

pub(super) async fn by_rule(db: &mut PgConnection, workspace: WorkspaceId) -> Result<HashMap<i64, Vec<Exception>>> {
    let rows = sqlx::query!(
        "select rule_id, name, reason, expires_at
         from rule_exceptions
         join plugins p on p.id = plugin_id
         where workspace_id = $1
         order by name",
        workspace.0
    );
    let mut exceptions = HashMap::<_, Vec<_>>::new();
    for row in rows.fetch_all(db).await? {
        let exception = Exception { plugin: row.name, reason: row.reason, expires_at: row.expires_at };
        exceptions.entry(row.rule_id).or_default().push(exception);
    }
    Ok(exceptions)
}

pub async fn put(
    snapshots: &Snapshots,
    admin: &Admin,
    rule: &str,
    plugin: &str,
    terms: ExceptionTerms,
) -> Result<Exception> {
    let mut change = Change::begin(snapshots, admin).await?;
    let (exception, event) = write(&mut change, rule, plugin, terms).await?;
    change.commit_all(vec![event]).await?;
    Ok(exception)
}

pub async fn write(
    change: &mut Change<'_>,
    rule: &str,
    plugin: &str,
    terms: ExceptionTerms,
) -> Result<(Exception, Event)> {
    change.caller.as_admin()?;
    let workspace = change.snapshot().workspace.id;
    let exception = Exception {
        plugin: plugin.into(),
        reason: input::label("reason", &terms.reason, LONGEST_REASON)?.into(),
        expires_at: input::expiry(terms.expires_at, change.caller.now)?,
    };
    let plugin = change.caller.plugin(plugin)?.id;
    let rule = rules::find(change.db(), workspace, rule).await?;
    let id = sqlx::query_scalar!(
        "insert into rule_exceptions (rule_id, plugin_id, reason, expires_at)
         values ($1, $2, $3, $4)
         on conflict (rule_id, plugin_id) do update set (reason, expires_at) = ($3, $4)
         returning id",
        rule.id,
        plugin.0,
        exception.reason,
        exception.expires_at
    );
    let id = id.fetch_one(change.db()).await?;
    Job::new(Kind::EndException, id).enqueue_for(change.db(), exception.expires_at).await?;
    let event = rules::event("rule.except", &rule.name, json!(exception));
    Ok((exception, event))
}

/// Returns whether there was one.
pub async fn remove(snapshots: &Snapshots, admin: &Admin, rule: &str, plugin: &str) -> Result<bool> {
    let mut change = Change::begin(snapshots, admin).await?;
    let event = erase(&mut change, rule, plugin).await?;
    change.commit_if(event).await
}

pub async fn erase(change: &mut Change<'_>, rule: &str, plugin: &str) -> Result<Option<Event>> {
    change.caller.as_admin()?;
    let workspace = change.snapshot().workspace.id;
    let id = change.caller.plugin(plugin)?.id;
    let rule = rules::find(change.db(), workspace, rule).await?;
    let removal = sqlx::query!("delete from rule_exceptions where rule_id = $1 and plugin_id = $2", rule.id, id.0);
    let was_there = removal.execute(change.db()).await?.rows_affected() > 0;
    Ok(was_there.then(|| rules::event("rule.end_exception", &rule.name, json!({ "plugin": plugin }))))
}

/// The job. An end is a change like any other, so it has its audit entry and its webhook.
pub async fn end(snapshots: &Snapshots, id: i64) -> Result<Next> {
    let workspace = sqlx::query_scalar!(
        "select workspace_id from rule_exceptions e join rules r on r.id = rule_id where e.id = $1",
        id
    );
    let Some(workspace) = workspace.fetch_optional(&snapshots.db).await? else { return Ok(Next::Done) };
    let Some(snapshot) = snapshots.reread_by_id(WorkspaceId(workspace)).await? else { return Ok(Next::Done) };
    let mut change = Change::begin(snapshots, &Caller::system(snapshot, "(expiry)").as_admin()?).await?;
    // It may have been extended meanwhile, which has queued this job again.
    let ended = sqlx::query!(
        "select r.name as rule, p.name as plugin
         from rule_exceptions e
         join rules r on r.id = rule_id
         join plugins p on p.id = plugin_id
         where e.id = $1 and expires_at <= clock_timestamp()",
        id
    );
    if let Some(ended) = ended.fetch_optional(change.db()).await? {
        let event = erase(&mut change, &ended.rule, &ended.plugin).await?;
        change.commit_all(Vec::from_iter(event)).await?;
    }
    Ok(Next::Done)
}
