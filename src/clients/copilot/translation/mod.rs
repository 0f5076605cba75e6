//! What Copilot CLI makes of the files that are served for Claude Code, which are written before this runs.

mod programs;
mod prompts;

use std::io;

use serde_json::Value;

use super::Copilot;
use crate::{
    clients::{Translation, verdict::VerdictBuilder},
    package::{
        served::Writer,
        source::{Object, Source, manifests::Layout},
        tree::FileTree,
    },
};

/// It prefers this to `hooks/hooks.json`.
const ROOT_HOOKS: &str = "hooks.json";
/// Only Copilot CLI reads these, some in place of the served ones. It would run what no report or review has shown.
const UNINSPECTED_FILES: [&str; 8] = [
    ".plugin/plugin.json",
    ".github/plugin/plugin.json",
    ".github/mcp.json",
    ".github/lsp.json",
    "lsp.json",
    ROOT_HOOKS,
    "com.github.copilot/hooks/hooks.json",
    "com.github.copilot/lsp.json",
];
/// The same, for fields of a root manifest.
const UNINSPECTED_FIELDS: [&str; 3] = ["hooks", "mcpServers", "lspServers"];
const UNINSPECTED: &str = "Copilot CLI runs what they declare, in place of what this report shows";

/// The manifest that Copilot CLI follows.
struct Manifest {
    fields: Object,
    /// Under the Agent Plugins schema it reads only `skills/` and `mcp.json`.
    has_schema: bool,
}

impl Translation for Copilot {
    fn translate(&self, source: &Source, writer: &mut Writer, _marketplace: &str) -> io::Result<VerdictBuilder> {
        let mut verdict = VerdictBuilder::default();
        remove_uninspected(source, writer, &mut verdict)?;
        let manifest = Manifest::in_force(writer.tree)?;
        prompts::count(source, writer.tree, &manifest, &mut verdict)?;
        programs::count(source, &manifest, &mut verdict);
        verdict.leave_out("files", source.unreadable.iter().map(String::as_str), "they are not valid JSON");
        let malformed = source.malformed.iter().map(String::as_str);
        verdict.leave_out("entries", malformed, "they are not in a form that clients read");
        verdict.leave_out("apps", source.parts.apps.iter().map(String::as_str), "only Codex has apps");
        if !source.dependencies.all.is_empty() {
            verdict.notes.push("Copilot CLI does not install the plugins that it depends on.".into());
        }
        Ok(verdict)
    }

    fn loads(&self, source: &Source, served: &FileTree) -> io::Result<Vec<bool>> {
        let obstacles = prompts::obstacles(source, served, &Manifest::in_force(served)?)?;
        Ok(obstacles.iter().map(Option::is_none).collect())
    }
}

impl Manifest {
    fn in_force(served: &FileTree) -> io::Result<Self> {
        if let Some(fields) = root_manifest(served)? {
            let schema = fields.get("$schema").and_then(Value::as_str);
            let has_schema = schema.is_some_and(|schema| schema.contains("agent-plugins.org"));
            return Ok(Self { fields, has_schema });
        }
        Ok(Self { fields: read_object(served, Layout::Claude.manifest_path())?.unwrap_or_default(), has_schema: false })
    }
}

/// It prefers any `plugin.json` that has a name to Claude Code's manifest.
fn root_manifest(served: &FileTree) -> io::Result<Option<Object>> {
    let fields = read_object(served, Layout::Root.manifest_path())?;
    Ok(fields.filter(|fields| fields.get("name").is_some_and(Value::is_string)))
}

fn read_object(served: &FileTree, path: &str) -> io::Result<Option<Object>> {
    Ok(served.text(path)?.and_then(|text| serde_json::from_str(&text).ok()))
}

/// Without them, it falls back on `hooks/hooks.json` and `.mcp.json`, which hold all that was inspected.
fn remove_uninspected(source: &Source, writer: &mut Writer, verdict: &mut VerdictBuilder) -> io::Result<()> {
    // One that another manifest names has been inspected.
    let is_inspected = |path: &str| source.parsed.iter().any(|parsed| parsed == path);
    if is_inspected(ROOT_HOOKS) && writer.tree.has_file(ROOT_HOOKS) {
        verdict
            .notes
            .push(format!("It runs the hooks of {ROOT_HOOKS} as they are written, and not their translation."));
    }
    let files: Vec<&str> =
        UNINSPECTED_FILES.into_iter().filter(|path| writer.tree.has_file(path) && !is_inspected(path)).collect();
    files.iter().for_each(|path| writer.remove(path));
    verdict.corrected_for(3, "files", files, UNINSPECTED);

    if let Some(mut root) = root_manifest(writer.tree)? {
        let fields: Vec<&str> = UNINSPECTED_FIELDS.into_iter().filter(|key| root.contains_key(*key)).collect();
        if !fields.is_empty() {
            root.retain(|key, _| !fields.contains(&key.as_str()));
            writer.json(Layout::Root.manifest_path(), &root.into())?;
            verdict.corrected_for(3, "fields of plugin.json", fields, UNINSPECTED);
        }
    }
    Ok(())
}
