//! What Codex reads: `.codex-plugin/`, and since 0.177 a root `plugin.json` in preference to it.

mod hooks;
mod launcher;
mod mcp;
mod skills;

use std::io;

use serde_json::{Value, json};

use super::{Codex, skill_list};
use crate::{
    clients::{
        SkillListCost, Translation,
        manifest::{base_manifest, is_string_list, keep_or, set, unless_empty},
        verdict::VerdictBuilder,
    },
    package::{
        paths,
        served::Writer,
        source::{
            Object, Source,
            manifests::{CODEX_EXTENSION, Layout, Manifest},
            names,
            schema::{Schema, Type},
            skills::{DEFAULT_FOLDER, Skill},
        },
        tree::FileTree,
    },
};

pub(super) const HOOKS_FILE: &str = ".codex-plugin/hooks.json";

const REJECTED_MANIFEST: &str = "everything: Codex rejects a field of its manifest, and does not install it";

/// In a root manifest.
const AUTHOR: Schema =
    Schema { fields: &[("name", Type::Text), ("email", Type::Text), ("url", Type::Text)], is_closed: true };
const EXTENSION: Schema = Schema {
    fields: &[("name", Type::Text), ("version", Type::Text), ("description", Type::Text), ("keywords", Type::TextList)],
    is_closed: false,
};

impl Translation for Codex {
    fn translate(&self, source: &Source, writer: &mut Writer, marketplace: &str) -> io::Result<VerdictBuilder> {
        let mut verdict = VerdictBuilder::default();
        let mut manifest = base_manifest(source, source.manifests.codex.as_ref());
        let roots: Vec<String> = source.skills.folders.roots.codex.iter().map(|root| skills_path(root)).collect();
        set(&mut manifest, "skills", if let [only] = roots.as_slice() { json!(only) } else { unless_empty(roots) });
        set(&mut manifest, "apps", json!(source.parts.apps_file.as_ref().map(|path| format!("./{path}"))));
        let interface = interface(source, manifest.get("interface"), writer.tree, &mut verdict);
        set(&mut manifest, "interface", interface);

        // Even when empty, these two fields keep Codex from reading Claude Code's files.
        let servers = mcp::entries(source, writer.tree, marketplace, &mut verdict)?;
        let hides_servers = !servers.is_empty() || !source.servers.of.claude.is_empty();
        set(&mut manifest, "mcpServers", if hides_servers { servers.into() } else { Value::Null });
        let hooks = match hooks::file(source, &mut verdict) {
            Some(file) => {
                writer.json(HOOKS_FILE, &file)?;
                json!(format!("./{HOOKS_FILE}"))
            }
            None if source.hooks.of.claude.is_empty() => Value::Null,
            None => json!({"hooks": {}}),
        };
        set(&mut manifest, "hooks", hooks);

        if let Some(root) = source.manifests.root_in_force() {
            writer.json(root.path, &root_manifest(source, root, &manifest, &mut verdict))?;
        }
        writer.json(Layout::Codex.manifest_path(), &manifest.into())?;
        skills::translate(source, writer, &mut verdict);
        count_other_parts(source, &mut verdict);
        Ok(verdict)
    }

    fn loads(&self, source: &Source, _served: &FileTree) -> io::Result<Vec<bool>> {
        Ok(source.skills.all.iter().map(|skill| skill.loads_in().codex).collect())
    }

    fn skill_list_cost(&self, source: &Source, skill: &Skill) -> Option<SkillListCost> {
        Some(skill_list::cost(source, skill))
    }
}

fn skills_path(root: &str) -> String {
    // Codex ignores "./".
    if root.is_empty() { "./.".into() } else { format!("./{root}/") }
}

/// What Codex's plugin browser shows. One field of the wrong type fails the install.
fn interface(source: &Source, written: Option<&Value>, tree: &FileTree, verdict: &mut VerdictBuilder) -> Value {
    let mut fields = written.and_then(Value::as_object).cloned().unwrap_or_default();
    fields.retain(|key, value| match key.as_str() {
        "capabilities" | "screenshots" => is_string_list(value),
        "defaultPrompt" => value.is_string() || is_string_list(value),
        _ => value.is_string(),
    });
    for (name, alias) in [
        ("websiteUrl", "websiteURL"),
        ("privacyPolicyUrl", "privacyPolicyURL"),
        ("termsOfServiceUrl", "termsOfServiceURL"),
    ] {
        if fields.contains_key(alias) && fields.shift_remove(name).is_some() {
            verdict.corrected(2, REJECTED_MANIFEST);
        }
    }
    for (key, value) in &mut fields {
        let images = match (key.as_str(), value) {
            ("screenshots", Value::Array(images)) => images.as_mut_slice(),
            ("logo" | "logoDark" | "composerIcon", image) => std::slice::from_mut(image),
            _ => continue,
        };
        for image in images {
            let without_dot = image.as_str().filter(|path| !path.starts_with("./")).and_then(paths::from_manifest);
            if let Some(path) = without_dot.filter(|path| tree.has_file(path)) {
                *image = json!(format!("./{path}"));
                verdict.corrected(2, format!("image ({key}): Codex ignores a path that does not start with ./"));
            }
        }
    }
    let about = &source.about;
    let has_text = |value: &Value| value.as_str().is_some_and(|text| !text.trim().is_empty());
    keep_or(&mut fields, "displayName", has_text, json!(about.display_name));
    keep_or(
        &mut fields,
        "shortDescription",
        has_text,
        json!(Some(&about.short_description).filter(|text| !text.is_empty())),
    );
    fields.into()
}

