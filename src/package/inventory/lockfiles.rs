//! Finds the packages and images that lockfiles, package manifests and container files list.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{Ecosystem, Found, PackageUrl, pattern};
use crate::package::{paths, source::packages};

static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""([^"\n]*)"|'([^'\n]*)'"#));
static TOML_PACKAGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?mR)^name = "(?<name>[^"]+)"\r?\nversion = "(?<version>[^"]+)""#));
static YARN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?mR)^"?(?<name>@?[^@\s"]+)@[^\n]*:\r?\n +version:? "?(?<version>[^"\s]+)"#));
static PNPM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^  '?/?(?<name>(?:@[\w.-]+/)?[\w.-]+)[@/](?<version>[0-9][\w.+-]*)"));
static BUN: LazyLock<Regex> = LazyLock::new(|| pattern(r#": \["(?<name>@?[^@"]+)@(?<version>[^"]+)""#));
static GO: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^(?:require)?[ \t]*(?<name>\S+\.\S+/\S+) (?<version>v[\w.+-]+)"));
static GEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^    (?<name>[\w.-]+) \((?<version>[0-9][^)]*)\)"));
static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[ \t]*(?<spec>[A-Za-z0-9][^\r\n#\\]*)"));
static DOCKERFILE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^FROM +(?:--\S+ +)*(?<spec>\S+)"));
/// Outside a container file, an image has a tag or a registry, which tells it from a picture.
static IMAGE: LazyLock<Regex> = LazyLock::new(|| {
    let spec = r"[a-z0-9][\w./-]*:\w[\w.:@-]*|[a-z0-9.-]+\.io/[\w./-]+";
    pattern(&format!(r#"(?m)^[ \t]*(?:FROM|(?:- )?"?image"?:) +["']?(?<spec>{spec})"#))
});
/// In pyproject.toml, and in the comment by which a script declares its own (PEP 723).
static DEPENDENCIES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^(?:# )?(?:dependencies|requires|dev) *= *\[((?:"[^"\n]*"|[^\]"])*)\]"#));

pub(super) fn read(path: &str, text: &str, found: &mut Found) {
    let file = paths::file_name(path);
    match file {
        "package.json" | "package-lock.json" | "npm-shrinkwrap.json" | "Pipfile.lock" => read_json(file, text, found),
        "yarn.lock" => read_matches(&YARN, Ecosystem::Npm, text, found),
        "pnpm-lock.yaml" => read_matches(&PNPM, Ecosystem::Npm, text, found),
        "bun.lock" => read_matches(&BUN, Ecosystem::Npm, text, found),
        "uv.lock" | "poetry.lock" | "pdm.lock" => read_matches(&TOML_PACKAGE, Ecosystem::Pypi, text, found),
        "Cargo.lock" => read_matches(&TOML_PACKAGE, Ecosystem::Cargo, text, found),
        "go.mod" => read_matches(&GO, Ecosystem::Golang, text, found),
        "Gemfile.lock" => read_matches(&GEM, Ecosystem::Gem, text, found),
        _ if file.contains("requirements") && file.ends_with(".txt") => {
            read_matches(&REQUIREMENT, Ecosystem::Pypi, text, found)
        }
        _ if file.contains("Dockerfile") || file == "Containerfile" => {
            read_matches(&DOCKERFILE, Ecosystem::Docker, text, found)
        }
        _ if file == "pyproject.toml" || text.contains("# /// script") => read_python_lists(text, found),
        _ => {}
    }
    read_matches(&IMAGE, Ecosystem::Docker, text, found);
}

/// The pattern has the group `spec`, or `name` and `version`.
fn read_matches(pattern: &Regex, ecosystem: Ecosystem, text: &str, found: &mut Found) {
    for entry in pattern.captures_iter(text) {
        let package = match entry.name("spec") {
            Some(spec) => PackageUrl::of_spec(ecosystem, spec.as_str().trim()),
            None => PackageUrl::new(ecosystem, &entry["name"], Some(&entry["version"])),
        };
        found.package(package, entry.get_match().start());
    }
}

fn read_python_lists(text: &str, found: &mut Found) {
    for list in DEPENDENCIES.captures_iter(text).filter_map(|list| list.get(1)) {
        for (spec, offset) in quoted(list.as_str()) {
            found.package(PackageUrl::of_spec(Ecosystem::Pypi, spec), list.start() + offset);
        }
    }
}

fn read_json(file: &str, text: &str, found: &mut Found) {
    let Ok(document) = serde_json::from_str::<Value>(text) else { return };
    let mut offsets = HashMap::new();
    for (string, offset) in quoted(text) {
        offsets.entry(string).or_insert(offset);
    }
    let mut add = |key: &str, package| found.package(package, offsets.get(key).copied().unwrap_or(0));
    match file {
        "package.json" => {
            for (name, wanted) in packages::dependencies(&document) {
                add(&name, PackageUrl::of_spec(Ecosystem::Npm, &format!("{name}@{wanted}")));
            }
        }
        "Pipfile.lock" => {
            for (name, entry) in entries(&document["default"]).chain(entries(&document["develop"])) {
                let version = entry["version"].as_str().map(|version| version.trim_start_matches('='));
                add(name, PackageUrl::new(Ecosystem::Pypi, name, version));
            }
        }
        _ => {
            // npm 6 nests its entries under `dependencies`; later ones list them by path.
            let mut unread = Vec::from_iter(entries(&document["packages"]).chain(entries(&document["dependencies"])));
            while let Some((key, entry)) = unread.pop() {
                let Some(version) = entry["version"].as_str().filter(|_| !key.is_empty()) else { continue };
                let name = entry["name"].as_str().or(key.rsplit("node_modules/").next()).unwrap_or(key);
                add(key, PackageUrl::new(Ecosystem::Npm, name, Some(version)));
                unread.extend(entries(&entry["dependencies"]));
            }
        }
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn quoted(text: &str) -> impl Iterator<Item = (&str, usize)> {
    QUOTED.find_iter(text).map(|string| (&string.as_str()[1..string.len() - 1], string.start()))
}
