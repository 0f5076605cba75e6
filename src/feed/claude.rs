//! Claude Code's marketplace file, and the settings that name it. It stops loading what is left out, so there are no
//! tombstones.

use serde_json::{Value, json};

use super::{
    managed::{Declaration, SettingsFile},
    marketplace::{Entry, Place, without_empty_fields},
    recipe::Recipe,
};

pub const PATH: &str = ".claude-plugin/marketplace.json";

/// All but the plugins.
pub fn head(name: &str, recipe: &Recipe) -> Value {
    let owner = &recipe.display_name;
    let mut document =
        json!({ "name": name, "description": format!("Plugins of {owner}"), "owner": { "name": owner } });
    if recipe.force_remove {
        document["forceRemoveDeletedPlugins"] = true.into();
    }
    document
}

pub fn local_source(folder: &str) -> Value {
    json!(format!("./{folder}"))
}

pub fn entry(entry: &Entry) -> Value {
    let source = match &entry.place {
        Place::Inline(folder) => local_source(folder),
        Place::Linked(url) => json!({ "source": "url", "url": url, "sha": entry.version.commit.to_string() }),
    };
    without_empty_fields(json!({
        "name": entry.name,
        "source": source,
        "version": entry.version.number,
        "description": entry.about.description,
        "category": entry.about.category,
        "keywords": entry.about.keywords,
    }))
}

pub(super) fn settings(&Declaration { marketplace, feed_url, ref plugins, wishes }: &Declaration) -> SettingsFile {
    let source = json!({ "source": "git", "url": feed_url });
    let mut settings = json!({
        "extraKnownMarketplaces": { marketplace: { "source": source, "autoUpdate": true } },
        "enabledPlugins": plugins.iter().map(|plugin| (plugin, true)).collect::<Value>(),
    });
    if wishes.exclusive {
        settings["strictKnownMarketplaces"] = json!([source]);
    }
    let (path, note) = if wishes.repository {
        (".claude/settings.json", "Claude Code reads it in a trusted folder, and installs no linked plugin from it.")
    } else {
        ("/etc/claude-code/managed-settings.json", "Claude Code reads it as it starts. Nobody can disable its plugins.")
    };
    SettingsFile { path: path.into(), content: format!("{settings:#}\n"), note: note.into() }
}
