//! Claude Code's marketplace file. It stops loading what is left out, so there are no tombstones.

use serde_json::{Value, json};

use super::commit::{Entry, Marketplace, Place, without_empty_fields};

pub const PATH: &str = ".claude-plugin/marketplace.json";

pub fn marketplace(marketplace: &Marketplace) -> Value {
    let owner = &marketplace.recipe.display_name;
    let plugins: Vec<Value> =
        marketplace.entries.iter().filter(|entry| entry.version.offered_to.claude).map(entry).collect();
    let mut document = json!({
        "name": marketplace.name,
        "description": format!("Plugins of {owner}"),
        "owner": { "name": owner },
        "plugins": plugins,
    });
    if marketplace.recipe.force_remove {
        document["forceRemoveDeletedPlugins"] = true.into();
    }
    document
}

fn entry(entry: &Entry) -> Value {
    let source = match &entry.place {
        Place::Inline(folder) => json!(format!("./{folder}")),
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
