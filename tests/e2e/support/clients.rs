//! The real clients, from the pinned copies in `tests/clients`.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use regex::Regex;
use serde_json::{Value, json};

use super::{
    Actor, Home, Ran, Server, column,
    model::{Model, ToolCall},
    run,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Codex,
    OldestCodex,
    Claude,
    Copilot,
}

/// Makes a test of the function for each client.
#[macro_export]
macro_rules! for_each_client {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use $crate::support::Client;

            #[test]
            fn codex() {
                super::$test(Client::Codex);
            }

            #[test]
            fn oldest_codex() {
                super::$test(Client::OldestCodex);
            }

            #[test]
            fn claude() {
                super::$test(Client::Claude);
            }
        }
    )*};
}

/// The same for Copilot CLI, which has no part in what only the other two do.
#[macro_export]
macro_rules! for_copilot {
    ($($test:ident),* $(,)?) => {
        mod copilot {$(
            #[test]
            fn $test() {
                super::$test($crate::support::Client::Copilot);
            }
        )*}
    };
}

/// npm has installed only the builds for this platform; glibc's sorts before musl's.
pub fn platform_build(scope: &str, prefix: &str) -> PathBuf {
    let builds = fs::read_dir(node_modules().join(scope)).unwrap().map(|build| build.unwrap());
    let own =
        builds.filter(|build| build.file_name().to_string_lossy().starts_with(prefix)).map(|build| build.path()).min();
    own.unwrap_or_else(|| panic!("no {prefix}* is pinned for this platform"))
}

pub fn node_modules() -> PathBuf {
    let modules = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clients/node_modules");
    assert!(modules.exists(), "the pinned clients are missing; scripts/test installs them");
    modules
}

impl Client {
    pub fn program(self) -> PathBuf {
        let modules = node_modules();
        match self {
            Self::Codex => modules.join("codex-current/bin/codex.js"),
            Self::OldestCodex => modules.join("codex-oldest/bin/codex.js"),
            Self::Claude => platform_build("@anthropic-ai", "claude-code-").join("claude"),
            Self::Copilot => platform_build("@github", "copilot-").join("copilot"),
        }
    }

