//! The hooks and MCP servers that Copilot CLI runs, and the programs that it does not.

use super::Manifest;
use crate::{
    clients::verdict::VerdictBuilder,
    package::source::{
        Source,
        mcp::{Server, Transport, Workdir},
        template,
    },
};

const EVENTS: [&str; 12] = [
    "Notification",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "PreCompact",
    "PreToolUse",
    "SessionEnd",
    "SessionStart",
    "Stop",
    "SubagentStart",
    "SubagentStop",
    "UserPromptSubmit",
];
const UNDER_SCHEMA: &str = "Copilot CLI reads them from no such file where plugin.json has a `$schema`";

pub(super) fn count(source: &Source, manifest: &Manifest, verdict: &mut VerdictBuilder) {
    count_hooks(source, manifest, verdict);
    for server in &source.servers.of.claude {
        let is_read = !manifest.has_schema || source.servers.in_root_file.iter().any(|own| own.name == server.name);
        match if is_read { obstacle(server) } else { Some(UNDER_SCHEMA) } {
            Some(why) => verdict.leave_out("MCP server", [server.name.as_str()], why),
            None if server.is_placeholder() => {}
            None => verdict.loaded += 1,
        }
    }
    verdict.lacks_packages(source.missing_packages.iter().filter(|missing| missing.in_dialect.claude));

    let programs = &source.parts.programs;
    let only_claude = "only Claude Code loads them";
    let language_servers = programs.language_servers.iter().map(|server| server.name.as_str());
    verdict.leave_out("language servers", language_servers, only_claude);
    verdict.leave_out("monitors", programs.monitors.iter().map(|monitor| monitor.name.as_str()), only_claude);
    verdict.leave_out("MCP bundles", source.servers.bundles.iter().map(String::as_str), only_claude);
    verdict.left_out.extend(source.parts.other_kinds.iter().map(|kind| format!("{kind}: {only_claude}")));
}

fn count_hooks(source: &Source, manifest: &Manifest, verdict: &mut VerdictBuilder) {
    let groups = &source.hooks.of.claude;
    let events = || groups.iter().map(|group| group.event.as_str());
    if manifest.has_schema {
        return verdict.leave_out("hooks", events(), UNDER_SCHEMA);
    }
    let (known, unknown): (Vec<_>, Vec<_>) = groups.iter().partition(|group| EVENTS.contains(&group.event.as_str()));
    let mut handlers = known.iter().flat_map(|group| &group.handlers);
    if let Some(rejected) = handlers.find(|handler| !matches!(handler.kind(), "command" | "http")) {
        let why = format!("Copilot CLI runs none of a plugin's hooks if one has the type `{}`", rejected.kind());
        return verdict.leave_out("hooks", events(), &why);
    }
    for group in unknown {
        verdict.leave_out("hook", [group.event.as_str()], "Copilot CLI has no such event");
    }
    for group in known {
        for handler in &group.handlers {
            if handler.args().is_some_and(|args| !args.is_empty()) {
                verdict.leave_out("hook", [group.event.as_str()], "Copilot CLI runs its command without `args`");
            } else if template::variables(&handler.action()).any(template::is_user_config) {
                verdict.leave_out("hook", [group.event.as_str()], "Copilot CLI has no `userConfig` settings");
            } else {
                verdict.loaded += 1;
            }
        }
    }
}

fn obstacle(server: &Server) -> Option<&'static str> {
    let templates = server.templates();
    let variables = || templates.iter().flat_map(|text| template::variables(text));
    if server.extras.contains_key("headersHelper") {
        Some("Copilot CLI runs no `headersHelper`")
    } else if variables().any(template::is_user_config) {
        Some("Copilot CLI has no `userConfig` settings")
    } else if matches!(&server.transport, Transport::Stdio(stdio) if stdio.workdir == Workdir::Project) {
        Some("Copilot CLI starts it in the plugin's folder, and not in the project")
    } else if variables().any(|name| name == template::DATA) {
        Some("Copilot CLI does not expand ${CLAUDE_PLUGIN_DATA} for a server")
    } else {
        None
    }
}
