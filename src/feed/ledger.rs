//! What a member was sent, and so which tombstones they are owed.
//!
//! Codex and Copilot CLI keep a plugin that merely left their feed. A plugin is therefore put on record before a feed
//! offers it, in a transaction that no revocation can overtake.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use foldhash::HashSet;
use sqlx::{Postgres, Transaction};

use super::{
    RECORDING,
    recipe::{Offer, Recipe},
};
use crate::{
    access::{
        Lock, Principal, Registry, Snapshots, lock_workspace,
        model::{MemberId, Plugin, PluginId, Workspace, WorkspaceId},
    },
    clients::PerClient,
    platform::{error::Result, metrics::METRICS},
};

/// Those who get the same feed by definition.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reader {
    Public(WorkspaceId),
    Member(MemberId),
    /// A token that stopped working at this revision.
    Revoked(MemberId, i64),
}

impl Reader {
    pub fn of(principal: &Principal) -> Self {
        match principal {
            Principal::Revoked(revoked) => Self::Revoked(revoked.token.member, revoked.revision),
            Principal::Active(caller) => {
                caller.member().map_or(Self::Public(caller.snapshot.workspace.id), |member| Self::Member(member.id))
            }
        }
    }

    fn member(self) -> Option<i64> {
        match self {
            Self::Public(_) => None,
            Self::Member(member) | Self::Revoked(member, _) => Some(member.0),
        }
    }
}

pub struct Ledger {
    transaction: Transaction<'static, Postgres>,
    /// As things stand under the lock.
    principal: Principal,
    /// A first poll looks every plugin up in here, for which the standard hash is too slow.
    sent: HashSet<PluginId>,
}

impl Ledger {
    /// Puts the reader's feed on record. Returns its recipe, when that next changes by itself, and the reader as things
    /// stood then.
    pub async fn record(
        registry: Arc<Registry>,
        principal: &Principal,
    ) -> Result<(Recipe, Option<DateTime<Utc>>, Principal)> {
        let slot = RECORDING.take(principal.requester()).await?;
        let principal = principal.again(principal.snapshot().clone(), Utc::now())?;
        let record = async move {
            let mut ledger = Self::open(&registry.snapshots, &principal).await?;
            let (recipe, until) = ledger.send().await?;
            Ok((recipe, until, ledger.close().await?))
        };
        slot.run_to_end(record).await?
    }

    /// Gives the recipe back, with the reader as things stand, if they may still fetch it.
    pub async fn permit(
        registry: Arc<Registry>,
        principal: &Principal,
        recipe: Recipe,
    ) -> Result<Option<(Recipe, Principal)>> {
        let slot = RECORDING.take(principal.requester()).await?;
        let principal = principal.again(principal.snapshot().clone(), Utc::now())?;
        let check = async move {
            let ledger = Self::open(&registry.snapshots, &principal).await?;
            let is_permitted = ledger.permits(&recipe);
            let principal = ledger.close().await?;
            Ok(is_permitted.then_some((recipe, principal)))
        };
        slot.run_to_end(check).await?
    }

    async fn open(snapshots: &Snapshots, principal: &Principal) -> Result<Self> {
        METRICS.feed_resolutions.inc();
        let (mut transaction, snapshot) =
            lock_workspace(snapshots, &principal.snapshot().workspace, Lock::Shared).await?;
        let member = Reader::of(principal).member();
        // An expiry raises no revision. Taking turns per member, by one clock, keeps it from overtaking a record.
        sqlx::query!("select from members where id = $1 for no key update", member).execute(&mut *transaction).await?;
        let now = sqlx::query_scalar!(r#"select clock_timestamp() as "now!""#).fetch_one(&mut *transaction).await?;
        let principal = principal.again(snapshot, now)?;
        let before = if let Principal::Revoked(revoked) = &principal { revoked.revision } else { i64::MAX };
        let sent = sqlx::query_scalar!(
            "select plugin_ids from sent_plugins where member_id = $1 and revision < $2",
            member,
            before
        );
        let sent = sent.fetch_all(&mut *transaction).await?.into_iter().flatten().map(PluginId).collect();
        Ok(Self { transaction, principal, sent })
    }

    /// Records what the feed offers now. Returns its recipe, and when that next changes by itself.
    async fn send(&mut self) -> Result<(Recipe, Option<DateTime<Utc>>)> {
        let resolver = if let Principal::Active(caller) = &self.principal { Some(caller.resolver()) } else { None };
        let snapshot = self.principal.snapshot();
        let offers = resolver.map(Offer::all).unwrap_or_default();
        let keepers = keepers(&snapshot.workspace);
        let ids_of = |counts: &dyn Fn(PerClient<bool>) -> bool| -> HashSet<PluginId> {
            let counted = offers.iter().filter(|offer| counts(offer.build.offered_to.intersection(keepers)));
            counted.map(|offer| offer.plugin_id).collect()
        };
        let offered = ids_of(&|clients| clients != PerClient::default());
        let offered_to_all = ids_of(&|clients| clients == keepers);

        let first_time: Vec<i64> = offered.difference(&self.sent).map(|plugin| plugin.0).collect();
        if let Some(member) = Reader::of(&self.principal).member().filter(|_| !first_time.is_empty()) {
            sqlx::query!(
                "insert into sent_plugins (member_id, plugin_ids, revision) values ($1, $2, $3)",
                member,
                &first_time,
                snapshot.workspace.revision
            )
            .execute(&mut *self.transaction)
            .await?;
            self.sent.extend(&offered);
        }

        let withdrawn =
            snapshot.plugins.values().filter(|plugin| self.may_have(plugin) && !offered_to_all.contains(&plugin.id));
        let recipe = Recipe::new(&snapshot.workspace, offers, withdrawn.map(|plugin| plugin.name.clone()).collect());
        Ok((recipe, resolver.and_then(|resolver| resolver.next_expiry())))
    }

    /// Whether the reader may still fetch a feed that is no longer their current one.
    fn permits(&self, recipe: &Recipe) -> bool {
        let snapshot = self.principal.snapshot();
        let as_it_is_now = |offer: &Offer| {
            let plugin = snapshot.plugins.get(&offer.plugin)?;
            Some((plugin, plugin.version(&offer.version.number)?))
        };
        let may_fetch = |offer: &Offer| match (&self.principal, as_it_is_now(offer)) {
            (Principal::Active(caller), Some((plugin, version))) => {
                caller.resolver().finishes_fetch_of(plugin, version)
                    && (!offer.build.offered_to.intersection(recipe.clients).any(|client| client.needs_tombstones)
                        || self.may_have(plugin))
            }
            _ => false,
        };
        let is_owed = |name| snapshot.plugins.get(name).is_some_and(|plugin| self.may_have(plugin));
        recipe.offers.iter().all(may_fetch) && recipe.tombstones.iter().all(is_owed)
    }

    async fn close(self) -> Result<Principal> {
        self.transaction.commit().await?;
        Ok(self.principal)
    }

    /// Whether the plugin may be on this reader's machine.
    fn may_have(&self, plugin: &Plugin) -> bool {
        self.sent.contains(&plugin.id) || (plugin.was_public && matches!(self.principal, Principal::Active(_)))
    }
}

/// The workspace's clients that go on loading a plugin until they get its tombstone.
fn keepers(workspace: &Workspace) -> PerClient<bool> {
    PerClient::from_fn(|client| workspace.clients[client] && client.info().needs_tombstones)
}
