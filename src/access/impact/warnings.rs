//! What a change would newly get wrong for someone, though it is allowed.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::MOST_NAMED;
use crate::{
    access::{
        Caller,
        model::{
            Collection, Grant, Member, Plugin, Role, STABLE, SkillBudget, Snapshot, Target, Version, is_usual_channel,
        },
        resolver::Resolver,
    },
    package::name::PluginName,
    platform::words::count,
};

pub fn between(before: &Snapshot, after: &Snapshot, caller: &Caller) -> Vec<String> {
    let old = State::of(before, caller);
    let new = State::of(after, caller);
    let budget = after.workspace.skill_budget;
    let mut lacking = BTreeMap::<_, Vec<&Member>>::new();
    let mut overfull = Vec::new();
    let mut highest = 0;
    for (id, member) in after.members.iter() {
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
    let pairs = after.plugins.values().filter_map(|new| Some((&**before.plugins.get(&new.name)?, &**new)));
    let mut warnings = Vec::new();
    for (old, new) in pairs.filter(|(old, new)| !std::ptr::eq(*old, *new)) {
        warnings.extend(about_channels(old, new));
        warnings.extend(about_channel_names(old, new));
        warnings.extend(about_overridden_pins(after, old, new, caller));
    }
    for collection in after.collections.values() {
        warnings.extend(about_collection(before, after, collection));
    }
    for ((plugin, needed), members) in lacking {
        let who = who(&members, caller);
        if caller.plugin(needed).is_ok()
            && after.plugins.get(needed).is_some_and(|needed| needed.withdrawn_up_to.is_some())
        {
            warnings.push(format!(
                "{plugin} needs {needed}, so Claude Code will not load it for {who} while that is withdrawn."
            ));
            continue;
        }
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

fn about_channels(old: &Plugin, new: &Plugin) -> Vec<String> {
    let name = &new.name;
    let mut warnings = Vec::new();
    for (channel, history) in &new.channels {
        let (was, Some(now)) = (old.on_channel(channel), new.on_channel(channel)) else { continue };
        let number = &now.number;
        let has_moved = old.channels.get(channel).map(Vec::len) != Some(history.len());
        if has_moved && new.withholds(now) {
            warnings.push(format!(
                "{name} stays withdrawn, since {number} is older than the withdrawal. If it is the fix, an admin ends that."
            ));
        }
        let is_lost = |was: &&Arc<Version>| new.version(&was.number).is_some_and(|was| !was.is_good());
        if was.filter(is_lost).is_some_and(|was| was.number < *number) {
            warnings.push(format!("The {channel} channel goes up to {number}. Yank that too, if it is bad."));
        }
        if has_moved && old.is_rolled_back(now) {
            warnings.push(format!("{name} {number} was rolled back before."));
        }
        if let Some(stable) = new.on_channel(STABLE).filter(|stable| has_moved && stable.number > *number) {
            warnings.push(format!("The {channel} channel is then behind stable, which has {}.", stable.number));
        }
        if channel == STABLE && has_moved {
            let followed = new.grants.iter().filter_map(|grant| match &grant.target {
                Target::Channel(other) => Some((other, &new.on_channel(other)?.number)),
                Target::Pin(_) => None,
            });
            let behind: BTreeSet<_> = followed.filter(|(_, own)| *own < number).collect();
            warnings.extend(behind.into_iter().map(|(other, own)| format!("Those who follow {other} stay on {own}.")));
        }
    }
    warnings
}

/// A member's own grant beats their group's, and a group's beats everyone's, even where an admin has pinned that.
fn about_overridden_pins(snapshot: &Snapshot, old: &Plugin, new: &Plugin, caller: &Caller) -> BTreeSet<String> {
    let is_admins_pin = |grant: &Grant| grant.made_by_admin && matches!(grant.target, Target::Pin(_));
    if old.grants == new.grants || !new.grants.iter().any(is_admins_pin) {
        return BTreeSet::new();
    }
    let overridden = snapshot.members.values().filter_map(|member| {
        let resolver = Resolver::new(snapshot, Some(member), caller.now);
        let before = resolver.choice(old)?;
        let pin = before.grant.filter(|&grant| is_admins_pin(grant) && new.grants.contains(grant))?;
        (resolver.choice(new)?.version.id != before.version.id).then(|| {
            format!(
                "This overrides an admin's pin of {} to {} for {}.",
                new.name,
                before.version.number,
                snapshot.audience_name(pin.audience)
            )
        })
    });
    overridden.collect()
}

/// Of what looks like a typing mistake, and of followers that a deleted channel leaves behind.
fn about_channel_names(old: &Plugin, new: &Plugin) -> Vec<String> {
    let name = &new.name;
    let mut warnings: Vec<String> =
        new.channels.keys().filter_map(|channel| about_new_channel(name, Some(old), channel)).collect();
    for grant in new.grants.iter().filter(|grant| grant.collection.is_none() && !old.grants.contains(grant)) {
        if let Some(channel) = unusual_channel(grant).filter(|&channel| !new.channels.contains_key(channel)) {
            warnings
                .push(format!("{name} has no channel {channel}, so this gives what stable gives. Check the spelling."));
        }
    }
    for channel in old.channels.keys().filter(|&channel| !new.channels.contains_key(channel)) {
        if new.grants.iter().any(|grant| grant.target == Target::Channel(channel.clone())) {
            warnings.push(format!("A grant still follows {channel}, and gives what stable gives from now on."));
        }
    }
    warnings
}

/// For a version that goes to this channel. `plugin` is as it was before, and `None` for a new one.
pub fn about_new_channel(name: &PluginName, plugin: Option<&Plugin>, channel: &str) -> Option<String> {
    if plugin.map_or(is_usual_channel(channel), |plugin| plugin.knows_channel(channel)) {
        return None;
    }
    Some(format!(
        "The channel {channel} is new to {name}, and nobody follows it. \
         If it is misspelt, remove it with: plugyard channel {name} {channel} --delete"
    ))
}

fn about_collection(before: &Snapshot, after: &Snapshot, collection: &Collection) -> Vec<String> {
    let earlier = before.collections.get(&collection.id).map_or(&[][..], |earlier| &earlier.grants);
    let followed = collection.grants.iter().filter(|grant| !earlier.contains(grant)).filter_map(unusual_channel);
    let is_used =
        |channel: &str| collection.plugins.iter().any(|name| after.plugins[name].channels.contains_key(channel));
    let name = &collection.name;
    followed
        .filter(|channel| !is_used(channel))
        .map(|channel| {
            format!("No plugin in {name} has a channel {channel}, so this gives what stable gives. Check the spelling.")
        })
        .collect()
}

fn unusual_channel(grant: &Grant) -> Option<&str> {
    match &grant.target {
        Target::Channel(channel) if !is_usual_channel(channel) => Some(channel),
        _ => None,
    }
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
        let mut dependents: Vec<&Plugin> =
            those(|plugin| plugin.versions.iter().any(|version| !version.dependencies.is_empty()));
        // A warning names them.
        dependents.retain(|plugin| caller.plugin(plugin.name.as_str()).is_ok());
        Self {
            snapshot,
            caller,
            dependents,
            defaults: those(|plugin| plugin.grants.iter().any(|grant| grant.is_default)),
        }
    }

    /// Each plugin that the member gets, with one that it needs and they do not get.
    fn unmet(&self, member: Option<&'a Member>) -> BTreeSet<(&'a str, &'a str)> {
        let resolver = Resolver::new(self.snapshot, member, self.caller.now);
        let given = |plugin| {
            resolver
                .choice(plugin)
                .filter(|choice| choice.version.build.offered_to.any(|client| client.has_dependencies))
        };
        let needs = self.dependents.iter().filter_map(|plugin| given(plugin)).flat_map(|choice| {
            choice.version.dependencies.iter().map(move |needed| (choice.plugin.name.as_str(), needed.as_str()))
        });
        needs
            .filter(|(_, needed)| self.snapshot.plugins.get(*needed).and_then(|plugin| given(plugin)).is_none())
            .collect()
    }

    fn cost_of_defaults(&self, member: Option<&'a Member>) -> u64 {
        let resolver = Resolver::new(self.snapshot, member, self.caller.now);
        let defaults =
            self.defaults.iter().filter_map(|plugin| resolver.choice(plugin)).filter(|choice| choice.is_default);
        SkillBudget::BUILT_IN
            + resolver.with_dependencies(defaults).iter().map(|choice| choice.version.list_tokens).sum::<u64>()
    }
}

fn who(members: &[&Member], caller: &Caller) -> String {
    let names: Vec<&str> = members.iter().take(MOST_NAMED).map(|member| member.email.as_str()).collect();
    let how_many = count(members.len(), "member");
    let more = if members.len() > MOST_NAMED { ", ..." } else { "" };
    if caller.has_role(Role::Member) { format!("{how_many} ({}{more})", names.join(", ")) } else { how_many }
}
