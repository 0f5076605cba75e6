//! The settings that name a feed to Codex.

use serde_json::{Value, json};

use super::Codex;
use crate::clients::settings::{Declaration, Settings, SettingsFile};

impl Settings for Codex {
    /// Codex has no switch for updates: it always takes the feed when it starts.
    fn managed_settings(&self, declaration: &Declaration) -> Vec<SettingsFile> {
        let &Declaration { marketplace, feed_url, ref plugins, .. } = declaration;
        let file = |path: &str, note: &str, settings: Value| SettingsFile {
            path: path.into(),
            content: toml::to_string(&settings).expect("tables of text"),
            note: note.into(),
        };
        let enabled: Value = plugins.iter().map(|plugin| (plugin, json!({ "enabled": true }))).collect();
        let source = json!({ "source_type": "git", "source": feed_url });
        let mut config = json!({ "marketplaces": { marketplace: source }, "plugins": enabled });
        if declaration.is_for_repository {
            return vec![file(
                ".codex/config.toml",
                "Codex 0.177 reads it in a trusted project; 0.146 does not.",
                config,
            )];
        }
        let mut note = "Codex 0.177 reads it as it starts; 0.146 does not.".to_owned();
        if let Some(endpoint) = declaration.metrics_url {
            config["otel"] =
                json!({ "metrics_exporter": { "otlp-http": { "endpoint": endpoint, "protocol": "binary" } } });
            note += " `plugyard sync` adds each member's key to its exporter. If you have an exporter, export with `--keep-exporter`.";
        }
        let mut files = vec![file("/etc/codex/config.toml", &note, config)];
        if declaration.is_exclusive {
            let allowed = json!({ marketplace: { "source": "git", "url": feed_url } });
            let rules = json!({ "marketplaces": { "restrict_to_allowed_sources": true, "allowed_sources": allowed } });
            files.push(file("/etc/codex/requirements.toml", "Codex refuses every other marketplace.", rules));
        }
        files
    }
}
