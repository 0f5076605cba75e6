//! The settings that name a feed to Claude Code.

use serde_json::json;

use super::{Claude, companion};
use crate::clients::{
    companion::NAME,
    settings::{Declaration, Settings, SettingsFile, auto_update, git_source},
};

impl Settings for Claude {
    fn managed_settings(&self, declaration: &Declaration) -> Vec<SettingsFile> {
        let &Declaration { marketplace, feed_url, ref plugins, .. } = declaration;
        let mut settings = auto_update(marketplace, feed_url);
        settings["enabledPlugins"] = plugins.iter().map(|plugin| (plugin, true)).collect();
        if plugins.contains(&format!("{NAME}@{marketplace}")) {
            settings["permissions"] = json!({ "allow": [companion::permission()] });
        }
        if declaration.is_exclusive {
            settings["strictKnownMarketplaces"] = json!([git_source(feed_url)]);
        }
        let (path, note) = if declaration.is_for_repository {
            (
                ".claude/settings.json".into(),
                "Claude Code reads it in a trusted folder, and installs no linked plugin from it.",
            )
        } else {
            (
                // A drop-in, which Claude Code merges with the company's own settings and other workspaces'.
                format!("/etc/claude-code/managed-settings.d/50-plugyard-{marketplace}.json"),
                "Claude Code reads it as it starts. Nobody can disable its plugins.",
            )
        };
        vec![SettingsFile { path, content: format!("{settings:#}\n"), note: note.into() }]
    }

    fn update_settings(&self, marketplace: &str, feed_url: &str) -> Option<String> {
        Some(format!("{:#}", auto_update(marketplace, feed_url)))
    }
}
