//! Each caller's catalog as a git commit.
//!
//! `recipe` says what a feed holds, `commit` builds it with the two clients' marketplace files,
//! and `pack` streams it. This file keeps them cached, so that a poll is two lookups in memory.

mod claude;
mod codex;
mod commit;
pub mod git_setup;
mod ledger;
pub mod managed;
mod pack;
mod recipe;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use chrono::{DateTime, Utc};
use moka::future::Cache;

use self::{
    commit::Commit,
    ledger::{Ledger, Reader},
    pack::Packs,
    recipe::Recipe,
};
pub use self::{commit::InlineBudget, pack::Pack};
use crate::{
    access::{
        Caller, Registry, Snapshot, Standing,
        model::{TokenId, Version, WorkspaceId},
    },
    git::ObjectId,
    platform::error::{Error, Result},
    usage::deliveries,
};

/// A commit can be advertised for twice this long after its recipe was stored.
const CACHED_FOR: Duration = Duration::from_secs(20 * 60);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Client {
    Codex,
    Claude,
}

pub struct Feeds {
    registry: Arc<Registry>,
    budget: InlineBudget,
    advertised: Cache<Reader, Advertised>,
    /// By a recipe's digest. Equal views share a commit, which outlives revisions.
    commit_ids: Cache<(WorkspaceId, [u8; 32]), ObjectId>,
    commits: Cache<(WorkspaceId, ObjectId), Arc<Commit>>,
    documents: Cache<(WorkspaceId, ObjectId, Client), Bytes>,
    packs: Packs,
    /// The last feed on record for each token. With the revision, since another server may have recorded one between.
    delivered: Cache<TokenId, (ObjectId, i64)>,
}

#[derive(Clone, Copy)]
struct Advertised {
    commit: ObjectId,
    revision: i64,
    until: Option<DateTime<Utc>>,
}

/// A feed that may be shown: what it offers is on record as sent, and its recipe is stored.
pub struct Feed {
    pub commit: ObjectId,
    snapshot: Arc<Snapshot>,
}

impl Feeds {
    pub fn new(registry: Arc<Registry>, budget: InlineBudget) -> Self {
        Self {
            budget,
            advertised: Cache::builder().max_capacity(100_000).time_to_live(CACHED_FOR).build(),
            commit_ids: Cache::builder().max_capacity(100_000).time_to_live(CACHED_FOR).build(),
            commits: Cache::builder().max_capacity(48 << 20).weigher(|_, commit: &Arc<Commit>| commit.weight()).build(),
            documents: Cache::builder().max_capacity(16 << 20).weigher(|_, json: &Bytes| json.len() as u32).build(),
            delivered: Cache::new(100_000),
            packs: Packs::new(registry.storage.clone()),
            registry,
        }
    }

    pub async fn current(&self, standing: &Standing) -> Result<Feed> {
        if let Some(token) = standing.token() {
            self.registry.snapshots.token_use.note_sync(token.id);
        }
        let snapshot = standing.snapshot();
        if let Some(known) = self.advertised.get(&Reader::of(standing)).await
            && known.revision == snapshot.workspace.revision
            && known.until.is_none_or(|until| Utc::now() < until)
        {
            return Ok(Feed { commit: known.commit, snapshot: snapshot.clone() });
        }
        let mut ledger = Ledger::open(&self.registry.snapshots, standing).await?;
        let (recipe, until) = ledger.send().await?;
        let standing = ledger.close().await?;
        let snapshot = standing.snapshot().clone();
        let key = (snapshot.workspace.id, recipe.digest()?);
        let commit = self.commit_ids.try_get_with(key, self.build_and_store(&snapshot, recipe)).await?;
        let advertised = Advertised { commit, revision: snapshot.workspace.revision, until };
        self.advertised.insert(Reader::of(&standing), advertised).await;
        Ok(Feed { commit, snapshot })
    }

    /// `None` alike for a commit that does not exist and one that the caller may not have.
    pub async fn fetch(&self, standing: &Standing, want: ObjectId) -> Result<Option<Pack>> {
        let mut feed = self.current(standing).await?;
        if want != feed.commit {
            let Some(recipe) = Recipe::load(&self.registry.db, feed.snapshot.workspace.id, want).await? else {
                return Ok(None);
            };
            let ledger = Ledger::open(&self.registry.snapshots, standing).await?;
            let permitted = ledger.permits(&recipe);
            feed = Feed { commit: want, snapshot: ledger.close().await?.snapshot().clone() };
            if !permitted {
                return Ok(None);
            }
        }
        let commit = self.commit(&feed).await?;
        // A server with another public URL or budget builds another commit from the same recipe.
        if commit.id != want {
            return Ok(None);
        }
        let pack = self.packs.of_feed(&commit).await?;
        self.record(standing, &feed).await?;
        Ok(Some(pack))
    }

    /// One version as a repository of its own.
    pub async fn fetch_version(&self, caller: &Caller, version: &Version) -> Result<Pack> {
        let pack = self.packs.of_version(version).await?;
        deliveries::record_download(&self.registry.db, caller, version.id).await?;
        Ok(pack)
    }

    /// A marketplace file that stands alone: every entry is linked, and nothing is withdrawn.
    pub async fn document(&self, standing: &Standing, feed: &Feed, client: Client) -> Result<Bytes> {
        self.record(standing, feed).await?;
        let write = async {
            let commit = self.commit(feed).await?;
            commit::linked_document(&self.registry, &feed.snapshot, &commit.recipe, client).await
        };
        Ok(self.documents.try_get_with((feed.snapshot.workspace.id, feed.commit, client), write).await?)
    }

    /// Before anything leaves, so that a recall's list misses nobody.
    async fn record(&self, standing: &Standing, feed: &Feed) -> Result<()> {
        let Some(token) = standing.token() else { return Ok(()) };
        let delivery = (feed.commit, feed.snapshot.workspace.revision);
        if self.delivered.get(&token.id).await != Some(delivery) {
            let versions: Vec<_> = self.commit(feed).await?.recipe.offers.iter().map(|offer| offer.version).collect();
            deliveries::record_feed(&self.registry.db, token, &versions).await?;
            self.delivered.insert(token.id, delivery).await;
        }
        Ok(())
    }

    async fn build_and_store(&self, snapshot: &Snapshot, recipe: Recipe) -> Result<ObjectId> {
        let commit = Arc::new(Commit::build(&self.registry, snapshot, recipe, self.budget).await?);
        commit.recipe.store(&self.registry.db, snapshot.workspace.id, commit.id).await?;
        self.commits.insert((snapshot.workspace.id, commit.id), commit.clone()).await;
        Ok(commit.id)
    }

    async fn commit(&self, feed: &Feed) -> Result<Arc<Commit>> {
        let workspace = feed.snapshot.workspace.id;
        let rebuild = async {
            let recipe = Recipe::load(&self.registry.db, workspace, feed.commit).await?;
            let recipe = recipe.ok_or_else(|| Error::internal("an advertised commit has no recipe"))?;
            Commit::build(&self.registry, &feed.snapshot, recipe, self.budget).await.map(Arc::new)
        };
        Ok(self.commits.try_get_with((workspace, feed.commit), rebuild).await?)
    }

    pub async fn prune_recipes(&self) -> Result<()> {
        Recipe::prune(&self.registry.db, 2 * CACHED_FOR + Duration::from_secs(3600)).await
    }
}
