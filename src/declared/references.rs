//! Whether what the file names will be there once it is applied.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

use super::{
    file::{WorkspaceFile, entries},
    items::{Entry, Item},
    mistakes::{self, Mistake},
};
use crate::access::Snapshot;

pub struct Known<'a> {
    snapshot: &'a Snapshot,
    /// The members and groups that there will be.
    principals: BTreeSet<Item>,
    deactivated: BTreeSet<Item>,
    file: &'a WorkspaceFile,
    current: &'a WorkspaceFile,
}

pub enum Verdict {
    Usable,
    /// It no longer means anything, and the file may go on saying it.
    Lapsed(&'static str),
    /// A mirror of the file has yet to bring its plugin.
    Waiting,
    Wrong(Mistake),
}

impl<'a> Known<'a> {
    /// `pruned` are the members and groups that go.
    pub fn new(
        snapshot: &'a Snapshot,
        file: &'a WorkspaceFile,
        current: &'a WorkspaceFile,
        wanted: &BTreeMap<Item, Entry>,
        pruned: &BTreeSet<Item>,
    ) -> Self {
        let members = |is_active| {
            let those = snapshot.members.values().filter(move |member| member.is_active() == is_active);
            those.map(|member| Item::Member(member.email.clone()))
        };
        let groups = snapshot.groups.values().map(|name| Item::Group(name.to_lowercase()));
        let declared = wanted.keys().filter(|item| matches!(item, Item::Member(_) | Item::Group(_))).cloned();
        let principals = members(true).chain(groups).filter(|item| !pruned.contains(item)).chain(declared).collect();
        Self { snapshot, principals, deactivated: members(false).collect(), file, current }
    }

    pub fn judge(&self, item: &Item, entry: &Entry, is_suggesting: bool) -> Verdict {
        let end = entry.terms["expires_at"].as_str().and_then(|end| end.parse::<DateTime<Utc>>().ok());
        if end.is_some_and(|end| end <= Utc::now()) {
            return Verdict::Lapsed("it has expired");
        }
        // An old file must not bring back someone who has left.
        if self.deactivated.contains(&item.principal().unwrap_or(item.clone())) {
            return Verdict::Lapsed("the member is deactivated");
        }
        let wrong = |message: String, nearest: Option<String>, usual: &str| {
            Verdict::Wrong(Mistake { place: entry.place.clone(), message, fix: nearest.or(Some(usual.into())) })
        };
        if let Some(principal) = item.principal().filter(|principal| !self.principals.contains(principal)) {
            let section = principal.section();
            let others = self.principals.iter().filter(|other| is_suggesting && other.section() == section);
            let nearest = mistakes::suggestion(name(&principal), others.map(name));
            return wrong(format!("There would be no {principal}."), nearest, &format!("Add it under [{section}]."));
        }
        if let Some(plugin) = item.plugin().filter(|&plugin| !self.snapshot.plugins.contains_key(plugin)) {
            if self.is_to_be_mirrored(plugin) {
                return Verdict::Waiting;
            }
            let others = self.snapshot.plugins.values().filter(|_| is_suggesting).map(|other| other.name.as_str());
            return wrong(
                format!("There is no plugin {plugin}."),
                mistakes::suggestion(plugin, others),
                "Publish it first.",
            );
        }
        Verdict::Usable
    }

    fn is_to_be_mirrored(&self, plugin: &str) -> bool {
        entries(&self.file.mirrors).any(|(name, mirror)| match &mirror.only {
            Some(only) => only.contains(plugin),
            None => entries(&self.current.mirrors).all(|(existing, _)| existing != name),
        })
    }
}

fn name(principal: &Item) -> &str {
    match principal {
        Item::Member(name) | Item::Group(name) => name,
        _ => "",
    }
}
