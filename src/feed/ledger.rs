//! What a member was sent, and so which tombstones they are owed.
//!
//! Codex keeps a plugin that merely left its feed. A plugin is therefore put on record before a feed
//! offers it, in a transaction that no revocation can overtake.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use sqlx::{Postgres, Transaction};

use super::recipe::{Offer, Recipe};
use crate::{
    access::{
        Lock, Snapshots, Standing, lock_workspace,
        model::{MemberId, Plugin, PluginId, WorkspaceId},
    },
    platform::error::Result,
};

/// Those who get the same feed by definition.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reader {
    Public(WorkspaceId),
    Member(MemberId),
    /// A token that stopped working at this revision.
    Lapsed(MemberId, i64),
}

impl Reader {
    pub fn of(standing: &Standing) -> Self {
        match standing {
            Standing::Lapsed(lapse) => Self::Lapsed(lapse.token.member, lapse.revision),
            Standing::Active(caller) => {
                caller.member().map_or(Self::Public(caller.snapshot.workspace.id), |member| Self::Member(member.id))
            }
        }
    }

    fn member(self) -> Option<i64> {
        match self {
            Self::Public(_) => None,
            Self::Member(member) | Self::Lapsed(member, _) => Some(member.0),
        }
    }
}

pub struct Ledger {
    transaction: Transaction<'static, Postgres>,
    /// As things stand under the lock.
    standing: Standing,
    sent: HashSet<PluginId>,
}

impl Ledger {
    pub async fn open(snapshots: &Snapshots, standing: &Standing) -> Result<Self> {
        let (mut transaction, snapshot) =
            lock_workspace(snapshots, &standing.snapshot().workspace, Lock::Shared).await?;
        let member = Reader::of(standing).member();
        // An expiry raises no revision. Taking turns per member, by one clock, keeps it from overtaking a record.
        sqlx::query!("select from members where id = $1 for no key update", member).execute(&mut *transaction).await?;
        let now = sqlx::query_scalar!(r#"select clock_timestamp() as "now!""#).fetch_one(&mut *transaction).await?;
        let standing = standing.again(snapshot, now)?;
        let before = if let Standing::Lapsed(lapse) = &standing { lapse.revision } else { i64::MAX };
        let sent = sqlx::query_scalar!(
            "select plugin_id from sent_plugins where member_id = $1 and revision < $2",
            member,
            before
        );
        let sent = sent.fetch_all(&mut *transaction).await?.into_iter().map(PluginId).collect();
        Ok(Self { transaction, standing, sent })
    }

    /// Records what the feed offers now. Returns its recipe, and when that next changes by itself.
    pub async fn send(&mut self) -> Result<(Recipe, Option<DateTime<Utc>>)> {
        let resolver = if let Standing::Active(caller) = &self.standing { Some(caller.resolver()) } else { None };
        let view: Vec<_> = resolver.into_iter().flat_map(|resolver| resolver.view()).collect();
        let in_codex: HashSet<PluginId> =
            view.iter().filter(|choice| choice.version.offered_to.codex).map(|choice| choice.plugin.id).collect();
        let snapshot = self.standing.snapshot();

        let first_time: Vec<i64> = in_codex.difference(&self.sent).map(|plugin| plugin.0).collect();
        if let Some(member) = Reader::of(&self.standing).member().filter(|_| !first_time.is_empty()) {
            sqlx::query!(
                "insert into sent_plugins (member_id, plugin_id, revision) select $1, unnest($2::bigint[]), $3",
                member,
                &first_time,
                snapshot.workspace.revision
            )
            .execute(&mut *self.transaction)
            .await?;
        }

        let offers = view.iter().map(|choice| Offer {
            plugin: choice.plugin.name.clone(),
            version: choice.version.id,
            is_default: choice.is_default,
            notice: resolver.and_then(|resolver| resolver.deprecation(choice.plugin)).map(|notice| notice.in_words()),
        });
        let withdrawn =
            snapshot.plugins.values().filter(|plugin| self.may_have(plugin) && !in_codex.contains(&plugin.id));
        let recipe = Recipe {
            display_name: snapshot.workspace.display_name.clone(),
            force_remove: snapshot.workspace.force_remove,
            offers: offers.collect(),
            tombstones: withdrawn.map(|plugin| plugin.name.clone()).collect(),
        };
        Ok((recipe, resolver.and_then(|resolver| resolver.next_expiry())))
    }

    /// Whether the reader may still fetch a feed that is no longer their current one.
    pub fn permits(&self, recipe: &Recipe) -> bool {
        let snapshot = self.standing.snapshot();
        let may_fetch = |offer: &Offer| match (&self.standing, offer.find(snapshot)) {
            (Standing::Active(caller), Some((plugin, version))) => {
                caller.resolver().finishes_fetch_of(plugin, version)
                    && (!version.offered_to.codex || self.may_have(plugin))
            }
            _ => false,
        };
        let is_owed = |name| snapshot.plugins.get(name).is_some_and(|plugin| self.may_have(plugin));
        recipe.offers.iter().all(may_fetch) && recipe.tombstones.iter().all(is_owed)
    }

    pub async fn close(self) -> Result<Standing> {
        self.transaction.commit().await?;
        Ok(self.standing)
    }

    /// Whether the plugin may be on this reader's machine.
    fn may_have(&self, plugin: &Plugin) -> bool {
        self.sent.contains(&plugin.id) || (plugin.was_public && matches!(self.standing, Standing::Active(_)))
    }
}
