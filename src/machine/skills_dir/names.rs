//! Gives each skill a name and a folder that no other has. Of two skills with one name, a client loads only one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::folder::{Contents, SkillSource};

/// The clients' limit.
const LONGEST_NAME: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placed {
    pub source: SkillSource,
    pub name: String,
    pub folder: String,
}

/// A skill has its own name whenever that is free, since Copilot CLI then takes it in place of the plugin's copy.
/// One that has its own name keeps it against a newcomer.
pub fn assign(workspace: &str, mut skills: Vec<SkillSource>, contents: &Contents) -> Vec<Placed> {
    let has_own_name = |skill: &SkillSource| {
        contents
            .of(&skill.plugin)
            .iter()
            .any(|marker| marker.skill.name == skill.name && marker.skill.source.name == skill.name)
    };
    skills.sort_by_cached_key(|skill| (!has_own_name(skill), skill.clone()));

    let mut names = contents.other_names.clone();
    let mut named = Vec::new();
    let mut clashing = Vec::new();
    for skill in skills {
        if names.insert(skill.name.to_lowercase()) {
            named.push((skill.name.clone(), skill));
        } else {
            clashing.push(skill);
        }
    }
    for skill in clashing {
        named.push((take_first_free(alternatives(workspace, &skill), &mut names), skill));
    }

    let mut folders = contents.other_entries.clone();
    let place = |(name, source): (String, SkillSource)| {
        let own = Some(slug(&name, LONGEST_NAME)).filter(|slug| !slug.is_empty());
        let folder = take_first_free(own.into_iter().chain(alternatives(workspace, &source)), &mut folders);
        Placed { source, name, folder }
    };
    named.into_iter().map(place).collect()
}

/// `PLUGIN-NAME`, `WORKSPACE-PLUGIN-NAME`, and then the first with a number.
fn alternatives(workspace: &str, skill: &SkillSource) -> impl Iterator<Item = String> + use<> {
    let qualified = format!("{}-{}", skill.plugin, skill.name);
    let plain = [slug(&qualified, LONGEST_NAME), slug(&format!("{workspace}-{qualified}"), LONGEST_NAME)];
    let stem = slug(&qualified, LONGEST_NAME - "-99999".len());
    plain.into_iter().chain((2..).map(move |number| format!("{stem}-{number}")))
}

fn take_first_free(mut candidates: impl Iterator<Item = String>, taken: &mut BTreeSet<String>) -> String {
    candidates.find(|candidate| taken.insert(candidate.clone())).expect("the numbers do not end")
}

fn slug(text: &str, longest: usize) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = Vec::from_iter(words).join("-").to_ascii_lowercase();
    slug.truncate(longest);
    slug.trim_end_matches('-').into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::package::name::is_slug;

    #[test]
    fn names_and_folders_are_distinct_for_any_mix_of_awkward_skills() {
        let long = "x".repeat(LONGEST_NAME);
        let names = ["review", "Review", "a-review", "acme-a-review", "../..", "審査", &long];
        let all: Vec<_> = ["a", &long].into_iter().flat_map(|plugin| names.map(|name| (plugin, name))).collect();
        let contents = Contents {
            own: Vec::new(),
            other_entries: ["a-review".into()].into(),
            other_names: ["review".into()].into(),
        };
        for mix in (0..1 << all.len()).step_by(37) {
            let chosen = all.iter().enumerate().filter(|(at, _)| mix >> at & 1 == 1);
            let skills: Vec<_> = chosen
                .map(|(at, &(plugin, name))| SkillSource {
                    plugin: plugin.into(),
                    path: at.to_string(),
                    name: name.into(),
                })
                .collect();
            let placed = assign("acme", skills.clone(), &contents);
            assert_eq!(placed.len(), skills.len());
            let mut names = contents.other_names.clone();
            let mut folders = contents.other_entries.clone();
            for skill in &placed {
                assert!(names.insert(skill.name.to_lowercase()), "{placed:?}");
                assert!(is_slug(&skill.folder) && folders.insert(skill.folder.clone()), "{placed:?}");
            }
            assert_eq!(assign("acme", skills.into_iter().rev().collect(), &contents), placed);
        }
    }
}
