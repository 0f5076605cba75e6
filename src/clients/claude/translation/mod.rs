//! What Claude Code reads: `.claude-plugin/plugin.json`, `.mcp.json` and `hooks/hooks.json`.

mod hooks;
mod mcp;
mod skills;

use std::io;

use serde_json::{Value, json};

use super::Claude;
use crate::{
    clients::{
        Translation,
        manifest::{base_manifest, set, unless_empty},
        verdict::VerdictBuilder,
    },
    package::{
        served::Writer,
        source::{
            Object, Source, claude_manifest,
            dependencies::Dependencies,
            manifests::Layout,
            mcp::{DEFAULT_FILE as SERVERS_FILE, is_bundle},
            one_or_many,
        },
        tree::FileTree,
    },
    platform::words::shorten,
};

impl Translation for Claude {
    fn translate(&self, source: &Source, writer: &mut Writer, _marketplace: &str) -> io::Result<VerdictBuilder> {
        let mut verdict = VerdictBuilder::default();
        let mut manifest = manifest(source);
        let faults = claude_manifest::conform(writer.tree, &mut manifest);
        if !faults.is_empty() || names_parts_wrongly(source) {
            verdict.corrected(2, "manifest: Claude Code rejects one of its fields, which can fail the install");
        }
        writer.json(Layout::Claude.manifest_path(), &manifest.into())?;

        let servers = &source.servers.of.claude;
        if !servers.is_empty() || writer.tree.has_file(SERVERS_FILE) {
            let entries: Object =
                servers.iter().map(|server| (server.name.clone(), mcp::entry(server, source, &mut verdict))).collect();
            writer.json(SERVERS_FILE, &json!({"mcpServers": entries}))?;
        }
        hooks::write(source, writer, &mut verdict)?;

        let programs = &source.parts.programs;
        for (path, entries) in &programs.rewritten_files {
            writer.json(path, entries)?;
        }
        verdict.left_out.extend(programs.left_out.iter().cloned());
        for fault in &programs.corrected {
            verdict.corrected(2, fault);
        }

        let parts = &source.parts;
        verdict.count_skills(source, |client| client.claude);
        skills::report(source, &mut verdict);
        verdict.lacks_packages(
            source.missing_packages.iter().filter(|missing| missing.in_dialect.claude && !missing.installed_by_claude),
        );
        // A skill that the model is not offered is still a slash command.
        verdict.loaded += source.skills.all.iter().filter(|skill| skill.found_by.claude).count();
        verdict.loaded +=
            servers.iter().filter(|server| !server.is_placeholder()).count() + source.servers.bundles.len();
        verdict.loaded +=
            parts.commands.len() + parts.agents.len() + programs.language_servers.len() + programs.monitors.len();
        verdict.loaded += parts.other_kinds.len();
        describe_dependencies(&source.dependencies, &mut verdict);
        verdict.leave_out("apps", parts.apps.iter().map(String::as_str), "only Codex has apps");
        Ok(verdict)
    }

    fn loads(&self, source: &Source, _served: &FileTree) -> io::Result<Vec<bool>> {
        Ok(source.skills.all.iter().map(|skill| skill.loads_in().claude).collect())
    }
}

fn describe_dependencies(dependencies: &Dependencies, verdict: &mut VerdictBuilder) {
    verdict.loaded += dependencies.all.len();
    if !dependencies.all.is_empty() {
        let needed = shorten(&dependencies.ids().join(", "), 200);
        verdict.notes.push(format!("It loads only for someone who also gets {needed}."));
    }
    if !dependencies.mended_entries.is_empty() {
        let mended = shorten(&dependencies.mended_entries.join(", "), 200);
        let why = "Claude Code cannot find them as they are written, and so does not load the plugin";
        verdict.corrected(2, format!("dependencies ({mended}): {why}"));
    }
}

fn manifest(source: &Source) -> Object {
    let mut fields = base_manifest(source, source.manifests.claude_dialect());
    // Servers and hooks named here would be added to the default files, which now hold them all.
    set(&mut fields, "mcpServers", unless_empty(&source.servers.bundles));
    set(&mut fields, "hooks", Value::Null);
    set(
        &mut fields,
        "skills",
        unless_empty(source.skills.folders.roots.claude.iter().map(|root| format!("./{root}")).collect::<Vec<_>>()),
    );
    if let Some(mended) = &source.dependencies.mended_field {
        set(&mut fields, "dependencies", mended.clone());
    }
    for (key, value) in &source.parts.claude_paths {
        set(&mut fields, key, value.clone());
    }
    fields
}

/// Whether the author's manifest has something other than a path where one belongs, or a bundle that was not found as written.
fn names_parts_wrongly(source: &Source) -> bool {
    let Some(manifest) = source.manifests.claude_dialect() else { return false };
    let written = |key: &str| one_or_many(manifest.fields.get(key)).iter();
    let has_null = ["commands", "agents"].iter().any(|key| manifest.fields.get(*key) == Some(&Value::Null));
    let has_other_type =
        ["outputStyles", "workflows", "themes"].into_iter().flat_map(written).any(|path| !path.is_string());
    let mut bundles = written("mcpServers").filter_map(Value::as_str).filter(|path| is_bundle(path));
    has_null || has_other_type || bundles.any(|path| !source.servers.bundles.iter().any(|served| served == path))
}
