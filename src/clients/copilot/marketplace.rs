//! Copilot CLI's marketplace file, which it prefers to Claude Code's. It has the same form, and tombstones too.

use serde_json::{Value, json};

use super::Copilot;
use crate::{
    clients::{
        claude::Claude,
        marketplace::{Entry, Head, Marketplace},
    },
    package::name::PluginName,
};

const TOMBSTONE_SOURCE: &str = "./withdrawn";
const TOMBSTONE_VERSION: &str = "0.0.0";

impl Marketplace for Copilot {
    fn marketplace_path(&self) -> &'static str {
        ".github/plugin/marketplace.json"
    }

    fn other_marketplace_paths(&self) -> &'static [&'static str] {
        &["marketplace.json", ".plugin/marketplace.json", ".claude-plugin/marketplace.json"]
    }

    /// Claude Code's, so that the two files are often one object of a feed. Here tombstones do the removing.
    fn head(&self, head: &Head) -> Value {
        Claude.head(&Head { force_remove: false, ..*head })
    }

    fn local_source(&self, folder: &str) -> Value {
        Claude.local_source(folder)
    }

    fn entry(&self, entry: &Entry) -> Value {
        Claude.entry(entry)
    }

    /// An update replaces the installed files with this empty folder. Nothing hides the entry.
    fn tombstone(&self, name: &PluginName) -> Option<Value> {
        Some(
            json!({ "name": name, "source": TOMBSTONE_SOURCE, "version": TOMBSTONE_VERSION, "description": "Withdrawn." }),
        )
    }

    fn is_tombstone(&self, entry: &Value) -> bool {
        entry["source"] == TOMBSTONE_SOURCE && entry["version"] == TOMBSTONE_VERSION
    }
}
