//! Codex's marketplace file. One ill-typed entry fails all of it, so nothing of an author's JSON is copied in.

use serde_json::{Value, json};

use super::commit::{Entry, Marketplace, Place, without_empty_fields};
use crate::package::name::PluginName;

pub const PATH: &str = ".agents/plugins/marketplace.json";
/// A tombstone is an empty plugin, whose folder must exist.
pub const TOMBSTONE_FILE: &str = "withdrawn/.keep";

pub fn marketplace(marketplace: &Marketplace) -> Value {
    let offered = marketplace.entries.iter().filter(|entry| entry.version.offered_to.codex);
    let plugins: Vec<Value> = offered.map(entry).chain(marketplace.tombstones.iter().map(tombstone)).collect();
    json!({
        "name": marketplace.name,
        "interface": { "displayName": marketplace.recipe.display_name },
        "plugins": plugins,
    })
}

fn entry(entry: &Entry) -> Value {
    let about = &entry.about;
    let source = match &entry.place {
        Place::Inline(folder) => json!({ "source": "local", "path": format!("./{folder}") }),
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
fn tombstone(name: &PluginName) -> Value {
    json!({
        "name": name,
        "source": { "source": "local", "path": "./withdrawn" },
        "version": "0.0.0",
        "description": "Withdrawn.",
        "policy": { "installation": "NOT_AVAILABLE", "products": [] },
    })
}
