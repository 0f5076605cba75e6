//! Lists what a plugin holds.

use std::collections::BTreeSet;

use super::{Source, skills::Skill};
use crate::package::{
    paths,
    report::{Contents, SkillSummary},
    served::codex::skill_list,
    tree::FileTree,
};

impl Source {
    pub(in crate::package) fn contents(&self, tree: &FileTree) -> Contents {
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
        Contents {
            skills: self.skills.all.iter().map(|skill| self.summary(skill)).collect(),
            commands: self.parts.commands.iter().map(|command| command.name.clone()).collect(),
            agents: self.parts.agents.iter().map(|agent| agent.name.clone()).collect(),
            hooks: distinct(self.hooks.all().map(|group| &group.event).collect()),
            mcp_servers: distinct(self.servers.all().map(|server| &server.name).collect()),
            apps: self.parts.apps.clone(),
            dependencies: self.parts.dependencies.clone(),
            icon: self.icon(tree),
            readme: top_file(&["readme"]),
            license_file: top_file(&["license", "licence", "copying"]),
        }
    }

    fn summary(&self, skill: &Skill) -> SkillSummary {
        let cost = skill_list::cost(self, skill);
        SkillSummary {
            name: if skill.name.is_empty() { self.name.to_string() } else { skill.name.clone() },
            description: skill.description.clone(),
            path: skill.path(),
            display_name: skill.display_name.clone(),
            loads_in: skill.loads_in(),
            list_tokens: cost.described,
            list_tokens_bare: cost.bare,
            body_bytes: skill.body_bytes,
        }
    }

    fn icon(&self, tree: &FileTree) -> Option<String> {
        let declared = ["/interface/logo", "/interface/composerIcon", "/icon", "/logo"]
            .into_iter()
            .filter_map(|pointer| self.manifests.text(pointer));
        let usual = ["assets/logo", "assets/icon", "logo", "icon"]
            .into_iter()
            .flat_map(|stem| [format!("{stem}.svg"), format!("{stem}.png")]);
        declared.chain(usual).filter_map(|raw| paths::from_manifest(&raw)).find(|path| tree.has_file(path))
    }
}
