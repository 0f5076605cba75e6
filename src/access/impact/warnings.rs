//! What a change would newly get wrong for someone, though it is allowed.

use std::collections::{BTreeMap, BTreeSet};

use super::MOST_NAMED;
use crate::{
    access::{
        Caller,
        model::{Member, Plugin, Role, SkillBudget, Snapshot},
        resolver::Resolver,
    },
    platform::words::count,
};

pub fn between(before: &Snapshot, after: &Snapshot, caller: &Caller) -> Vec<String> {
    let (old, new) = (State::of(before, caller), State::of(after, caller));
    let budget = after.workspace.skill_budget;
    let (mut lacking, mut overfull, mut highest) = (BTreeMap::<_, Vec<&Member>>::new(), Vec::new(), 0);
    for (id, member) in &after.members {
        let was = before.members.get(id).map(|member| &**member);
        for unmet in new.unmet(Some(member)).difference(&old.unmet(was)) {
            lacking.entry(*unmet).or_default().push(member);
        }
        let cost = new.cost_of_defaults(Some(member));
        if cost > budget.tokens() && cost > old.cost_of_defaults(was) {
            overfull.push(&**member);
            highest = highest.max(cost);
        }
    }
    let mut warnings = Vec::new();
    for ((plugin, needed), members) in lacking {
        let who = who(&members, caller);
        warnings.push(format!(
            "{plugin} needs {needed}, so Claude Code will not load it for {who}. Share {needed} with them too."
        ));
    }
    for (plugin, needed) in new.unmet(None).difference(&old.unmet(None)) {
        warnings.push(format!("{plugin} is public and needs {needed}, which is not."));
    }
    if !overfull.is_empty() {
        warnings.push(format!(
            "The default plugins of {} would take up to {highest} tokens of Codex's skill list, whose budget is {}. \
             Codex then shortens descriptions, and at last leaves skills out.",
            who(&overfull, caller),
            budget.in_words()
        ));
    }
    warnings
}

/// With the few plugins that can matter picked out, since every member is looked at.
struct State<'a> {
    snapshot: &'a Snapshot,
    caller: &'a Caller,
    dependents: Vec<&'a Plugin>,
    defaults: Vec<&'a Plugin>,
}

impl<'a> State<'a> {
    fn of(snapshot: &'a Snapshot, caller: &'a Caller) -> Self {
        let those = |holds: fn(&Plugin) -> bool| {
            snapshot.plugins.values().map(|plugin| &**plugin).filter(|plugin| holds(plugin)).collect()
        };
        Self {
            snapshot,
            caller,
            dependents: those(|plugin| plugin.versions.iter().any(|version| !version.dependencies.is_empty())),
            defaults: those(|plugin| plugin.grants.iter().any(|grant| grant.is_default)),
        }
    }

    /// Each plugin that the member gets, with one that it needs and they do not get.
    fn unmet(&self, member: Option<&'a Member>) -> BTreeSet<(&'a str, &'a str)> {
        let resolver = Resolver::new(self.snapshot, member, self.caller.now);
        let in_claude = |plugin| resolver.choice(plugin).filter(|choice| choice.version.offered_to.claude);
        let needs = self.dependents.iter().filter_map(|plugin| in_claude(plugin)).flat_map(|choice| {
            choice.version.dependencies.iter().map(move |needed| (choice.plugin.name.as_str(), needed.as_str()))
        });
        needs
            .filter(|(_, needed)| self.snapshot.plugins.get(*needed).and_then(|plugin| in_claude(plugin)).is_none())
            .collect()
    }

    fn cost_of_defaults(&self, member: Option<&'a Member>) -> u64 {
        let resolver = Resolver::new(self.snapshot, member, self.caller.now);
        let defaults =
            self.defaults.iter().filter_map(|plugin| resolver.choice(plugin)).filter(|choice| choice.is_default);
        SkillBudget::BUILT_IN + defaults.map(|choice| choice.version.list_tokens).sum::<u64>()
    }
}

fn who(members: &[&Member], caller: &Caller) -> String {
    let names: Vec<&str> = members.iter().take(MOST_NAMED).map(|member| member.email.as_str()).collect();
    let (how_many, more) = (count(members.len(), "member"), if members.len() > MOST_NAMED { ", ..." } else { "" });
    if caller.has_role(Role::Member) { format!("{how_many} ({}{more})", names.join(", ")) } else { how_many }
}
