//! Which commit each reader gets now. A warm poll is one lookup in memory.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use sha2::{Digest, Sha256};
use sqlx::PgPool;

use super::{
    Feed, Feeds, RECORDING,
    ledger::{Ledger, Reader},
    recipe::{Offer, Recipe},
    resolved::{Head, ResolvedFeed, Swaps},
};
use crate::{
    access::{
        Caller, Principal,
        model::{Workspace, WorkspaceId},
    },
    git::ObjectId,
    platform::{
        batches::Batches,
        cache::{Cache, QuickCache},
        error::Result,
        work::Requester,
    },
};

/// How long a commit is advertised after its recipe was stored.
const ADVERTISED_FOR: Duration = Duration::from_secs(6 * 3600);

pub struct Heads {
    resolved: QuickCache<Reader, ResolvedFeed>,
    /// By a recipe's digest. Equal views share a commit, which outlives revisions.
    by_recipe: Cache<(WorkspaceId, [u8; 32]), Head>,
    /// What a commit becomes with some swaps. It spares all but the first of a view's members from resolving it.
    successors: Cache<(WorkspaceId, ObjectId, [u8; 32]), Head>,
    /// Commits with their recipes' texts. A publish to everyone makes one for each view.
    unstored: Batches<WorkspaceId, (ObjectId, String)>,
}

impl Heads {
    pub fn new() -> Self {
        Self {
            resolved: QuickCache::new("adverts", 32, |resolved| size_of_val(&*resolved.tombstones)),
            by_recipe: Cache::new("commits", 8, |_| 0),
            successors: Cache::new("successors", 4, |_| 0),
            unstored: Batches::default(),
        }
    }
}

impl Feeds {
    pub async fn current(&self, principal: &Principal) -> Result<Feed> {
        if let Principal::Active(caller) = principal {
            // A feed is the member's whole view.
            caller.needs_no_limit()?;
        }
        if let Some(token) = principal.token() {
            self.registry.snapshots.token_use.note_sync(token.id);
        }
        let snapshot = principal.snapshot();
        let reader = Reader::of(principal);
        let known = self.heads.resolved.get(&reader).filter(|known| !known.has_ended(Utc::now()));
        let carried_over = match (&known, principal) {
            (Some(known), _) if known.revision == snapshot.workspace.revision => {
                return Ok(Feed { commit: known.head.commit, snapshot: snapshot.clone() });
            }
            (Some(known), Principal::Active(caller)) => known.carried_over(caller).zip(Some(caller)),
            _ => None,
        };
        let Some(((mut resolved, swaps), caller)) = carried_over else {
            return Box::pin(self.resolve(principal)).await;
        };
        if !swaps.is_empty() {
            resolved.head = Box::pin(self.successor(caller, &resolved, swaps)).await?;
        }
        let commit = resolved.head.commit;
        self.heads.resolved.insert(reader, resolved);
        Ok(Feed { commit, snapshot: snapshot.clone() })
    }

    pub async fn prune_recipes(&self) -> Result<()> {
        Recipe::prune(&self.registry.db, ADVERTISED_FOR + Duration::from_secs(3600)).await
    }

    async fn resolve(&self, principal: &Principal) -> Result<Feed> {
        let (recipe, until, principal) = Ledger::record(self.registry.clone(), principal).await?;
        let snapshot = principal.snapshot().clone();
        let tombstones = recipe.tombstones.clone();
        let head = self.head_of(&snapshot.workspace, recipe).await?;
        let revision = snapshot.workspace.revision;
        let member = if let Principal::Active(caller) = &principal { caller.member().cloned() } else { None };
        let resolved = ResolvedFeed { head, revision, ledger_revision: revision, until, member, tombstones };
        self.heads.resolved.insert(Reader::of(&principal), resolved);
        Ok(Feed { commit: head.commit, snapshot })
    }

    async fn successor(&self, caller: &Caller, resolved: &ResolvedFeed, swaps: Swaps) -> Result<Head> {
        let workspace = &caller.snapshot.workspace;
        let key = (workspace.id, resolved.head.commit, Sha256::digest(serde_json::to_vec(&swaps)?).into());
        let recipe = || Recipe::new(workspace, Offer::all(caller.resolver()), resolved.tombstones.clone());
        self.heads.successors.remove_if(&key, is_stale).await;
        self.heads.successors.get_or_make(key, || self.head_of(workspace, recipe())).await
    }

    async fn head_of(&self, workspace: &Workspace, recipe: Recipe) -> Result<Head> {
        let text = recipe.text()?;
        let key = (workspace.id, Sha256::digest(&text).into());
        let build_and_store = || async {
            let stale_at = Instant::now() + ADVERTISED_FOR;
            let commit = self.build(workspace, Arc::new(recipe)).await?.id;
            let db = self.db().clone();
            let id = workspace.id;
            self.heads.unstored.write(id, (commit, text), move |recipes| store(db.clone(), id, recipes)).await?;
            Ok(Head { commit, stale_at })
        };
        self.heads.by_recipe.remove_if(&key, is_stale).await;
        self.heads.by_recipe.get_or_make(key, build_and_store).await
    }
}

async fn store(db: PgPool, workspace: WorkspaceId, recipes: Vec<(ObjectId, String)>) -> Result<()> {
    let _slot = RECORDING.take(Requester::workspace(workspace.0)).await?;
    Recipe::store(&db, workspace, recipes).await
}

fn is_stale(head: Head) -> bool {
    head.stale_at <= Instant::now()
}
