//! The npm packages that Claude Code downloads when it installs a plugin. Codex downloads none.

use std::{collections::BTreeMap, io};

use serde_json::Value;

use crate::package::tree::FileTree;

pub const MANIFEST: &str = "package.json";
/// In Claude Code's order of preference. It looks only at the plugin's top.
const LOCKFILES: [&str; 3] = ["bun.lock", "npm-shrinkwrap.json", "package-lock.json"];
const OTHER_LOCKFILES: [&str; 3] = ["bun.lockb", "pnpm-lock.yaml", "yarn.lock"];

pub enum Install {
    From {
        lockfile: &'static str,
        packages: BTreeMap<String, String>,
    },
    /// With the reason, as a clause.
    Skipped(String),
}

impl Install {
    /// A file that cannot be read here counts as installed from: the client's parser might accept it.
    pub(super) fn of(tree: &FileTree) -> io::Result<Self> {
        let Some(lockfile) = LOCKFILES.into_iter().find(|name| tree.has_file(name)) else {
            return Ok(Self::Skipped(match OTHER_LOCKFILES.into_iter().find(|name| tree.has_file(name)) {
                Some(other) => format!("Claude Code does not read {other}"),
                None => "the plugin has no lockfile at its top".into(),
            }));
        };
        let manifest = read_json(tree, MANIFEST)?;
        let packages = manifest.as_ref().map(dependencies).unwrap_or_default();
        if !tree.has_file(MANIFEST) || (manifest.is_some() && packages.is_empty()) {
            return Ok(Self::Skipped("no package.json at the plugin's top lists it".into()));
        }
        let npm_lock = if lockfile == "bun.lock" { None } else { read_json(tree, lockfile)? };
        Ok(match npm_lock.as_ref().and_then(|lock| objection(lock, manifest.as_ref())) {
            Some(why) => Self::Skipped(format!("Claude Code refuses {lockfile}, which {why}")),
            None => Self::From { lockfile, packages },
        })
    }

    pub fn brings(&self, package: &str) -> bool {
        matches!(self, Self::From { packages, .. } if packages.contains_key(package))
    }
}

fn objection(lock: &Value, manifest: Option<&Value>) -> Option<&'static str> {
    let Some(entries) = lock["packages"].as_object() else {
        return Some("is in the format of npm 6");
    };
    let is_elsewhere =
        |entry: &Value| entry["link"] == true || entry["resolved"].as_str().is_some_and(|url| url.starts_with("git+"));
    if entries.values().any(is_elsewhere) {
        return Some("takes a package from git or from a folder");
    }
    let mut required = manifest?["dependencies"].as_object()?.keys();
    required.any(|name| !entries.contains_key(&format!("node_modules/{name}"))).then_some("is out of date")
}

pub(super) fn read_json(tree: &FileTree, path: &str) -> io::Result<Option<Value>> {
    Ok(tree.text(path)?.and_then(|text| serde_json::from_str(&text).ok()))
}

/// What a package.json asks for, with the versions.
pub fn dependencies(manifest: &Value) -> BTreeMap<String, String> {
    let lists = ["devDependencies", "peerDependencies", "optionalDependencies", "dependencies"];
    let entries = lists.into_iter().filter_map(|key| manifest[key].as_object()).flatten();
    entries.map(|(name, version)| (name.clone(), version.as_str().unwrap_or("*").into())).collect()
}
