//! Codex loads only what is installed. So for a trial it gets a home of its own, with the user's settings and login.

use std::{fs, io, path::Path, process::Command};

use anyhow::{Context, Result};
use serde_json::json;

use super::Codex;
use crate::{
    clients::{
        laptop::Trial,
        marketplace::{Marketplace, folder},
    },
    platform::process::run,
};

/// Shared, not copied: a login that Codex renews must stay renewed.
const SHARED: [&str; 4] = ["auth.json", ".credentials.json", "AGENTS.md", "rules"];

pub fn command(trial: &Trial) -> Result<Command> {
    let home = trial.folder.join("home");
    fs::create_dir(&home)?;
    for name in SHARED.into_iter().filter(|name| trial.home.join(name).exists()) {
        link(&trial.home.join(name), &home.join(name))?;
    }
    let own = trial.home.join("config.toml");
    let mut settings: toml::Table = fs::read_to_string(&own)
        .unwrap_or_default()
        .parse()
        .ok()
        .with_context(|| format!("{} is not valid TOML", own.display()))?;
    // It would fetch each of them anew.
    settings.retain(|key, _| key != "marketplaces" && key != "plugins");
    fs::write(home.join("config.toml"), settings.to_string())?;

    let entry = json!({ "name": trial.plugin, "source": Codex.local_source(&folder(trial.plugin)) });
    let file = trial.folder.join(Codex.marketplace_path());
    fs::create_dir_all(file.parent().expect("it is in a folder"))?;
    fs::write(file, json!({ "name": trial.marketplace, "plugins": [entry] }).to_string())?;
    let codex = || {
        let mut command = Command::new(&trial.program);
        command.env("CODEX_HOME", &home);
        command
    };
    run(codex().args(["plugin", "marketplace", "add"]).arg(trial.folder))?;
    run(codex().args(["plugin", "add", &format!("{}@{}", trial.plugin, trial.marketplace)]))?;
    Ok(codex())
}

#[cfg(unix)]
fn link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(not(unix))]
fn link(target: &Path, link: &Path) -> io::Result<()> {
    if target.is_file() { fs::hard_link(target, link) } else { Ok(()) }
}
