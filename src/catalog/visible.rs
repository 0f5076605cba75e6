//! Every plugin that one caller sees. It is kept between their requests, as when they search as they type.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock, Weak},
};

use chrono::{DateTime, Utc};

use super::categories;
use crate::{
    access::{
        Caller, Snapshot,
        model::{Duty, MemberId, Plugin, STABLE, TokenId, Version, WorkspaceId},
    },
    platform::cache::Cache,
};

type Catalogs = Cache<(WorkspaceId, Option<MemberId>, Option<TokenId>), Arc<VisibleCatalog>>;

static CATALOGS: LazyLock<Catalogs> =
    LazyLock::new(|| Cache::new("shelves", 8, |visible| size_of_val(&visible.items[..])));

/// A plugin, with the version that stands for it in the caller's eyes.
pub type Listing<'a> = (&'a Plugin, &'a Arc<Version>);

pub struct VisibleCatalog {
    snapshot: Weak<Snapshot>,
    until: Option<DateTime<Utc>>,
    items: Vec<(Arc<Plugin>, Arc<Version>)>,
    pub categories: BTreeMap<String, usize>,
}

impl VisibleCatalog {
    pub async fn of(caller: &Caller) -> Arc<Self> {
        let member = caller.member().map(|member| member.id);
        let limit = caller.limited_token().map(|token| token.id);
        let key = (caller.snapshot.workspace.id, member, limit);
        if let Some(visible) = CATALOGS.get(&key).await.filter(|visible| visible.holds_for(caller)) {
            return visible;
        }
        let items: Vec<_> = seen(caller).map(|(plugin, version)| (plugin.clone(), version.clone())).collect();
        let visible = Arc::new(Self {
            snapshot: Arc::downgrade(&caller.snapshot),
            until: caller.resolver().next_expiry(),
            categories: categories::count(items.iter().map(|(_, version)| version)),
            items,
        });
        CATALOGS.insert(key, visible.clone()).await;
        visible
    }

    fn holds_for(&self, caller: &Caller) -> bool {
        self.snapshot.as_ptr() == Arc::as_ptr(&caller.snapshot) && self.until.is_none_or(|until| caller.now < until)
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn at(&self, place: usize) -> Listing<'_> {
        let (plugin, version) = &self.items[place];
        (plugin, version)
    }

    /// By name.
    pub fn listings(&self) -> impl Iterator<Item = Listing<'_>> {
        self.items.iter().map(|(plugin, version)| (&**plugin, version))
    }
}

/// By name.
pub fn seen(caller: &Caller) -> impl Iterator<Item = (&Arc<Plugin>, &Arc<Version>)> {
    let plugins: Box<dyn Iterator<Item = _> + Send> =
        match caller.has_duty(Duty::Auditor) || caller.has_duty(Duty::Reviewer) || caller.limited_token().is_some() {
            true => Box::new(caller.snapshot.plugins.values()),
            false => Box::new(caller.resolver().within_reach()),
        };
    plugins.filter_map(|plugin| Some((plugin, listed_version(caller, plugin).filter(|version| !version.is_deleted)?)))
}

pub(super) fn listed_version<'a>(caller: &'a Caller, plugin: &'a Plugin) -> Option<&'a Arc<Version>> {
    let resolver = caller.resolver();

    let managed = || plugin.on_channel(STABLE).or_else(|| highest(plugin)).filter(|_| resolver.oversees(plugin));
    resolver.choice(plugin).map(|choice| choice.version).or_else(managed)
}

/// Every version that stands for the plugin in someone's eyes, some more than once.
pub fn listable(plugin: &Plugin) -> impl Iterator<Item = &Arc<Version>> {
    let granted = plugin.grants.iter().filter_map(|grant| plugin.given_by(&grant.target));
    let managed = plugin.on_channel(STABLE).or_else(|| highest(plugin));
    granted.chain(managed).filter(|version| !version.is_deleted)
}

fn highest(plugin: &Plugin) -> Option<&Arc<Version>> {
    plugin.versions.iter().max_by_key(|version| !version.is_deleted)
}
