//! After a restore, takes away again what was taken away after the backup: recalls, revocations and their like.
//! Each is an ordinary change by the operator. Nothing is ever given.

mod log;
mod plan;

use std::{
    collections::{BTreeMap, HashSet},
    io::BufRead,
};

use anyhow::Context;
use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;
use serde_json::Value;
use sqlx::PgPool;

use self::{
    log::Entry,
    plan::{Plan, Removal},
};
use crate::{
    access::{Caller, Snapshots, not_found},
    catalog::{
        deletion,
        lifecycle::{self, Decision, Recall},
    },
    identity::{
        groups,
        members::{self, MemberUpdate},
        tokens, workspaces,
    },
    platform::error::{Code, Result},
    policy::rules,
    sharing::grants,
};

/// A change that was under way during the backup has an earlier time than the backup, and yet is not in it.
const OVERLAP: TimeDelta = TimeDelta::hours(1);

#[derive(Default, Serialize)]
pub struct Replay {
    pub steps: Vec<Step>,
    /// How many later entries of each action were not repeated.
    pub not_repeated: BTreeMap<String, usize>,
}

#[derive(Serialize)]
pub struct Step {
    pub workspace: String,
    pub change: String,
    pub outcome: Outcome,
    /// Why it is absent or refused.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Applied,
    /// Of a dry run.
    WouldApply,
    Unchanged,
    /// The backup did not have it.
    Absent,
    Refused,
}

/// `workspace` is that of the entries that name none; without it, the default one.
pub async fn run(
    db: &PgPool,
    source: impl BufRead,
    workspace: Option<&str>,
    is_dry_run: bool,
) -> anyhow::Result<Replay> {
    let backed_up_at = backup_time(db).await?.context("nothing was restored here, so there is nothing to replay")?;
    let entries = not_in_log(db, log::read(source, backed_up_at - OVERLAP)?).await?;
    let snapshots = Snapshots::new(db.clone());
    let usual = workspace.map(String::from).or(workspaces::default_name(db).await?).unwrap_or_default();
    anyhow::ensure!(snapshots.get(&usual).await?.is_some(), "there is no workspace {usual}; name one with --workspace");
    let mut plans = BTreeMap::<&str, Plan>::new();
    for entry in &entries {
        plans.entry(entry.workspace.as_ref().unwrap_or(&usual)).or_default().add(entry);
    }

    let mut replay = Replay::default();
    for (workspace, plan) in plans {
        let replayer = Replayer { snapshots: &snapshots, workspace, backed_up_at, is_dry_run };
        for (removal, entry) in plan.removals() {
            replay.steps.push(replayer.step(removal, entry).await?);
        }
        for entry in plan.others {
            *replay.not_repeated.entry(entry.action.clone()).or_default() += 1;
        }
    }
    Ok(replay)
}

/// Of the backup that was restored last.
async fn backup_time(db: &PgPool) -> Result<Option<DateTime<Utc>>> {
    let time = sqlx::query_scalar!(
        r#"select (details->>'made_at')::timestamptz as "made_at!"
           from audit_entries
           where action = 'workspace.restore'
           order by id desc
           limit 1"#
    );
    Ok(time.fetch_optional(db).await?)
}

/// Ids are given out again after a restore, so the time must match too.
async fn not_in_log(db: &PgPool, mut entries: Vec<Entry>) -> Result<Vec<Entry>> {
    let ids: Vec<i64> = entries.iter().map(|entry| entry.id).collect();
    let rows = sqlx::query!("select id, at from audit_entries where id = any($1)", &ids).fetch_all(db).await?;
    let known: HashSet<_> = rows.into_iter().map(|row| (row.id, row.at)).collect();
    entries.retain(|entry| !known.contains(&(entry.id, entry.at)));
    Ok(entries)
}

struct Replayer<'a> {
    snapshots: &'a Snapshots,
    workspace: &'a str,
    backed_up_at: DateTime<Utc>,
    is_dry_run: bool,
}

