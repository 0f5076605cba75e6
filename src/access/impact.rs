//! Whom a change would move, and from which version to which.
//!
//! The real operation is run and then rolled back, so a preview cannot differ from what it previews.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Caller,
    model::{Member, Plugin, Role, Snapshot},
    resolver::Resolver,
};
use crate::{
    package::{name::PluginName, version::VersionNumber},
    platform::error::Result,
};

const MOST_NAMED: usize = 20;

/// The workspace before and after.
#[derive(Clone, Default)]
pub(super) struct Rehearsal(Arc<OnceLock<(Arc<Snapshot>, Snapshot)>>);

impl Rehearsal {
    pub(super) fn keep(&self, before: Arc<Snapshot>, after: Snapshot) {
        let _ = self.0.set((before, after));
    }
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Impact {
    /// How many members get something else than before.
    pub members: usize,
    pub moves: Vec<Move>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Move {
    pub plugin: PluginName,
    /// Null for those who did not get the plugin.
    pub from: Option<VersionNumber>,
    /// Null for those who lose it.
    pub to: Option<VersionNumber>,
    pub members: usize,
    /// The first 20 of them; none for a guest.
    pub names: Vec<String>,
    /// Whether the public feed moves so too.
    pub public: bool,
}

impl Caller {
    /// The same caller, whose change is rolled back.
    pub fn rehearsing(self) -> Self {
        Self { rehearsal: Some(Rehearsal::default()), ..self }
    }

    pub fn is_rehearsing(&self) -> bool {
        self.rehearsal.is_some()
    }

    /// Of the change that was rehearsed; `None` for a caller whose changes are real.
    pub async fn impact(&self) -> Result<Option<Impact>> {
        let (Some(Rehearsal(states)), caller) = (self.rehearsal.clone(), self.clone()) else { return Ok(None) };
        let compare = move || states.get().map(|(before, after)| between(before, after, &caller)).unwrap_or_default();
        Ok(Some(tokio::task::spawn_blocking(compare).await?))
    }
}

fn between(before: &Snapshot, after: &Snapshot, caller: &Caller) -> Impact {
    let is_sweeping = before.workspace.public_sharing != after.workspace.public_sharing;
    let all: Vec<(&Plugin, &Plugin)> =
        before.plugins.iter().filter_map(|(name, old)| Some((&**old, &**after.plugins.get(name)?))).collect();
    let changed: Vec<_> = all.iter().copied().filter(|(old, new)| is_sweeping || old != new).collect();
    let members = before.members.values().map(|old| (Some(&**old), after.members.get(&old.id).map(|new| &**new)));

    let (mut moves, mut moved) = (BTreeMap::new(), 0);
    for (old_self, new_self) in members.chain([(None, None)]) {
        let gets = |snapshot, member: Option<&Member>, plugin: &Plugin| {
            Resolver::new(snapshot, member, caller.now).choice(plugin).map(|choice| choice.version.number.clone())
        };
        let mut has_moved = false;
        for &(old, new) in if old_self == new_self { &changed } else { &all } {
            let (from, to) = (gets(before, old_self, old), gets(after, new_self, new));
            if from == to {
                continue;
            }
            let fresh = Move { plugin: old.name.clone(), from, to, members: 0, names: Vec::new(), public: false };
            let step = moves.entry((&old.name, fresh.from.clone(), fresh.to.clone())).or_insert(fresh);
            let Some(member) = old_self else {
                step.public = true;
                continue;
            };
            (has_moved, step.members) = (true, step.members + 1);
            if step.names.len() < MOST_NAMED && caller.has_role(Role::Member) {
                step.names.push(member.email.clone());
            }
        }
        moved += usize::from(has_moved);
    }
    Impact { members: moved, moves: moves.into_values().collect() }
}
