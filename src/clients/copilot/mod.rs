//! GitHub's Copilot CLI. It reads the files that are served for Claude Code, by rules of its own.

mod clones;
mod laptop;
mod marketplace;
mod moving;
mod translation;

use serde_json::Value;

use super::{
    Client, ClientInfo,
    companion::{Companion, McpServer},
    moving::Moving,
    settings::{Declaration, Settings, SettingsFile, auto_update},
};

pub struct Copilot;

impl Client for Copilot {
    fn moving(&self) -> Option<&'static dyn Moving> {
        Some(&Self)
    }

    fn info(&self) -> &'static ClientInfo {
        &ClientInfo {
            label: "Copilot CLI",
            program: "copilot",
            // AWS has a `copilot` too.
            version_mark: Some("GitHub Copilot"),
            oldest_tested: "1.0.102",
            home_folder: ".copilot",
            variables: &["COPILOT_HOME", "COPILOT_CACHE_HOME", "XDG_CACHE_HOME"],
            install: "install",
            uninstall: "uninstall",
            refresh: "update",
            remove_marketplace: "remove --force",
            refuses_second_add: true,
            needs_tombstones: true,
            has_dependencies: false,
            is_optional: true,
        }
    }
}

impl Settings for Copilot {
    /// Its managed settings are one file for all of a company's policy, which an export must not replace.
    fn managed_settings(&self, _declaration: &Declaration) -> Vec<SettingsFile> {
        Vec::new()
    }

    fn update_settings(&self, marketplace: &str, feed_url: &str) -> Option<String> {
        Some(format!("{:#}", auto_update(marketplace, feed_url)))
    }
}

impl Companion for Copilot {
    /// It runs no helper for a server's headers, so it could not sign in.
    fn companion_files(&self, _manifest: &Value, _server: &McpServer) -> Vec<(&'static str, Value)> {
        Vec::new()
    }
}
