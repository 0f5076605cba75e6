//! Tells a plugin's prose from the parts that can change what runs. Between two versions whose
//! [`ActiveParts`] are equal, only prose differs.

mod mentions;

use std::{collections::BTreeMap, io, path::Path, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{
    inventory::{Inventory, Place},
    paths,
    powers::{Power, PowerKind},
    source::{
        Source, front_matter,
        manifests::{CODEX_EXTENSION, DESCRIPTIVE, Layout},
        parts::embedded_commands,
        skills,
    },
    tree::FileTree,
};

const IMAGES: [&str; 8] = ["png", "jpg", "jpeg", "gif", "webp", "avif", "ico", "svg"];

/// No file has this path.
const POWERS: &str = "";
/// Before what prose fetches and runs. No file's path starts so.
const FETCHED: &str = "/";

/// By path. This is stored: a rule that changes can make a version wait needlessly, but cannot let one through.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ActiveParts(BTreeMap<String, Part>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Part {
    digest: String,
    /// Why it is not prose, or where prose fetches it.
    why: String,
}

impl ActiveParts {
    pub fn of(source: &Source, files: &FileTree, powers: &[Power], inventory: &Inventory) -> io::Result<Self> {
        let named = mentions::named_by_what_runs(source, files, powers)?;
        let mut parts = BTreeMap::new();
        let mut add = |path: &str, why: &str, content: &[u8], is_executable: bool| {
            let digest = Sha256::new().chain_update([is_executable.into()]).chain_update(content).finalize();
            parts.insert(path.into(), Part { digest: hex::encode(digest), why: why.into() });
        };
        for (path, &file) in &files.files {
            let why = if !is_prose_by_name(path) && !is_manifest(path) {
                "it is neither Markdown nor an image"
            } else if file.executable || files.spool.is_script(file)? {
                "it is executable"
            } else if !is_manifest(path) && (named.contains(path.as_str()) || source.parsed.contains(path)) {
                "a hook, server or command names it"
            } else if is_manifest(path) {
                // Code may read any field, but a version differs every time.
                let (without, why) = match named.contains(path.as_str()) {
                    true => (without_version as fn(Value) -> Value, "a hook, server or command names it"),
                    false => (without_description as _, "in more than its descriptive fields"),
                };
                match files.text(path)?.and_then(|text| serde_json::from_str(&text).ok()).map(without) {
                    Some(rest) if rest.as_object().is_some_and(|fields| fields.is_empty()) => {}
                    Some(rest) => add(path, why, rest.to_string().as_bytes(), false),
                    None => add(path, "it cannot be read", &files.read(file)?, false),
                }
                continue;
            } else if is_markdown(path) && files.text(path)?.is_none_or(|text| acts(&text)) {
                "it grants tools, declares hooks or embeds commands"
            } else {
                continue;
            };
            let mut content = super::digest::HashingWriter::new(io::sink());
            io::copy(&mut files.spool.open(file), &mut content)?;
            add(path, why, content.finish().1.as_bytes(), file.executable);
        }
        // These change only with a file that is a part itself, and stored digests were made without them.
        let follows_from_files = |power: &Power| {
            power.kind == PowerKind::Packages || (power.kind == PowerKind::Script && power.detail.is_empty())
        };
        let powers: Vec<&Power> = powers.iter().filter(|power| !follows_from_files(power)).collect();
        if !powers.is_empty() {
            add(POWERS, "", &serde_json::to_vec(&powers)?, false);
        }
        for (what, Place { path, line }) in &inventory.fetched {
            add(&format!("{FETCHED}{what}"), &format!("{path}:{line}"), &[], false);
        }
        Ok(Self(parts))
    }

    /// In sentences; none if only prose differs.
    pub fn changes_since(&self, before: &Self) -> Vec<String> {
        let new_or_changed = self.0.iter().filter_map(|(path, part)| match before.0.get(path) {
            Some(old) if old.digest == part.digest => None,
            Some(_) => Some((path, "changed", part)),
            None => Some((path, "is new, or was prose", part)),
        });
        let gone = before.0.iter().filter(|(path, _)| !self.0.contains_key(*path) && !path.starts_with(FETCHED));
        let sentence = |(path, what, part): (&String, &str, &Part)| match path.as_str() {
            POWERS => "Its powers changed.".into(),
            _ if path.starts_with(FETCHED) => {
                format!("{} fetches and runs {}, which is new.", part.why, &path[FETCHED.len()..])
            }
            _ => format!("{path} {what}: {}.", part.why),
        };
        new_or_changed.chain(gone.map(|(path, part)| (path, "is gone, or is prose now", part))).map(sentence).collect()
    }
}

fn extension(path: &str) -> String {
    paths::file_name(path).rsplit_once('.').map_or(String::new(), |(_, extension)| extension.to_lowercase())
}

fn is_markdown(path: &str) -> bool {
    matches!(extension(path).as_str(), "md" | "markdown")
}

pub(super) fn is_prose_by_name(path: &str) -> bool {
    is_markdown(path) || Path::new(path).ends_with(skills::EVALS_FILE) || IMAGES.contains(&extension(path).as_str())
}

fn is_manifest(path: &str) -> bool {
    Layout::ALL.iter().any(|layout| layout.manifest_path() == path)
}

fn without_version(mut manifest: Value) -> Value {
    manifest.as_object_mut().map(|fields| fields.shift_remove("version"));
    manifest
}

fn without_description(mut manifest: Value) -> Value {
    if let Some(codex) = manifest.pointer_mut(&format!("/extensions/{CODEX_EXTENSION}")) {
        *codex = without_description(codex.take());
    }
    if let Some(fields) = manifest.as_object_mut() {
        fields.retain(|key, value| {
            let names_the_default = value.as_str().and_then(paths::from_manifest).is_some_and(|path| path == *key);
            let is_void = *value == serde_json::json!({ CODEX_EXTENSION: {} });
            let is_descriptive = key == "$schema" || DESCRIPTIVE.contains(&key.as_str());
            !(is_descriptive || (key == skills::DEFAULT_FOLDER && names_the_default) || is_void)
        });
    }
    manifest.sort_all_objects();
    manifest
}

/// Any Markdown counts, wherever it lies, and front matter that we cannot parse is searched: a client might read it.
fn acts(markdown: &str) -> bool {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)tools|hooks|mcp.?servers|permission.?mode").expect("valid"));
    let document = front_matter::parse(markdown);
    let is_empowered = match &document.fields {
        Ok(fields) => fields.keys().any(|key| KEY.is_match(key)),
        Err(_) => {
            let block = markdown.trim_start().strip_prefix("---").and_then(|rest| rest.split("\n---").next());
            block.is_some_and(|block| KEY.is_match(block) || block.contains('\\'))
        }
    };
    is_empowered || !embedded_commands(markdown).is_empty()
}
