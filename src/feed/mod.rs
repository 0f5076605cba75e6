//! Each caller's catalog as a git commit.
//!
//! `recipe` says what a feed holds, `commit` builds it with each client's `marketplace` file, `heads` answers polls,
//! and `pack` streams it. This file answers fetches.

mod commit;
mod heads;
mod ledger;
pub mod managed;
mod marketplace;
mod objects;
mod pack;
mod recipe;
mod resolved;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use sqlx::PgPool;

pub use self::commit::InlineBudget;
use self::{
    commit::Commit,
    heads::Heads,
    ledger::Ledger,
    marketplace::Entries,
    pack::{Layout, Packs},
    recipe::Recipe,
};
use crate::{
    access::{
        Caller, Principal, Registry, Snapshot,
        model::{Build, TokenId, Version, VersionId, Workspace, WorkspaceId},
    },
    catalog::deliveries::{self, Download, VersionSet},
    clients::ClientId,
    git::{ObjectId, pack::Streamed, stored::Placement},
    platform::{
        batches::Batches,
        cache::{Cache, QuickCache},
        error::{Error, Result},
        work::{Requester, Shares, Slots, Workers},
    },
};

/// Codex downloads a linked plugin again at every change of its feed. Within this time, that is one record.
const ONE_DOWNLOAD: Duration = Duration::from_secs(10 * 60);

static BUILDING: Workers = Workers::new(2);
/// Until its objects are compressed, a pack that is being laid out holds all marketplace files.
static LAYING_OUT: Slots = Slots::new("fetches", Shares { all: 4, workspace: 3, caller: 3 }, Duration::from_secs(60));
/// For what writes to the database, and so may wait for a lock. One of the feeds' connections is left for reading.
static RECORDING: Slots =
    Slots::new("first polls", Shares { all: 7, workspace: 4, caller: 2 }, Duration::from_secs(20));

