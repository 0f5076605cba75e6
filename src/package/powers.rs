//! What a version can run or reach, and how that differs from another version.

use std::{collections::BTreeSet, io};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{
    paths, scripts,
    source::{
        Object, Source,
        hooks::{self, Group},
        mcp::{Server, Transport},
        one_or_many,
        packages::Install,
        programs::Program,
        scalar, template,
    },
    tree::FileTree,
};
use crate::platform::words::shorten;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Power {
    pub kind: PowerKind,
    /// The event, server, app or file.
    pub name: String,
    /// The command, URL or tools.
    pub detail: String,
    /// The user's environment variables that it is given.
    pub variables: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PowerKind {
    Hook,
    LocalServer,
    /// A language server, a monitor or a helper that makes headers.
    Program,
    EmbeddedCommand,
    /// A package or a download that its prose tells the model to run.
    FetchedCode,
    /// What Claude Code downloads from a package registry when it installs the plugin.
    Packages,
    RemoteServer,
    App,
    ToolPermission,
    Binary,
    Executable,
    /// Code without the exec bit, which an interpreter runs all the same.
    Script,
}

/// As in `2 hooks, 1 local MCP server`. They come sorted by kind.
pub fn summary(powers: &[Power]) -> String {
    let noun = |kind| match kind {
        PowerKind::Hook => "hook",
        PowerKind::LocalServer => "local MCP server",
        PowerKind::Program => "background program",
        PowerKind::EmbeddedCommand => "embedded command",
        PowerKind::FetchedCode => "suggested download",
        PowerKind::Packages => "package install",
        PowerKind::RemoteServer => "remote MCP server",
        PowerKind::App => "app",
        PowerKind::ToolPermission => "tool permission",
        PowerKind::Binary => "compiled program",
        PowerKind::Executable => "executable",
        PowerKind::Script => "script",
    };
    let kinds = powers.chunk_by(|one, other| one.kind == other.kind);
    Vec::from_iter(kinds.map(|same| crate::platform::words::count(same.len(), noun(same[0].kind)))).join(", ")
}

impl Power {
    pub(super) fn new(kind: PowerKind, name: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { kind, name: name.into(), detail: detail.into(), variables: Vec::new() }
    }

    /// A sentence's opening, which [`Self::detail`] completes.
    pub fn in_words(&self) -> String {
        let name = &self.name;
        match self.kind {
            PowerKind::Hook => format!("Runs a hook on {name}"),
            PowerKind::LocalServer => format!("Starts the MCP server {name} on your machine"),
            PowerKind::Program => format!("Starts the {name} on your machine"),
            PowerKind::EmbeddedCommand => format!("Runs a command when {name} is used"),
            PowerKind::Packages => format!("Has Claude Code download the packages in {name} at install"),
            PowerKind::RemoteServer => format!("Connects to the MCP server {name}"),
            PowerKind::App => format!("Uses the ChatGPT app {name}"),
            PowerKind::ToolPermission => format!("Lets {name} use tools without asking"),
            PowerKind::Binary => format!("Ships the compiled program {name}"),
            PowerKind::Executable => format!("Ships the executable {name}"),
            PowerKind::Script if name.ends_with('/') => format!("Ships the packages in {name}"),
            PowerKind::Script => format!("Ships the script {name}"),
            PowerKind::FetchedCode => format!("Tells the model to fetch and run {name}"),
        }
    }

    /// When a hook's event comes, for someone who does not know the events by name.
    pub fn occasion(&self) -> Option<&'static str> {
        Some(match self.name.split([' ', ',']).next().filter(|_| self.kind == PowerKind::Hook)? {
            "SessionStart" => "when a session starts",
            "SessionEnd" => "when a session ends",
            "UserPromptSubmit" => "on each prompt, which it can read",
            "PreToolUse" => "before a tool is used; it can allow or block that",
            "PermissionRequest" => "when you would be asked for permission; it can answer for you",
            "PostToolUse" => "after a tool is used; it can read the result",
            "PreCompact" | "PostCompact" => "when the conversation is summarised",
            "SubagentStart" | "SubagentStop" => "when a subagent starts or ends",
            "Stop" => "each time the model finishes",
            _ => return None,
        })
    }

    /// Whether the client starts a command, which [`Self::detail`] then is.
    pub fn starts_command(&self) -> bool {
        matches!(self.kind, PowerKind::Hook | PowerKind::LocalServer | PowerKind::Program | PowerKind::EmbeddedCommand)
    }

    /// Whether code from the plugin runs, or stands ready to run, on the user's machine.
    pub fn runs_code(&self) -> bool {
        !matches!(
            self.kind,
            PowerKind::RemoteServer | PowerKind::App | PowerKind::ToolPermission | PowerKind::FetchedCode
        )
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct PowerChanges {
    pub added: Vec<Power>,
    pub removed: Vec<Power>,
}

/// A power that changed is one removed and one added.
pub fn difference(before: &[Power], after: &[Power]) -> PowerChanges {
    let before = BTreeSet::from_iter(before);
    let after = BTreeSet::from_iter(after);
    PowerChanges {
        added: after.difference(&before).map(|&power| power.clone()).collect(),
        removed: before.difference(&after).map(|&power| power.clone()).collect(),
    }
}

pub fn of(source: &Source, tree: &FileTree) -> io::Result<Vec<Power>> {
    let parts = &source.parts;
    let mut powers: BTreeSet<Power> = source.hooks.all().flat_map(of_hooks).collect();
    powers.extend(source.servers.all().flat_map(of_server));
    powers.extend(source.servers.bundles.iter().map(|bundle| Power::new(PowerKind::LocalServer, "bundle", bundle)));
    let program = |role: &str, program: &Program| {
        Power::new(PowerKind::Program, format!("{role} {}", program.name), &program.command)
    };
    powers.extend(parts.programs.language_servers.iter().map(|server| program("language server", server)));
    powers.extend(parts.programs.monitors.iter().map(|monitor| program("monitor", monitor)));
    powers.extend(parts.apps.iter().map(|app| Power::new(PowerKind::App, app, "")));
    for skill in &source.skills.all {
        powers.extend(of_markdown(&skill.path(), &skill.fields, &skill.embedded_commands));
    }
    for prompt in parts.commands.iter().chain(&parts.agents) {
        powers.extend(of_markdown(&prompt.path, &prompt.fields, &prompt.embedded_commands));
    }
    if let Install::From { lockfile, packages } = &source.install {
        let packages: Vec<String> = packages.iter().map(|(name, version)| format!("{name}@{version}")).collect();
        powers.insert(Power::new(PowerKind::Packages, *lockfile, shorten(&packages.join(", "), 2000)));
    }
    powers.extend(of_files(tree)?);
    Ok(powers.into_iter().collect())
}

fn of_files(tree: &FileTree) -> io::Result<Vec<Power>> {
    let interpreters = scripts::run_by_instructions(tree)?;
    let mut powers = Vec::new();
    for (path, &file) in &tree.files {
        if let Some(format) = binary_format(&tree.spool.head(file, 64)?) {
            powers.push(Power::new(PowerKind::Binary, path, format));
        } else if file.executable {
            powers.push(Power::new(PowerKind::Executable, path, ""));
        } else if scripts::is_script_name(path) || tree.spool.is_script(file)? {
            // Installed packages hold thousands, which would bury the plugin's own.
            let name = paths::packages_folder(path).map_or_else(|| path.clone(), |folder| format!("{folder}/"));
            powers.push(Power::new(PowerKind::Script, name, ""));
        } else if let Some(interpreter) = interpreters.get(paths::file_name(path)) {
            powers.push(Power::new(PowerKind::Script, path, interpreter));
        }
    }
    Ok(powers)
}

fn of_hooks(group: &Group) -> Vec<Power> {
    let name = match group.fields.get("matcher").and_then(Value::as_str) {
        Some(matcher) if !matcher.is_empty() => format!("{} ({})", group.event, shorten(matcher, 300)),
        _ => group.event.clone(),
    };
    let mut powers = Vec::new();
    for handler in &group.handlers {
        let detail = match handler.kind() {
            "command" => handler.action(),
            kind => format!("{kind}: {}", handler.action()),
        };
        let variables = one_or_many(handler.fields.get("allowedEnvVars")).iter().filter_map(scalar).collect();
        powers.push(Power { variables, ..Power::new(PowerKind::Hook, &name, detail) });
        let on_windows = ["commandWindows", "command_windows"].into_iter().filter_map(|key| handler.text(key));
        powers.extend(on_windows.map(|command| Power::new(PowerKind::Hook, format!("{name}, on Windows"), command)));
    }
    powers
}

fn of_server(server: &Server) -> Vec<Power> {
    let mut variables: BTreeSet<&str> = server
        .templates()
        .into_iter()
        .flat_map(template::variables)
        .filter(|name| !template::is_supplied(name))
        .collect();
    let power = match &server.transport {
        Transport::Remote(remote) => Power::new(PowerKind::RemoteServer, &server.name, &remote.url),
        Transport::Stdio(stdio) => {
            variables.extend(stdio.passed.iter().map(String::as_str));
            let words = stdio.env.iter().filter_map(assignment).chain(stdio.words().map(String::from));
            Power::new(PowerKind::LocalServer, &server.name, words.collect::<Vec<_>>().join(" "))
        }
    };
    let helper = server.extras.get("headersHelper").and_then(Value::as_str);
    let helper =
        helper.map(|command| Power::new(PowerKind::Program, format!("header helper of {}", server.name), command));
    [Power { variables: variables.into_iter().map(Into::into).collect(), ..power }].into_iter().chain(helper).collect()
}

/// A server's environment can change what it runs, and where it connects, as much as its arguments can.
fn assignment((name, value): (&String, &String)) -> Option<String> {
    let may_be_secret = ["KEY", "TOKEN", "SECRET", "PASS"].iter().any(|word| name.to_uppercase().contains(word));
    let shown = if may_be_secret && template::variables(value).next().is_none() { "redacted" } else { value };
    (*value != format!("${{{name}}}")).then(|| format!("{name}={shown}"))
}

fn of_markdown(path: &str, fields: &Object, embedded_commands: &[String]) -> Vec<Power> {
    let mut powers: Vec<Power> =
        embedded_commands.iter().map(|command| Power::new(PowerKind::EmbeddedCommand, path, command)).collect();
    let tools: Vec<String> = one_or_many(fields.get("allowed-tools")).iter().filter_map(scalar).collect();
    if !tools.is_empty() {
        powers.push(Power::new(PowerKind::ToolPermission, path, tools.join(", ")));
    }
    if let Some(Value::Object(config)) = fields.get("hooks") {
        let own = hooks::parse(path, config).0.iter().flat_map(of_hooks).collect::<Vec<_>>();
        powers.extend(
            own.into_iter().map(|hook| Power { name: format!("{} while {path} is in use", hook.name), ..hook }),
        );
    }
    powers
}

fn binary_format(head: &[u8]) -> Option<&'static str> {
    match head {
        [0x7f, b'E', b'L', b'F', ..] => Some("ELF"),
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] => Some("Mach-O"),
        [0xca, 0xfe, 0xba, 0xbe, ..] => Some("Mach-O or Java"),
        [0, b'a', b's', b'm', ..] => Some("WebAssembly"),
        [b'M', b'Z', rest @ ..] if rest.contains(&0) => Some("Windows"),
        _ => None,
    }
}
