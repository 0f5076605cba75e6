//! Codex's commands and folders.

use std::{
    collections::BTreeSet,
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::Stdio,
    sync::mpsc,
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Codex, translation::HOOKS_FILE};
use crate::clients::laptop::{Driver, Feed, Installed, Laptop, Trial, folders_in};

#[derive(Deserialize)]
struct Listing {
    installed: Vec<Entry>,
    available: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    version: Option<String>,
    enabled: bool,
}

impl Laptop for Codex {
    fn places(&self, home: &Path, marketplace: &str) -> [PathBuf; 2] {
        [".tmp/marketplaces", "plugins/cache"].map(|folder| home.join(folder).join(marketplace))
    }

    /// Codex refuses to add a marketplace that its settings declare; an upgrade then makes the first clone.
    fn add_marketplace(&self, driver: &Driver) -> Result<()> {
        match driver.run(&["plugin", "marketplace", "add", &driver.address().feed(), "--json"]) {
            Err(error) if error.to_string().contains("already added") => {
                let upgraded = self.refresh(driver);
                driver.refuse_foreign(upgraded.is_ok() && !matches!(driver.feed(), Feed::Ours { .. }))?;
                upgraded.map_err(|_| error)
            }
            added => added.map(drop),
        }
    }

    /// This updates the installed plugins too.
    fn refresh(&self, driver: &Driver) -> Result<()> {
        driver.run(&["plugin", "marketplace", "upgrade", driver.marketplace(), "--json"]).map(drop)
    }

    /// One that is enabled and merely available has lost its files, or never got them.
    fn list(&self, driver: &Driver) -> Result<Vec<Installed>> {
        let listing: Listing =
            driver.ask(&["plugin", "list", "--marketplace", driver.marketplace(), "--available", "--json"])?;
        let entries = listing.installed.into_iter().chain(listing.available.into_iter().filter(|entry| entry.enabled));
        let installed = entries.map(|Entry { name, version, enabled }| {
            let version = version.unwrap_or("local".into());
            let folder = driver.cache.join(&name).join(&version);
            Installed {
                name,
                version,
                is_enabled: enabled,
                folder,
                scope: "user".into(),
                project: None,
                errors: Vec::new(),
            }
        });
        Ok(installed.collect())
    }

    fn install(&self, driver: &Driver, plugin: &str) -> Result<()> {
        driver.run(&["plugin", "add", &driver.id(plugin), "--json"]).map(drop)
    }

    fn can_update(&self, installed: &Installed) -> bool {
        installed.is_enabled
    }

    /// After a linked plugin's download has failed, only `add` tries it again.
    fn update(&self, driver: &Driver, installed: &Installed) -> Result<()> {
        self.install(driver, &installed.name)
    }

    /// Codex would go on loading the plugins of a marketplace that is gone.
    fn remove_marketplace(&self, driver: &Driver) -> Result<()> {
        for (plugin, _) in folders_in(&driver.cache) {
            driver.run(&["plugin", "remove", &driver.id(&plugin), "--json"])?;
        }
        driver.run(&["plugin", "marketplace", "remove", driver.marketplace(), "--json"]).map(drop)
    }

    /// The empty plugin that stands for a withdrawn one: the feed's one file, and a manifest that Codex made.
    fn is_tombstone_folder(&self, folder: &Path) -> bool {
        folder.ends_with("0.0.0")
            && folder.join(".keep").exists()
            && fs::read_dir(folder).is_ok_and(|entries| entries.count() <= 2)
    }

    /// Codex reads `~/.agents/skills` too, but skips a skill that is meant for another product.
    fn skill_veto(&self) -> Option<(&'static str, &'static str)> {
        Some(("agents/openai.yaml", "# Codex loads this skill from its plugin.\npolicy:\n  products: [chatgpt]\n"))
    }

    fn with_unapproved_hooks(&self, driver: &Driver, listed: &[Installed]) -> Result<BTreeSet<String>> {
        let has_hooks = listed.iter().any(|installed| installed.folder.join(HOOKS_FILE).exists());
        if has_hooks { with_untrusted_hooks(driver) } else { Ok(BTreeSet::new()) }
    }

    fn trial_command(&self, trial: &Trial) -> Result<std::process::Command> {
        super::trial::command(trial)
    }

    fn is_switched_off(&self, driver: &Driver, plugin: &str) -> bool {
        let text = fs::read_to_string(driver.home.join("config.toml")).unwrap_or_default();
        toml::from_str::<Value>(&text).is_ok_and(|config| config["plugins"][driver.id(plugin)]["enabled"] == false)
    }
}

/// The ids of the plugins with a hook that the user has yet to approve. Only Codex's app server says so.
fn with_untrusted_hooks(driver: &Driver) -> Result<BTreeSet<String>> {
    let mut command = driver.command(&["app-server"])?;
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut requests = server.stdin.take().expect("piped");
    let answers = server.stdout.take().expect("piped");
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let lines = BufReader::new(answers).lines().map_while(Result::ok);
        let mut messages = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        messages.try_for_each(|message| if message["id"] == "hooks/list" { sender.send(message) } else { Ok(()) })
    });
    let about = json!({ "clientInfo": { "name": "plugyard", "version": env!("CARGO_PKG_VERSION") } });
    for (method, params) in [("initialize", about), ("hooks/list", json!({ "cwds": [] }))] {
        writeln!(requests, "{}", json!({ "id": method, "method": method, "params": params }))?;
    }
    let answer = receiver.recv_timeout(Duration::from_secs(60));
    drop(requests);
    if answer.is_err() {
        server.kill()?;
    }
    server.wait()?;
    let answer = answer.unwrap_or_default();
    let hooks = answer["result"]["data"][0]["hooks"].as_array().context("Codex does not list its hooks")?;
    let untrusted = hooks.iter().filter(|hook| matches!(hook["trustStatus"].as_str(), Some("untrusted" | "modified")));
    Ok(untrusted.filter_map(|hook| Some(hook["pluginId"].as_str()?.into())).collect())
}