pub struct Feeds {
    registry: Arc<Registry>,
    budget: InlineBudget,
    heads: Heads,
    entries: Entries,
    packs: Packs,
    /// Of feeds, and of versions' own repositories.
    layouts: Cache<(WorkspaceId, ObjectId), (Arc<Layout>, VersionSet)>,
    documents: Cache<(WorkspaceId, ObjectId, ClientId), (Bytes, VersionSet)>,
    /// The last feed on record for each token. With the revision, since another server may have recorded one between.
    delivered: QuickCache<TokenId, (ObjectId, i64)>,
    downloaded: QuickCache<(TokenId, VersionId), Instant>,
    unrecorded: Batches<WorkspaceId, Download>,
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
            heads: Heads::new(),
            entries: Entries::new(),
            packs: Packs::new(registry.clone()),
            layouts: Cache::new("layouts", 40, |(layout, _)| layout.size()),
            documents: Cache::new("documents", 12, |(json, _)| json.len()),
            delivered: QuickCache::new("delivered", 8, |_| 0),
            downloaded: QuickCache::new("downloaded", 8, |_| 0),
            unrecorded: Batches::default(),
            registry,
        }
    }

    /// `None` alike for a commit that does not exist and one that the caller may not have.
    pub async fn fetch(&self, principal: &Principal, want: ObjectId) -> Result<Option<Streamed>> {
        let mut feed = self.current(principal).await?;
        if want != feed.commit {
            let Some(earlier) = Box::pin(self.earlier(principal, want)).await? else { return Ok(None) };
            feed = earlier;
        }
        let lay_out = || async {
            let _slot = LAYING_OUT.take(Requester::workspace(feed.snapshot.workspace.id.0)).await?;
            let recipe = Arc::new(self.recipe(&feed).await?);
            let Commit { objects, inline, .. } = self.build(&feed.snapshot.workspace, recipe.clone()).await?;
            let layout = self.packs.lay_out(objects, inline, Placement::Inline).await?;
            Ok((Arc::new(layout), VersionSet::of(self.db(), &recipe.versions()).await?))
        };
        let (layout, parcel) = self.layouts.get_or_make((feed.snapshot.workspace.id, want), lay_out).await?;
        let pack = self.packs.stream(&layout).await?;
        self.record(principal, &feed, parcel).await?;
        Ok(Some(pack))
    }

    /// One build as a repository of its own.
    pub async fn fetch_build(&self, caller: &Caller, version: &Version, build: &Arc<Build>) -> Result<Streamed> {
        let lay_out = || async {
            let layout = self.packs.lay_out(Vec::new(), vec![build.clone()], Placement::Linked).await?;
            Ok((Arc::new(layout), VersionSet::of(self.db(), &[version.id]).await?))
        };
        let (layout, parcel) = self.layouts.get_or_make((caller.snapshot.workspace.id, build.commit), lay_out).await?;
        let pack = self.packs.stream(&layout).await?;
        if let Some(token) = caller.token()
            && self.downloaded.get(&(token.id, version.id)).is_none_or(|at| at.elapsed() > ONE_DOWNLOAD)
        {
            let db = self.db().clone();
            let workspace = caller.snapshot.workspace.id;
            let download = Download { parcel, member: token.member, token: Some(token.id) };
            self.unrecorded.write(workspace, download, move |all| record_downloads(db.clone(), workspace, all)).await?;
            self.downloaded.insert((token.id, version.id), Instant::now());
        }
        Ok(pack)
    }

    /// A marketplace file that stands alone: every entry is linked, and nothing is withdrawn.
    pub async fn document(&self, principal: &Principal, feed: &Feed, client: ClientId) -> Result<Bytes> {
        let workspace = &feed.snapshot.workspace;
        let write = || async {
            let recipe = self.recipe(feed).await?;
            let entries = self
                .entries
                .of(&self.registry, &workspace.name, &recipe.offers, &vec![false; recipe.offers.len()])
                .await?;
            let file = marketplace::file(client, &workspace.name, &recipe, &entries, &[]);
            Ok((file.into(), VersionSet::of(self.db(), &recipe.versions()).await?))
        };
        let (file, parcel) = self.documents.get_or_make((workspace.id, feed.commit, client), write).await?;
        self.record(principal, feed, parcel).await?;
        Ok(file)
    }

    /// A feed that was advertised a moment ago, here or on another server, if the caller may still have it.
    async fn earlier(&self, principal: &Principal, commit: ObjectId) -> Result<Option<Feed>> {
        let snapshots = &self.registry.snapshots;
        let name = &principal.snapshot().workspace.name;
        let Some(snapshot) = snapshots.reread(name).await? else { return Ok(None) };
        let Some(recipe) = Recipe::load(&self.registry.db, &snapshot, commit).await? else { return Ok(None) };
        let permitted = Ledger::permit(self.registry.clone(), principal, recipe).await?;
        let Some((recipe, principal)) = permitted else { return Ok(None) };
        let snapshot = principal.snapshot().clone();
        // A server with another public URL or budget builds another commit from the same recipe.
        let is_ours = self.build(&snapshot.workspace, Arc::new(recipe)).await?.id == commit;
        Ok(is_ours.then_some(Feed { commit, snapshot }))
    }

    /// Before anything leaves, so that a recall's list misses nobody.
    async fn record(&self, principal: &Principal, feed: &Feed, parcel: VersionSet) -> Result<()> {
        let Some(token) = principal.token() else { return Ok(()) };
        let delivery = (feed.commit, feed.snapshot.workspace.revision);
        if self.delivered.get(&token.id) != Some(delivery) {
            let db = self.db().clone();
            let recipient = token.clone();
            let slot = Box::pin(RECORDING.take(principal.requester())).await?;
            Box::pin(slot.run_to_end(async move { parcel.record_feed(&db, &recipient).await })).await??;
            self.delivered.insert(token.id, delivery);
        }
        Ok(())
    }

    fn db(&self) -> &PgPool {
        &self.registry.snapshots.poll_pools.feeds
    }

    async fn recipe(&self, feed: &Feed) -> Result<Recipe> {
        let recipe = Recipe::load(self.db(), &feed.snapshot, feed.commit).await?;
        recipe.ok_or_else(|| Error::internal("an advertised commit has no recipe"))
    }

    async fn build(&self, workspace: &Workspace, recipe: Arc<Recipe>) -> Result<Commit> {
        let name = workspace.name.clone();
        let inline = self.budget.place(&recipe.offers);
        let entries = self.entries.of(&self.registry, &name, &recipe.offers, &inline).await?;
        BUILDING.run(move || Commit::build(&name, &recipe, &inline, &entries)).await?
    }
}

async fn record_downloads(db: PgPool, workspace: WorkspaceId, downloads: Vec<Download>) -> Result<()> {
    let _slot = RECORDING.take(Requester::workspace(workspace.0)).await?;
    deliveries::record_downloads(&db, &downloads).await
}
