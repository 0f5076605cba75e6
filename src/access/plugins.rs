//! A workspace's plugins by name, and by whom they may reach, so that a view costs what is in it and not what
//! the workspace holds.

use std::{
    collections::BTreeMap,
    ops::Deref,
    sync::{Arc, OnceLock},
};

use super::model::{Audience, Plugin};
use crate::package::name::PluginName;

type ByName = BTreeMap<PluginName, Arc<Plugin>>;

#[derive(Clone, Debug, Default)]
pub struct Plugins {
    by_name: ByName,
    /// Made at its first use: most snapshots serve only polls, which never need it.
    reach: OnceLock<Arc<Reach>>,
}

#[derive(Debug)]
struct Reach {
    in_order: Vec<Arc<Plugin>>,
    /// Places in `in_order`.
    by_audience: BTreeMap<Audience, Vec<usize>>,
    listed: Vec<Arc<Plugin>>,
}

impl Plugins {
    /// Returns the one that it replaces.
    pub fn insert(&mut self, plugin: Plugin) -> Option<Arc<Plugin>> {
        self.reach.take();
        self.by_name.insert(plugin.name.clone(), Arc::new(plugin))
    }

    /// By name, those that a grant or their maintainers tie to any of the audiences.
    pub(super) fn tied_to(&self, audiences: impl Iterator<Item = Audience>) -> impl Iterator<Item = &Arc<Plugin>> {
        let reach = self.reach();
        let mut places: Vec<usize> =
            audiences.filter_map(|audience| reach.by_audience.get(&audience)).flatten().copied().collect();
        places.sort();
        places.dedup();
        places.into_iter().map(|place| &reach.in_order[place])
    }

    /// By name.
    pub fn listed(&self) -> &[Arc<Plugin>] {
        &self.reach().listed
    }

    fn reach(&self) -> &Reach {
        self.reach.get_or_init(|| Arc::new(Reach::of(&self.by_name)))
    }
}

impl Reach {
    fn of(plugins: &ByName) -> Self {
        let mut by_audience = BTreeMap::<_, Vec<_>>::new();
        for (place, plugin) in plugins.values().enumerate() {
            for audience in plugin.grants.iter().map(|grant| &grant.audience).chain(&plugin.maintainers) {
                by_audience.entry(*audience).or_default().push(place);
            }
        }
        let listed = plugins.values().filter(|plugin| plugin.is_listed).cloned().collect();
        Self { in_order: plugins.values().cloned().collect(), by_audience, listed }
    }
}

impl Deref for Plugins {
    type Target = ByName;

    fn deref(&self) -> &ByName {
        &self.by_name
    }
}
