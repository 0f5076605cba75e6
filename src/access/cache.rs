//! Keeps each workspace's snapshot in memory.
//!
//! A change holds at once on the server that made it and within a second on any other. Without its
//! database a server fails; it never answers from an older snapshot.

use std::{
    collections::HashMap,
    sync::{
        Arc, PoisonError, RwLock,
        atomic::{AtomicI64, Ordering},
    },
    time::{Duration, Instant},
};

use sqlx::{PgConnection, PgPool};
use tokio::sync::Mutex;

use super::{
    load,
    model::{Snapshot, WorkspaceId},
    token_hash,
    token_use::TokenUse,
};
use crate::{
    package::name::is_slug,
    platform::{
        database::PollPools,
        error::{Error, Result},
    },
};

const FRESH_FOR: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Snapshots {
    pub db: PgPool,
    pub poll_pools: PollPools,
    pub token_use: TokenUse,
    slots: RwLock<HashMap<String, Arc<Slot>>>,
    first_load: Mutex<()>,
}

struct Slot {
    /// With the time just before its revision was last read.
    latest: RwLock<(Arc<Snapshot>, Instant)>,
    /// The highest revision that this server has written.
    written: AtomicI64,
    refreshing: Mutex<()>,
}

impl Slot {
    fn latest(&self) -> (Arc<Snapshot>, Instant) {
        self.latest.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn fresh(&self) -> Option<Arc<Snapshot>> {
        let (snapshot, checked) = self.latest();
        let has_own_writes = snapshot.workspace.revision >= self.written.load(Ordering::Acquire);
        (has_own_writes && checked.elapsed() < FRESH_FOR).then_some(snapshot)
    }
}

impl Snapshots {
    pub fn new(db: PgPool) -> Self {
        let poll_pools = PollPools::sharing(&db);
        Self { db, poll_pools, token_use: TokenUse::default(), slots: RwLock::default(), first_load: Mutex::new(()) }
    }

    /// For a server. Every workspace is loaded now, so that no request waits for that or times out over it.
    pub async fn loaded(db: PgPool, poll_pools: PollPools) -> Result<Self> {
        let snapshots = Self { poll_pools, ..Self::new(db) };
        for name in sqlx::query_scalar!("select name from workspaces").fetch_all(&snapshots.db).await? {
            // The failure is logged, and the workspace's first request tries again.
            let _ = snapshots.reread(&name).await;
        }
        Ok(snapshots)
    }

    /// `None` if there is no such workspace.
    pub async fn get(&self, workspace: &str) -> Result<Option<Arc<Snapshot>>> {
        let slot = self.slot(workspace);
        if let Some(snapshot) = slot.as_ref().and_then(|slot| slot.fresh()) {
            return Ok(Some(snapshot));
        }
        let refresh = async {
            let Some(slot) = slot else { return self.reread(workspace).await };
            let _turn = slot.refreshing.lock().await;
            match slot.fresh() {
                Some(snapshot) => Ok(Some(snapshot)),
                None => self.reread_from(&self.poll_pools.revisions, workspace).await,
            }
        };
        tokio::time::timeout(TIMEOUT, refresh).await.map_err(|timeout| Error::unavailable("database", timeout))?
    }

    /// For a job, which knows its workspace by id.
    pub async fn reread_by_id(&self, workspace: WorkspaceId) -> Result<Option<Arc<Snapshot>>> {
        let name = sqlx::query_scalar!("select name from workspaces where id = $1", workspace.0);
        match name.fetch_optional(&self.db).await? {
            Some(name) => self.reread(&name).await,
            None => Ok(None),
        }
    }

    /// For when a second of delay would be wrong, as with a member that another server has just added.
    pub async fn reread(&self, workspace: &str) -> Result<Option<Arc<Snapshot>>> {
        self.reread_from(&self.db, workspace).await
    }

    async fn reread_from(&self, pool: &PgPool, workspace: &str) -> Result<Option<Arc<Snapshot>>> {
        if !is_slug(workspace) {
            return Ok(None);
        }
        let mut read = pool.begin_with("begin isolation level repeatable read read only").await?;
        let snapshot = self.read_on(&mut read, workspace).await?;
        read.commit().await?;
        Ok(snapshot)
    }

    /// The snapshot that this connection sees, which must be one state throughout.
    pub(super) async fn read_on(&self, db: &mut PgConnection, name: &str) -> Result<Option<Arc<Snapshot>>> {
        let checked = Instant::now();
        // Taken first, so that it is no newer than what the connection sees.
        let latest = || self.slot(name).map(|slot| slot.latest().0);
        let mut known = latest();
        let Some(workspace) = load::workspace(db, name).await? else { return Ok(None) };
        // A crowd that meets a workspace which is new to this server loads it once.
        let _turn = match known {
            Some(_) => None,
            None => Some(self.first_load.lock().await),
        };
        // A workspace can be deleted, and its name taken again.
        known = known.or_else(latest).filter(|known| known.workspace.id == workspace.id);
        let snapshot = match known {
            Some(known) if known.workspace.revision == workspace.revision => known,
            known => Arc::new(load::snapshot(db, workspace, known.as_deref()).await?),
        };
        self.keep(&snapshot, checked);
        Ok(Some(snapshot))
    }

    pub(super) fn keep(&self, snapshot: &Arc<Snapshot>, checked: Instant) {
        let mut slots = self.slots.write().unwrap_or_else(PoisonError::into_inner);
        let slot = slots.entry(snapshot.workspace.name.clone()).or_insert_with(|| {
            let latest = RwLock::new((snapshot.clone(), checked));
            Arc::new(Slot { latest, written: 0.into(), refreshing: Mutex::new(()) })
        });
        let mut latest = slot.latest.write().unwrap_or_else(PoisonError::into_inner);
        if snapshot.workspace.id > latest.0.workspace.id {
            slot.written.store(0, Ordering::Release);
        }
        let recency = |snapshot: &Snapshot, checked| (snapshot.workspace.id, snapshot.workspace.revision, checked);
        if recency(snapshot, checked) > recency(&latest.0, latest.1) {
            *latest = (snapshot.clone(), checked);
        }
    }

    /// From memory alone, and so only good for sharing out the server.
    pub fn known_id(&self, workspace: &str) -> Option<WorkspaceId> {
        Some(self.slot(workspace)?.latest().0.workspace.id)
    }

    /// The same, for the workspace that a token belongs to.
    pub fn known_home_of(&self, secret: &str) -> Option<WorkspaceId> {
        let hash = token_hash(secret.trim());
        let slots = self.slots.read().unwrap_or_else(PoisonError::into_inner);
        let mut snapshots = slots.values().map(|slot| slot.latest().0);
        let home = snapshots.find(|snapshot| snapshot.tokens.contains_key(&hash))?;
        let token = &home.tokens[&hash];
        let is_valid = token.revoked_revision.is_none() && home.members[&token.member].is_active();
        is_valid.then_some(home.workspace.id)
    }

    pub(super) fn note_written(&self, workspace: &str, revision: i64) {
        if let Some(slot) = self.slot(workspace) {
            slot.written.fetch_max(revision, Ordering::Release);
        }
    }

    fn slot(&self, workspace: &str) -> Option<Arc<Slot>> {
        self.slots.read().unwrap_or_else(PoisonError::into_inner).get(workspace).cloned()
    }
}
