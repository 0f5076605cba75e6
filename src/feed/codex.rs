//! Codex's marketplace file, and the settings that name it. One ill-typed entry fails all of the file, so nothing
//! of an author's JSON is copied in.

use serde_json::{Value, json};

use super::{
    managed::{Declaration, SettingsFile},
    marketplace::{Entry, Place, without_empty_fields},
    recipe::Recipe,
};
use crate::package::name::PluginName;

pub const PATH: &str = ".agents/plugins/marketplace.json";
/// A tombstone is an empty plugin, whose folder must exist.
pub const TOMBSTONE_FILE: &str = "withdrawn/.keep";

/// All but the plugins.
pub fn head(name: &str, recipe: &Recipe) -> Value {
    json!({ "name": name, "interface": { "displayName": recipe.display_name } })
}

pub fn local_source(folder: &str) -> Value {
    json!({ "source": "local", "path": format!("./{folder}") })
}

pub fn entry(entry: &Entry) -> Value {
    let about = &entry.about;
    let source = match &entry.place {
        Place::Inline(folder) => local_source(folder),
        Place::Linked(url) => json!({ "source": "url", "url": url, "sha": entry.version.commit.to_string() }),
    };
    let installation = if entry.is_default { "INSTALLED_BY_DEFAULT" } else { "AVAILABLE" };
    without_empty_fields(json!({
        "name": entry.name,
        "source": source,
        "version": entry.version.number,
        "description": about.description,
        "category": about.category,
        "keywords": about.keywords,
        "interface": without_empty_fields(json!({
            "displayName": about.display_name,
            "shortDescription": about.short_description,
            "developerName": about.author,
        })),
        "policy": { "installation": installation, "authentication": "ON_INSTALL" },
    }))
}

/// Codex makes a manifest from the version and description, and the empty `products` hides the entry.
pub fn tombstone(name: &PluginName) -> Value {
    json!({
        "name": name,
        "source": { "source": "local", "path": "./withdrawn" },
        "version": "0.0.0",
        "description": "Withdrawn.",
        "policy": { "installation": "NOT_AVAILABLE", "products": [] },
    })
}

/// What a Codex marketplace has withdrawn: not installable, and shown in no product.
pub fn is_tombstone(entry: &Value) -> bool {
    let policy = &entry["policy"];
    policy["installation"] == "NOT_AVAILABLE" && policy["products"].as_array().is_some_and(Vec::is_empty)
}

/// Codex has no switch for updates: it always takes the feed when it starts.
pub(super) fn settings(&Declaration { marketplace, feed_url, ref plugins, wishes }: &Declaration) -> Vec<SettingsFile> {
    let file = |path: &str, note: &str, settings: Value| SettingsFile {
        path: path.into(),
        content: toml::to_string(&settings).expect("tables of text"),
        note: note.into(),
    };
    let enabled: Value = plugins.iter().map(|plugin| (plugin, json!({ "enabled": true }))).collect();
    let source = json!({ "source_type": "git", "source": feed_url });
    let config = json!({ "marketplaces": { marketplace: source }, "plugins": enabled });
    if wishes.repository {
        return vec![file(".codex/config.toml", "Codex 0.177 reads it in a trusted project; 0.146 does not.", config)];
    }
    let mut files = vec![file("/etc/codex/config.toml", "Codex 0.177 reads it as it starts; 0.146 does not.", config)];
    if wishes.exclusive {
        let allowed = json!({ marketplace: { "source": "git", "url": feed_url } });
        let rules = json!({ "marketplaces": { "restrict_to_allowed_sources": true, "allowed_sources": allowed } });
        files.push(file("/etc/codex/requirements.toml", "Codex refuses every other marketplace.", rules));
    }
    files
}
