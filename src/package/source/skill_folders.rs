//! Where each client looks for skills. Codex searches its folders in depth, Claude Code one level down.

use std::collections::BTreeSet;

use super::{
    dialect::PerDialect,
    manifests::Manifests,
    reader::Reader,
    skills::{DEFAULT_FOLDER, FILE},
};
use crate::package::{paths, tree::FileTree};

const CODEX_MAX_DEPTH: usize = 6;

pub struct SkillFolders {
    /// The folders to name in each manifest. Codex's replace `skills/`, Claude Code's add to it.
    pub roots: PerDialect<Vec<String>>,
    /// The folders in which each client then finds a SKILL.md.
    pub found: PerDialect<BTreeSet<String>>,
    /// Those in a category folder, which the client would not get if the author's manifest were followed.
    pub added: PerDialect<BTreeSet<String>>,
    /// Those of installed packages that Codex would take for the plugin's skills.
    pub of_packages: BTreeSet<String>,
}

impl SkillFolders {
    pub(super) fn find(reader: &mut Reader, manifests: &Manifests) -> Self {
        let tree = reader.tree;
        let mut listed_in = |manifest| {
            let folder_of = |path: String| if tree.has_file(&path) { paths::parent(&path).to_owned() } else { path };
            reader.paths(manifest, "skills").into_iter().map(folder_of).collect::<Vec<_>>()
        };
        let for_codex = manifests.codex.as_ref().map(&mut listed_in).filter(|roots| !roots.is_empty());
        let for_claude = manifests.claude_dialect().map(&mut listed_in);
        let wants_default = for_claude
            .as_ref()
            .is_none_or(|listed| listed.is_empty() || listed.iter().any(|root| root == DEFAULT_FOLDER));

        let mut added = PerDialect::<BTreeSet<String>>::default();
        let mut codex_roots = for_codex.clone().unwrap_or_else(|| default_roots(tree));
        let mut claude_roots = match for_claude {
            Some(listed) => {
                added.claude = in_category_folders(tree, &listed, for_codex.as_deref().unwrap_or_default());
                let claude_roots: Vec<String> = listed.iter().chain(&added.claude).cloned().collect();
                if for_codex.is_none() {
                    codex_roots = roots_matching_claude(tree, &listed, found_by_claude(tree, &claude_roots));
                    // With no skill to name, the manifest for Codex names none, and Codex searches `skills/` anyway.
                    if !found_by_claude(tree, &listed).is_empty() {
                        added.codex = added.claude.clone();
                    }
                }
                claude_roots
            }
            None => {
                let unaided = found_by_claude(tree, &[]);
                outermost(&found_by_codex(tree, &codex_roots)).difference(&unaided).cloned().collect()
            }
        };
        claude_roots.retain(|root| root != DEFAULT_FOLDER);
        // Copilot CLI reads the same list, and there it replaces `skills/`.
        let has_plain_skills = folders_under(tree, DEFAULT_FOLDER).any(|(_, below)| below.len() == 1);
        if wants_default && has_plain_skills && !claude_roots.is_empty() {
            claude_roots.insert(0, DEFAULT_FOLDER.into());
        }

        let found =
            PerDialect { codex: found_by_codex(tree, &codex_roots), claude: found_by_claude(tree, &claude_roots) };
        let of_packages = within_codex_reach(tree, &codex_roots)
            .map(|(folder, _)| folder.to_owned())
            .filter(|folder| !found.codex.contains(folder) && !found.claude.contains(folder))
            .collect();
        Self { roots: PerDialect { codex: codex_roots, claude: claude_roots }, found, added, of_packages }
    }
}

fn default_roots(tree: &FileTree) -> Vec<String> {
    if tree.has_folder(DEFAULT_FOLDER) {
        vec![DEFAULT_FOLDER.into()]
    } else if tree.has_file(FILE) {
        vec![String::new()]
    } else {
        Vec::new()
    }
}

/// The skills such as `skills/finance/report`, which lie too deep for Claude Code to find by itself.
fn in_category_folders(tree: &FileTree, for_claude: &[String], for_codex: &[String]) -> BTreeSet<String> {
    // An author who lists some of what a folder holds has chosen to leave the rest out.
    let is_picked_from = |root: &str| {
        let prefix = format!("{root}/");
        for_claude.iter().chain(for_codex).any(|listed| listed.starts_with(&prefix))
    };
    let mut roots = for_claude.to_vec();
    roots.push(DEFAULT_FOLDER.into());
    // Below the plugin's top lie its tests and examples too.
    roots.retain(|root| !root.is_empty() && !is_picked_from(root));
    let unaided = found_by_claude(tree, for_claude);
    outermost(&found_by_codex(tree, &roots)).difference(&unaided).cloned().collect()
}

/// Where Codex would find more than `wanted`, each skill is named.
fn roots_matching_claude(tree: &FileTree, listed: &[String], wanted: BTreeSet<String>) -> Vec<String> {
    let roots: BTreeSet<String> = default_roots(tree).into_iter().chain(listed.iter().cloned()).collect();
    let roots = Vec::from_iter(roots);
    if outermost(&found_by_codex(tree, &roots)).is_subset(&wanted) { roots } else { wanted.into_iter().collect() }
}

/// Each folder that holds a SKILL.md, with the parts of its path below `root`.
fn folders_under<'a>(tree: &'a FileTree, root: &'a str) -> impl Iterator<Item = (&'a str, Vec<&'a str>)> {
    tree.paths_under(root).filter(|path| paths::file_name(path) == FILE).map(move |path| {
        let folder = paths::parent(path);
        (folder, folder[root.len()..].split('/').filter(|part| !part.is_empty()).collect())
    })
}

fn within_codex_reach<'a>(tree: &'a FileTree, roots: &'a [String]) -> impl Iterator<Item = (&'a str, Vec<&'a str>)> {
    let all = roots.iter().flat_map(|root| folders_under(tree, root));
    all.filter(|(_, below)| below.len() <= CODEX_MAX_DEPTH && !below.iter().any(|part| part.starts_with('.')))
}

/// Without the SKILL.md files of installed packages, which are not served.
fn found_by_codex(tree: &FileTree, roots: &[String]) -> BTreeSet<String> {
    within_codex_reach(tree, roots)
        .filter(|(_, below)| paths::packages_folder(&below.join("/")).is_none())
        .map(|(folder, _)| folder.to_owned())
        .collect()
}

fn found_by_claude(tree: &FileTree, listed: &[String]) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for root in listed.iter().map(String::as_str).chain([DEFAULT_FOLDER]) {
        if tree.has_file(&paths::join(root, FILE)) {
            found.insert(root.to_owned());
        } else {
            let children = folders_under(tree, root).filter(|(_, below)| below.len() == 1);
            found.extend(children.map(|(folder, _)| folder.to_owned()));
        }
    }
    if listed.is_empty() && !tree.has_folder(DEFAULT_FOLDER) && tree.has_file(FILE) {
        found.insert(String::new());
    }
    found
}

/// Without the skills that lie inside another skill, which are its reference material.
fn outermost(folders: &BTreeSet<String>) -> BTreeSet<String> {
    let is_inside_another = |folder: &str| paths::ancestors(folder).any(|ancestor| folders.contains(ancestor));
    folders.iter().filter(|folder| !is_inside_another(folder)).cloned().collect()
}