    /// On the PATH.
    pub fn name(self) -> &'static str {
        match self {
            Self::Codex | Self::OldestCodex => "codex",
            Self::Claude => "claude",
            Self::Copilot => "copilot",
        }
    }

    pub fn is_codex(self) -> bool {
        self.name() == "codex"
    }

    pub fn command(self, home: &Home) -> Command {
        home.command(self.program())
    }

    pub fn run(self, home: &Home, arguments: &[&str]) -> Ran {
        run(self.command(home).args(arguments))
    }

    #[track_caller]
    pub fn add_marketplace(self, home: &Home, url: &str) {
        self.run(home, &["plugin", "marketplace", "add", url]).ok();
    }

    #[track_caller]
    pub fn install(self, home: &Home, plugin: &str) {
        let verb = if self.is_codex() { "add" } else { "install" };
        self.run(home, &["plugin", verb, &format!("{plugin}@acme")]).ok();
    }

    /// A new machine of the member's, with the plugin installed.
    #[track_caller]
    pub fn installed_by(self, member: &Actor, server: &Server, plugin: &str) -> Home {
        let home = Home::of(member);
        self.add_marketplace(&home, &server.feed_url());
        self.install(&home, plugin);
        home
    }

    /// Takes the current feed. All but Codex keep their installed versions until [`Self::update`].
    #[track_caller]
    pub fn refresh(self, home: &Home) {
        let verb = if self.is_codex() { "upgrade" } else { "update" };
        self.run(home, &["plugin", "marketplace", verb, "acme"]).ok();
    }

    #[track_caller]
    pub fn update(self, home: &Home, plugin: &str) {
        self.refresh(home);
        if !self.is_codex() {
            self.run(home, &["plugin", "update", &format!("{plugin}@acme")]).ok();
        }
    }

    /// What `acme` offers that is not installed.
    pub fn available(self, home: &Home) -> Vec<String> {
        let listed = self.run(home, &["plugin", "list", "--available", "--json"]).json();
        column(&listed["available"], "pluginId")
            .iter()
            .filter_map(|id| Some(id.strip_suffix("@acme")?.into()))
            .collect()
    }

    /// The plugins' skills that the model is told about, as `PLUGIN:SKILL`. A plugin list can hide one that loads.
    pub fn loaded_skills(self, home: &Home) -> Vec<String> {
        let mut skills: Vec<String> = if self == Self::Claude {
            let skills: Vec<String> = serde_json::from_value(self.start(home)["skills"].take()).unwrap();
            skills.into_iter().filter(|skill| skill.contains(':')).collect()
        } else if self == Self::Copilot {
            let paths = column(&self.run(home, &["skill", "list", "--json"]).json(), "path");
            let in_plugin = Regex::new(r"/installed-plugins/[^/]+/([^/]+)/(?:.*/)?([^/]+)$").unwrap();
            paths
                .iter()
                .filter_map(|path| in_plugin.captures(path))
                .map(|found| format!("{}:{}", &found[1], &found[2]))
                .collect()
        } else {
            let lines = self.skill_lines(home, &[]);
            lines.iter().map(|line| line["- ".len()..line.find(": ").unwrap()].to_owned()).collect()
        };
        skills.sort();
        skills
    }

    /// The lines for plugins' skills in Codex's prompt.
    pub fn skill_lines(self, home: &Home, flags: &[&str]) -> Vec<String> {
        let prompt = run(self.command(home).args(flags).args(["debug", "prompt-input"])).json();
        let parts = prompt.as_array().unwrap().iter().filter_map(|message| message["content"].as_array()).flatten();
        let line = Regex::new(r"^- [a-z0-9-]+:\S+: .*\(file: .*\)$").unwrap();
        let lines = parts.filter_map(|part| part["text"].as_str()).flat_map(str::lines);
        lines.filter(|text| line.is_match(text)).map(Into::into).collect()
    }

    /// Starts Claude Code without calling a model, and returns its `init` line.
    pub fn start(self, home: &Home) -> Value {
        let lines = self.run(home, &["-p", "/usage", "--output-format", "stream-json", "--verbose"]).ok();
        let mut events = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.find(|event| event["subtype"] == "init").unwrap()
    }

    /// Starts a session as a user does, with its hooks and MCP servers.
    pub fn run_a_turn(self, home: &Home) {
        if self == Self::Claude {
            let servers = column(&self.start(home)["mcp_servers"], "status");
            return assert!(servers.iter().all(|status| status == "connected"), "{servers:?}");
        }
        self.converse(home, "hi", Vec::new());
    }

    /// One turn, in which the model makes these calls. Returns the model, which knows what it was sent.
    #[track_caller]
    pub fn converse(self, home: &Home, prompt: &str, calls: Vec<ToolCall>) -> Model {
        let model = Model::start(calls);
        let mut command = self.command(home);
        if self == Self::Claude {
            command.env("ANTHROPIC_BASE_URL", &model.origin).env("ANTHROPIC_API_KEY", "none");
            command.args(["-p", prompt, "--allowedTools", "Skill,mcp__plugin_plugyard_plugyard"]);
        } else {
            command.args(model.codex_arguments()).arg(prompt);
        }
        assert_eq!(run(&mut command).ok().trim(), "Hi.");
        model
    }

    /// Of one of the companion's tools.
    pub fn call(self, tool: &str, input: Value) -> ToolCall {
        let server = if self == Self::Claude { "plugin_plugyard_plugyard" } else { "plugyard" };
        ToolCall { tool: format!("mcp__{server}__{tool}"), input }
    }

    /// Approves every hook that Codex has found, as its `/hooks` screen does. Returns how many there are.
    pub fn approve_hooks(self, home: &Home) -> usize {
        let mut command = self.command(home);
        let mut server = command
            .arg("app-server")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut call = |method: &str, params: Value| {
            writeln!(server.stdin.as_ref().unwrap(), "{}", json!({ "id": method, "method": method, "params": params }))
                .unwrap();
            let mut messages = lines.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
            let mut answer = messages.find(|message| message["id"] == method).unwrap();
            assert_eq!(answer["error"], Value::Null);
            answer["result"].take()
        };
        call("initialize", json!({ "clientInfo": { "name": "test", "version": "1" } }));
        let found = call("hooks/list", json!({ "cwds": [home.project()] }))["data"][0].take();
        assert_eq!(found["warnings"], json!([]));
        let hashes = column(&found["hooks"], "currentHash").into_iter().map(|hash| json!({ "trusted_hash": hash }));
        let trust: serde_json::Map<_, _> = column(&found["hooks"], "key").into_iter().zip(hashes).collect();
        call(
            "config/batchWrite",
            json!({ "edits": [{ "keyPath": "hooks.state", "mergeStrategy": "upsert", "value": trust }] }),
        );
        server.wait().unwrap();
        trust.len()
    }
}
