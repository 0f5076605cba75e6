//! One change to a workspace: one transaction, with its audit entry.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use serde_json::Value;
use sqlx::{PgConnection, Postgres, Transaction};

use super::{
    Caller, Event, Principal, Snapshots,
    caller::not_found,
    impact::{ImpactRecorder, Record},
    load,
    model::{Snapshot, Workspace},
    permission::{Admin, Proof},
};
use crate::platform::{
    error::Result,
    work::{Shares, Slot, Slots},
};

/// Writers queue here rather than in Postgres, where each would hold a connection while it waits.
static WRITING: Slots = Slots::new("changes", Shares { all: 6, workspace: 1, caller: 1 }, Duration::from_secs(7));

/// Dropping it changes nothing.
pub struct Change<'a> {
    snapshots: &'a Snapshots,
    transaction: Transaction<'static, Postgres>,
    /// The caller as things stand under the lock.
    pub caller: Caller,
    /// As the change found the workspace.
    before: Arc<Snapshot>,
    recorder: Option<ImpactRecorder>,
    _turn: Slot,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lock {
    /// Keeps changes out, but not other readers.
    Shared,
    Exclusive,
}

/// Begins a transaction in which the workspace stays as the returned snapshot has it.
pub async fn lock_workspace(
    snapshots: &Snapshots,
    workspace: &Workspace,
    lock: Lock,
) -> Result<(Transaction<'static, Postgres>, Arc<Snapshot>)> {
    let pool = if lock == Lock::Shared { &snapshots.poll_pools.feeds } else { &snapshots.db };
    let mut transaction = pool.begin().await?;
    // Advisory locks queue fairly. With row locks, a stream of readers would starve a writer.
    match lock {
        Lock::Shared => sqlx::query!("select from pg_advisory_xact_lock_shared($1)", workspace.id.0),
        Lock::Exclusive => sqlx::query!("select from pg_advisory_xact_lock($1)", workspace.id.0),
    }
    .execute(&mut *transaction)
    .await?;
    let snapshot = snapshots.read_on(&mut transaction, &workspace.name).await?;
    Ok((transaction, snapshot.ok_or_else(|| not_found("such workspace"))?))
}

impl<'a> Change<'a> {
    /// The proof is checked again under the workspace's lock.
    pub async fn begin(snapshots: &'a Snapshots, admin: &Admin) -> Result<Self> {
        let (change, _renewed) = Self::begin_as(snapshots, admin.caller(), Caller::as_admin).await?;
        Ok(change)
    }

    /// For a proof that holds what the change acts on, such as a plugin, and so is made under the lock.
    ///
    /// Changes to one workspace run one at a time, and `permit` is asked again once it is this one's turn.
    /// So neither a permission nor any other fact of the snapshot can change before the commit.
    pub async fn begin_as<P: Proof>(
        snapshots: &'a Snapshots,
        caller: &Caller,
        permit: impl Fn(&Caller) -> Result<P>,
    ) -> Result<(Self, P)> {
        permit(caller)?;
        let workspace = &caller.snapshot.workspace;
        let recorder = caller.recorder.clone();
        let turn = WRITING.take(caller.requester()).await?;
        let (transaction, snapshot) = lock_workspace(snapshots, workspace, Lock::Exclusive).await?;
        let caller = Principal::Active(caller.clone()).again(snapshot, Utc::now())?.active()?;
        let proof = permit(&caller)?;
        Ok((Self { snapshots, transaction, before: caller.snapshot.clone(), caller, recorder, _turn: turn }, proof))
    }

    pub fn db(&mut self) -> &mut PgConnection {
        &mut self.transaction
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.caller.snapshot.clone()
    }

    /// Lets the steps that follow see what this change has written so far.
    pub async fn reload(&mut self) -> Result<()> {
        let before = self.before.clone();
        let workspace = load::workspace(self.db(), &before.workspace.name).await?.expect("it is locked");
        let written = Workspace { revision: self.revision(), ..workspace };
        let mut snapshot = load::snapshot(self.db(), written, Some(&before)).await?;
        snapshot.workspace.revision = before.workspace.revision;
        self.caller.snapshot = Arc::new(snapshot);
        Ok(())
    }

    /// The revision that this change makes.
    pub fn revision(&self) -> i64 {
        self.caller.snapshot.workspace.revision + 1
    }

    /// `action` is a stable code such as `grant.put`; `subject` is the plugin, member or group.
    pub async fn commit(self, action: &str, subject: &str, details: Value) -> Result<()> {
        self.commit_all(vec![Event::new(action, subject, details)]).await
    }

    /// For what has turned out to change nothing of the snapshot.
    pub async fn commit_without_revision(mut self, event: Event) -> Result<()> {
        event.write(&mut self.transaction, &self.caller).await?;
        Ok(self.transaction.commit().await?)
    }

    /// Returns whether there was anything to change.
    pub async fn commit_if(self, event: Option<Event>) -> Result<bool> {
        let is_change = event.is_some();
        self.commit_all(Vec::from_iter(event)).await.map(|()| is_change)
    }

    /// For a change of several steps. With no event, nothing is changed.
    pub async fn commit_all(mut self, events: Vec<Event>) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let before = self.before.clone();
        let revision = self.revision();
        let workspace = &before.workspace;
        let recording =
            self.recorder.take().map(|recorder| (recorder, events.iter().map(Event::without_new_id).collect()));
        Event::write_all(&events, &mut self.transaction, &self.caller).await?;
        sqlx::query!("update workspaces set revision = $2 where id = $1", workspace.id.0, revision)
            .execute(self.db())
            .await?;
        let mut loaded = None;
        if let Some((recorder, events)) = recording {
            let changed = load::workspace(self.db(), &workspace.name).await?.expect("it is locked");
            let after = Arc::new(load::snapshot(self.db(), changed, Some(&before)).await?);
            recorder.keep(Record { before: before.clone(), after: after.clone(), events }, &self.caller).await?;
            if recorder.is_dry_run {
                return Ok(self.transaction.rollback().await?);
            }
            loaded = Some((after, Instant::now()));
        }
        self.transaction.commit().await?;
        self.snapshots.note_written(&workspace.name, revision);
        if let Some((after, checked)) = loaded {
            self.snapshots.keep(&after, checked);
        }
        Ok(())
    }
}