fn root_manifest(source: &Source, root: &Manifest, codex: &Object, verdict: &mut VerdictBuilder) -> Value {
    let mut fields = base_manifest(source, Some(root));
    if root_layout_loses_parts(source) {
        // Without its schema Codex passes over this file, and follows `.codex-plugin`.
        set(&mut fields, "$schema", Value::Null);
        return fields.into();
    }
    if let Some(Value::Object(author)) = fields.get_mut("author")
        && !AUTHOR.conform(author).is_empty()
    {
        verdict.corrected(2, REJECTED_MANIFEST);
    }
    let mut extensions = fields.get("extensions").and_then(Value::as_object).cloned().unwrap_or_default();
    if codex.contains_key("hooks") || extensions.contains_key(CODEX_EXTENSION) {
        let mut own = extensions.get(CODEX_EXTENSION).and_then(Value::as_object).cloned().unwrap_or_default();
        if !EXTENSION.conform(&mut own).is_empty() {
            verdict.corrected(2, REJECTED_MANIFEST);
        }
        for key in ["interface", "apps", "hooks"] {
            set(&mut own, key, codex.get(key).cloned().unwrap_or_default());
        }
        extensions.insert(CODEX_EXTENSION.into(), own.into());
        set(&mut fields, "extensions", extensions.into());
    }
    fields.into()
}

/// Under a root manifest, Codex reads only `mcp.json` and `skills/*`, and no commands.
fn root_layout_loses_parts(source: &Source) -> bool {
    let servers = &source.servers;
    let has_other_servers =
        servers.of.codex.iter().any(|server| !servers.in_root_file.iter().any(|own| own.name == server.name));
    let has_other_skills =
        source.skills.all.iter().any(|skill| skill.loads_in().codex && paths::parent(&skill.folder) != DEFAULT_FOLDER);
    has_other_servers
        || has_other_skills
        || servers.in_root_file.iter().any(mcp::needs_translation)
        || source.parts.commands.iter().any(names::suits_codex)
}

fn count_other_parts(source: &Source, verdict: &mut VerdictBuilder) {
    let parts = &source.parts;
    verdict.count_skills(source, |client| client.codex);
    verdict.lacks_packages(source.missing_packages.iter().filter(|missing| missing.in_dialect.codex));
    verdict.loaded += parts.apps.len();
    let only_claude = "only Claude Code has them";
    verdict.leave_out("agents", parts.agents.iter().map(|agent| agent.name.as_str()), only_claude);
    verdict.leave_out(
        "language servers",
        parts.programs.language_servers.iter().map(|server| server.name.as_str()),
        only_claude,
    );
    verdict.leave_out("monitors", parts.programs.monitors.iter().map(|monitor| monitor.name.as_str()), only_claude);
    verdict.leave_out("MCP bundles", source.servers.bundles.iter().map(String::as_str), only_claude);
    verdict.left_out.extend(parts.other_kinds.iter().map(|kind| format!("{kind}: {only_claude}")));
    if !source.dependencies.all.is_empty() {
        verdict.notes.push("Codex does not install the plugins that this one depends on.".into());
    }

    for skill in source.skills.all.iter().filter(|skill| skill.loads_in().codex) {
        if skill.names_claude_variable {
            verdict
                .notes
                .push("Variables such as ${CLAUDE_PLUGIN_ROOT} in a skill's text reach the model unexpanded.".into());
        }
        if skill.listed_by_codex && skill.fields.get("disable-model-invocation") == Some(&Value::Bool(true)) {
            verdict.notes.push(
                "`disable-model-invocation` has no effect; set policy.allow_implicit_invocation in agents/openai.yaml."
                    .into(),
            );
        }
    }
}