impl Replayer<'_> {
    async fn step(&self, removal: &Removal, entry: &Entry) -> Result<Step> {
        let applied = self.apply(removal, &entry.details).await;
        let outcome = match &applied {
            Ok(true) if self.is_dry_run => Outcome::WouldApply,
            Ok(true) => Outcome::Applied,
            Ok(false) => Outcome::Unchanged,
            Err(error) if error.is(Code::NotFound) => Outcome::Absent,
            Err(error) if error.status.is_client_error() => Outcome::Refused,
            Err(error) => return Err(error.clone()),
        };
        let detail = applied.err().map(|error| error.message);
        Ok(Step { workspace: self.workspace.into(), change: removal.to_string(), outcome, detail })
    }

    /// Returns whether it changed anything.
    async fn apply(&self, removal: &Removal, details: &Value) -> Result<bool> {
        let reason = details["reason"].as_str();
        let snapshots = self.snapshots;
        let snapshot = snapshots.get(self.workspace).await?.ok_or_else(|| not_found("such workspace"))?;
        let operator = &Caller::operator(snapshot).with_impact(self.is_dry_run);
        let admin = &operator.as_admin()?;
        let decision = Decision { reason: reason.map(Into::into) };
        let reason = reason.unwrap_or("Repeated after a restore");
        match removal {
            Removal::Recall { plugin, version } => {
                self.check_is_not_newer(operator, plugin, Some(version)).await?;
                let recall = Recall { reason: reason.into(), withdraw: false };
                lifecycle::recall(snapshots, operator, plugin, version, recall).await?;
            }
            Removal::Yank { plugin, version } => {
                self.check_is_not_newer(operator, plugin, Some(version)).await?;
                match lifecycle::yank(snapshots, operator, plugin, version, decision).await {
                    // It is recalled, or still held, so no channel gives it.
                    Err(error) if error.is(Code::VersionUnavailable) => {}
                    yanked => drop(yanked?),
                }
            }
            Removal::Deletion { plugin, version } => {
                self.check_is_not_newer(operator, plugin, version.as_deref()).await?;
                deletion::delete_records(snapshots, operator, plugin, version.as_deref(), decision).await?;
            }
            Removal::Withdrawal { plugin } => {
                self.check_is_not_newer(operator, plugin, None).await?;
                lifecycle::withdraw(snapshots, operator, plugin, reason).await?;
            }
            Removal::Token { id, name } => {
                tokens::revoke(snapshots, operator, &self.owner_of_token(operator, *id, name).await?, *id).await?;
            }
            Removal::Member { email } => {
                let update = MemberUpdate { active: Some(false), ..MemberUpdate::default() };
                members::update(snapshots, admin, email, update).await?;
            }
            Removal::Rule { name } => {
                let terms = serde_json::from_value(details.clone())
                    .map_err(|_| Code::InvalidRequest.because("Its entry lacks the rule's terms."))?;
                rules::put(snapshots, admin, name, terms).await?;
            }
            Removal::Group { name } => {
                groups::delete(snapshots, admin, name).await?;
            }
            Removal::Membership { group, email } => {
                groups::set_membership(snapshots, admin, group, email, false).await?;
            }
            Removal::Grant { plugin, audience } => {
                grants::remove(snapshots, operator, plugin, audience).await?;
            }
        }
        Ok(operator.has_changed_anything())
    }

    /// What was published since the restore may be the fix, even under the same number.
    async fn check_is_not_newer(&self, operator: &Caller, name: &str, number: Option<&str>) -> Result<()> {
        let newer = sqlx::query_scalar!(
            "select number
             from versions
             where plugin_id = $1 and published_at > $2 and ($3::text is null or number = $3)
             limit 1",
            operator.plugin(name)?.id.0,
            self.backed_up_at,
            number
        );
        if let Some(newer) = newer.fetch_optional(&self.snapshots.db).await? {
            let message = format!("{name} {newer} was published since the restore, so decide this by hand.");
            return Err(Code::VersionConflict.because(message));
        }
        Ok(())
    }

    /// A token that was made since the restore can have the id of one that the restore lost.
    async fn owner_of_token(&self, operator: &Caller, id: i64, name: &str) -> Result<String> {
        let owner = sqlx::query_scalar!(
            "select email
             from tokens t
             join members m on m.id = member_id
             where workspace_id = $1 and t.id = $2 and name = $3 and t.created_at <= $4",
            operator.snapshot.workspace.id.0,
            id,
            name,
            self.backed_up_at
        );
        owner.fetch_optional(&self.snapshots.db).await?.ok_or_else(|| not_found("such token"))
    }
}
