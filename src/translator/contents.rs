//! Lists what a plugin holds.

use std::{collections::BTreeSet, io};

use super::report::{Contents, Item, ItemKind, SkillSummary};
use crate::{
    clients::{ClientId, PerClient},
    package::{
        paths,
        source::{Object, Source, names, parts::Prompt, scalar, skills::Skill},
        tree::FileTree,
    },
};

pub fn of(source: &Source, tree: &FileTree) -> io::Result<Contents> {
    let loads = PerClient::try_from_fn(|client| client.loads(source, tree))?;
    let skills = source.skills.all.iter().enumerate();
    let skills = skills.map(|(at, skill)| summary(source, skill, PerClient::from_fn(|client| loads[client][at])));
    let distinct = |names: BTreeSet<&String>| names.into_iter().cloned().collect();
    let top_file = |stems: &[&str]| {
        let is_named = |path: &str| {
            stems.iter().any(|stem| path.split('.').next().is_some_and(|own| own.eq_ignore_ascii_case(stem)))
        };
        tree.files
            .keys()
            .filter(|path| !path.contains('/') && is_named(path))
            .min_by_key(|path| (!path.ends_with(".md"), path.len()))
            .cloned()
    };
    let parts = &source.parts;
    let commands = parts.commands.iter().map(|command| {
        let mut item = item(ItemKind::Command, names::command_in_claude(parts, command), command);
        item.aliases.extend(names::command_in_codex(command));
        item
    });
    let agents = parts.agents.iter().map(|agent| item(ItemKind::Agent, names::agent_in_claude(parts, agent), agent));
    Ok(Contents {
        skills: skills.collect(),
        commands: source.parts.commands.iter().map(|command| command.name.clone()).collect(),
        agents: source.parts.agents.iter().map(|agent| agent.name.clone()).collect(),
        prompts: commands.chain(agents).collect(),
        hooks: distinct(source.hooks.all().map(|group| &group.event).collect()),
        mcp_servers: distinct(source.servers.all().map(|server| &server.name).collect()),
        apps: source.parts.apps.clone(),
        dependencies: source.dependencies.ids(),
        dependency_ranges: source.dependencies.ranges(),
        icon: icon(source, tree),
        readme: top_file(&["readme"]),
        license_file: top_file(&["license", "licence", "copying"]),
    })
}

fn summary(source: &Source, skill: &Skill, loads_in: PerClient<bool>) -> SkillSummary {
    let cost = ClientId::ALL.iter().find_map(|client| client.skill_list_cost(source, skill)).unwrap_or_default();
    SkillSummary {
        name: if skill.name.is_empty() { source.name.to_string() } else { skill.name.clone() },
        aliases: Vec::from_iter(Some(names::skill_in_claude(source, skill)).filter(|alias| *alias != skill.name)),
        description: skill.description.clone(),
        path: skill.path(),
        display_name: skill.display_name.clone(),
        loads_in,
        list_tokens: cost.described,
        list_tokens_bare: cost.bare,
        body_bytes: skill.body_bytes,
        offered_to_models: skill.listed_by_codex && !is_for_people_only(&skill.fields) && !skill.description.is_empty(),
    }
}

fn icon(source: &Source, tree: &FileTree) -> Option<String> {
    let declared = ["/interface/logo", "/interface/composerIcon", "/icon", "/logo"]
        .into_iter()
        .filter_map(|pointer| source.manifests.text(pointer));
    let usual = ["assets/logo", "assets/icon", "logo", "icon"]
        .into_iter()
        .flat_map(|stem| [format!("{stem}.svg"), format!("{stem}.png")]);
    declared.chain(usual).filter_map(|raw| paths::from_manifest(&raw)).find(|path| tree.has_file(path))
}

fn item(kind: ItemKind, name: String, prompt: &Prompt) -> Item {
    Item {
        kind,
        aliases: Vec::from_iter(Some(prompt.name.clone()).filter(|alias| *alias != name)),
        name,
        description: prompt.description.clone(),
        path: prompt.path.clone(),
        offered_to_models: !is_for_people_only(&prompt.fields),
    }
}

fn is_for_people_only(front_matter: &Object) -> bool {
    let switch = front_matter.get("disable-model-invocation").and_then(scalar);
    switch.is_some_and(|value| ["true", "yes", "on", "1"].contains(&value.trim().to_lowercase().as_str()))
}
