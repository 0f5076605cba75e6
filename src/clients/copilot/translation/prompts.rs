//! The skills, commands and agents that Copilot CLI finds. A manifest's paths replace the default folder.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use serde_json::Value;

use super::Manifest;
use crate::{
    clients::verdict::VerdictBuilder,
    package::{
        paths,
        source::{
            Source, front_matter, one_or_many,
            skills::{self, Fault, Skill},
        },
        tree::FileTree,
    },
};

const LONGEST_NAME: usize = 64;
const NOT_FOUND: &str = "they lie where Copilot CLI does not look";

pub(super) fn count(
    source: &Source,
    served: &FileTree,
    manifest: &Manifest,
    verdict: &mut VerdictBuilder,
) -> io::Result<()> {
    let mut by_obstacle = BTreeMap::<&str, Vec<&str>>::new();
    for (skill, obstacle) in source.skills.all.iter().zip(obstacles(source, served, manifest)?) {
        match obstacle {
            Some(obstacle) => by_obstacle.entry(obstacle).or_default().push(&skill.name),
            None => verdict.loaded += 1,
        }
    }
    for (obstacle, names) in by_obstacle {
        verdict.leave_out("skills", names, obstacle);
    }

    for (kind, prompts) in [("commands", &source.parts.commands), ("agents", &source.parts.agents)] {
        let roots = manifest.roots(kind);
        let is_found = |path: &str| !manifest.has_schema && is_at_or_directly_in(path, &roots);
        let (found, missed): (Vec<_>, Vec<_>) = prompts.iter().partition(|prompt| is_found(&prompt.path));
        verdict.loaded += found.len();
        verdict.leave_out(kind, missed.iter().map(|prompt| prompt.name.as_str()), NOT_FOUND);
    }
    Ok(())
}

/// For each skill, why Copilot CLI does not load it, in words that fit several.
pub(super) fn obstacles(
    source: &Source,
    served: &FileTree,
    manifest: &Manifest,
) -> io::Result<Vec<Option<&'static str>>> {
    let roots = manifest.roots(skills::DEFAULT_FOLDER);
    let obstacle = |skill: &Skill| {
        let is_lone = skill.folder.is_empty() && source.skills.sole().is_some() && !manifest.has_schema;
        if is_lone || is_at_or_directly_in(&skill.folder, &roots) {
            Ok(fault_of(skill, &served.text(&skill.path())?.unwrap_or_default()))
        } else {
            Ok(Some(NOT_FOUND))
        }
    };
    source.skills.all.iter().map(obstacle).collect()
}

fn fault_of(skill: &Skill, text: &str) -> Option<&'static str> {
    if let Some(fault @ (Fault::NotText | Fault::FrontMatter(_) | Fault::NoDescription | Fault::RepeatedKey)) =
        &skill.fault
    {
        Some(fault.reason())
    } else if front_matter::split(text).is_some_and(|(yaml, _)| front_matter::parse_yaml(yaml).is_none()) {
        Some("their front matter is not strict YAML; quote each value that has a colon")
    } else if skill.description_chars > skills::MAX_DESCRIPTION {
        Some("their descriptions are longer than 1,024 characters")
    } else if !is_valid_name(&skill.name) {
        Some("Copilot CLI takes only names of up to 64 ASCII letters, digits, spaces and -_.:")
    } else {
        None
    }
}

fn is_valid_name(name: &str) -> bool {
    name.len() <= LONGEST_NAME
        && !name.starts_with(|c: char| !c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.: ".contains(c))
}

fn is_at_or_directly_in(path: &str, roots: &BTreeSet<String>) -> bool {
    roots.contains(path) || roots.contains(paths::parent(path))
}

impl Manifest {
    /// `kind` is both the field and the default folder.
    fn roots(&self, kind: &str) -> BTreeSet<String> {
        let listed = one_or_many(self.fields.get(kind)).iter().filter_map(Value::as_str);
        let listed: BTreeSet<String> = listed.filter_map(paths::from_manifest).collect();
        if listed.is_empty() || self.has_schema { [kind.into()].into() } else { listed }
    }
}
