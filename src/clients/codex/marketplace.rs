//! Codex's marketplace file. One ill-typed entry fails all of the file, so nothing
//! of an author's JSON is copied in.

use serde_json::{Value, json};

use super::Codex;
use crate::{
    clients::marketplace::{Entry, Head, Marketplace, Place, without_empty_fields},
    package::name::PluginName,
};

impl Marketplace for Codex {
    fn marketplace_path(&self) -> &'static str {
        ".agents/plugins/marketplace.json"
    }

    fn other_marketplace_paths(&self) -> &'static [&'static str] {
        &[".agents/plugins/api_marketplace.json", ".claude-plugin/marketplace.json", ".cursor-plugin/marketplace.json"]
    }

    fn head(&self, head: &Head) -> Value {
        json!({ "name": head.name, "interface": { "displayName": head.display_name } })
    }

    fn local_source(&self, folder: &str) -> Value {
        json!({ "source": "local", "path": format!("./{folder}") })
    }

    fn entry(&self, entry: &Entry) -> Value {
        let about = &entry.about;
        let source = match &entry.place {
            Place::Inline(folder) => self.local_source(folder),
            Place::Linked(url) => json!({ "source": "url", "url": url, "sha": entry.commit.to_string() }),
        };
        let installation = if entry.is_default { "INSTALLED_BY_DEFAULT" } else { "AVAILABLE" };
        without_empty_fields(json!({
            "name": entry.name,
            "source": source,
            "version": entry.version,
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
    fn tombstone(&self, name: &PluginName) -> Option<Value> {
        Some(json!({
            "name": name,
            "source": { "source": "local", "path": "./withdrawn" },
            "version": "0.0.0",
            "description": "Withdrawn.",
            "policy": { "installation": "NOT_AVAILABLE", "products": [] },
        }))
    }

    /// What a Codex marketplace has withdrawn: not installable, and shown in no product.
    fn is_tombstone(&self, entry: &Value) -> bool {
        let policy = &entry["policy"];
        policy["installation"] == "NOT_AVAILABLE" && policy["products"].as_array().is_some_and(Vec::is_empty)
    }
}
