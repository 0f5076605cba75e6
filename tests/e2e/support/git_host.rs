//! Upstream repositories, served by real git on loopback.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use super::{Actor, Home, Plugin, daemon::Daemon, plugin::CLAUDE_MANIFEST, run, wait_until};

/// Of the repositories whose names start with `private`.
pub const CREDENTIAL: &str = "reader:open-sesame";

pub struct GitHost {
    pub daemon: Daemon,
    home: Home,
}

/// A marketplace's file, with each plugin in a folder of its name.
pub fn marketplace(plugins: &[(&str, Plugin)]) -> Plugin {
    let entries = plugins.iter().map(|(name, _)| json!({ "name": name, "source": format!("./{name}") }));
    let mut all = listing(json!(Vec::from_iter(entries)));
    plugins.iter().for_each(|(name, plugin)| all.files.extend(plugin.under(name).files));
    all
}

pub fn listing(entries: Value) -> Plugin {
    let file = json!({ "name": "upstream", "owner": { "name": "Upstream" }, "plugins": entries });
    Plugin::default().json(".claude-plugin/marketplace.json", file)
}

/// As most of upstream's are: its version stays the same, whatever changes.
pub fn plugin_saying(name: &str, text: &str) -> Plugin {
    let manifest = json!({ "name": name, "version": "1.0.0", "description": format!("All about {name}.") });
    Plugin::default().json(CLAUDE_MANIFEST, manifest).skill_about("guide", "Use when asked to set up a project.", text)
}

impl GitHost {
    pub fn start() -> Self {
        let home = Home::new();
        Self {
            daemon: Daemon::of_script("git_host.js", json!({ "root": home.project(), "credential": CREDENTIAL })),
            home,
        }
    }

    pub fn url(&self, repository: &str) -> String {
        format!("{}/{repository}", self.daemon.origin())
    }

    /// One that redirects to another.
    pub fn moved_to(&self, url: &str) -> String {
        self.url(&format!("moved/{}", url.replace(':', "%3A").replace('/', "%2F")))
    }

    fn folder(&self, repository: &str) -> PathBuf {
        self.home.project().join(repository)
    }

    pub fn git(&self, repository: &str, arguments: &[&str]) -> String {
        let mut git = self.home.command("git");
        git.current_dir(self.folder(repository)).args(["-c", "user.name=Upstream", "-c", "user.email=up@example.com"]);
        run(git.args(arguments)).ok()
    }

    /// These files, in place of those that it has. Returns the repository's URL.
    pub fn commit(&self, repository: &str, message: &str, files: &Plugin) -> String {
        fs::create_dir_all(self.folder(repository)).unwrap();
        self.git(repository, &["init", "--quiet"]);
        self.git(repository, &["rm", "-r", "--quiet", "--ignore-unmatch", "."]);
        files.write_to(&self.folder(repository));
        self.git(repository, &["add", "--all"]);
        self.git(repository, &["commit", "--quiet", "--message", message]);
        self.url(repository)
    }
}

impl Actor {
    /// Saves the mirror `up`, and returns it as its run has left it.
    #[track_caller]
    pub fn mirror(&self, terms: Value) -> Value {
        self.put("/mirrors/up", terms).ok();
        self.mirror_at_rest()
    }

    #[track_caller]
    pub fn run_mirror(&self) -> Value {
        self.post("/mirrors/up/run", ()).expect(202);
        self.mirror_at_rest()
    }

    pub fn mirror_at_rest(&self) -> Value {
        wait_until("the mirror has run", || self.get("/mirrors/up").ok()["running"] == false);
        self.get("/mirrors/up").ok()
    }
}
