//! The real clients, from the pinned copies in `tests/clients`.

use std::{fs, path::Path, process::Command};

use regex::Regex;
use serde_json::Value;

use super::{Home, Ran, column, run};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Codex,
    OldestCodex,
    Claude,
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

impl Client {
    pub fn command(self, home: &Home) -> Command {
        let modules = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clients/node_modules");
        assert!(modules.exists(), "the pinned clients are missing; scripts/test installs them");
        let package = match self {
            Self::Codex => "codex-current",
            Self::OldestCodex => "codex-oldest",
            Self::Claude => {
                // npm has installed only the builds for this platform; glibc's sorts before musl's.
                let builds = fs::read_dir(modules.join("@anthropic-ai")).unwrap().map(|build| build.unwrap().path());
                return home.command(builds.min().unwrap().join("claude"));
            }
        };
        let mut command = home.command("node");
        command.arg(modules.join(package).join("bin/codex.js"));
        command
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
        let verb = if self == Self::Claude { "install" } else { "add" };
        self.run(home, &["plugin", verb, &format!("{plugin}@acme")]).ok();
    }

    /// Takes the current feed. Claude Code keeps its installed versions until [`Self::update`].
    #[track_caller]
    pub fn refresh(self, home: &Home) {
        let verb = if self == Self::Claude { "update" } else { "upgrade" };
        self.run(home, &["plugin", "marketplace", verb, "acme"]).ok();
    }

    #[track_caller]
    pub fn update(self, home: &Home, plugin: &str) {
        self.refresh(home);
        if self == Self::Claude {
            self.run(home, &["plugin", "update", &format!("{plugin}@acme")]).ok();
        }
    }

    /// What `acme` offers that is not installed.
    pub fn available(self, home: &Home) -> Vec<String> {
        let listed = self.run(home, &["plugin", "list", "--available", "--json"]).json();
        column(&listed["available"], "pluginId").iter().filter_map(|id| Some(id.strip_suffix("@acme")?.into())).collect()
    }

    /// The plugins' skills that the model is told about, as `PLUGIN:SKILL`. A plugin list can hide one that loads.
    pub fn loaded_skills(self, home: &Home) -> Vec<String> {
        let mut skills: Vec<String> = if self == Self::Claude {
            let skills: Vec<String> = serde_json::from_value(self.start(home)["skills"].take()).unwrap();
            skills.into_iter().filter(|skill| skill.contains(':')).collect()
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
}
