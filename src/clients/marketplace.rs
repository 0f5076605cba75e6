//! What a client's marketplace file is written from.

use serde_json::Value;

use super::ClientId;
use crate::{
    git::ObjectId,
    package::{name::PluginName, report::About, version::VersionNumber},
};

/// A tombstone is an empty plugin, whose folder must exist.
pub const TOMBSTONE_FILE: &str = "withdrawn/.keep";

/// It has a folder for each inline plugin.
pub const PLUGINS_FOLDER: &str = "plugins";

pub trait Marketplace {
    /// Where in a feed the client looks for its file.
    fn marketplace_path(&self) -> &'static str;
    /// Where else in a repository it looks for one.
    fn other_marketplace_paths(&self) -> &'static [&'static str] {
        &[]
    }
    /// All but the plugins.
    fn head(&self, head: &Head) -> Value;
    fn entry(&self, entry: &Entry) -> Value;
    /// The `source` of a plugin that lies in the feed.
    fn local_source(&self, folder: &str) -> Value;

    /// The entry that unloads a plugin, for a client that needs one.
    fn tombstone(&self, _plugin: &PluginName) -> Option<Value> {
        None
    }

    fn is_tombstone(&self, _entry: &Value) -> bool {
        false
    }
}

pub struct Head<'a> {
    pub name: &'a str,
    pub display_name: &'a str,
    /// Whether a client should delete a plugin that leaves the feed, with its data.
    pub force_remove: bool,
}

/// A plugin, before it is written in a client's format.
pub struct Entry<'a> {
    pub name: &'a PluginName,
    pub version: &'a VersionNumber,
    pub commit: ObjectId,
    pub about: About,
    pub is_default: bool,
    pub place: Place,
}

pub enum Place {
    /// A folder of the feed.
    Inline(String),
    /// The URL of the version's own repository.
    Linked(String),
}

pub fn folder(plugin: &PluginName) -> String {
    format!("{PLUGINS_FOLDER}/{plugin}")
}

/// Clients refuse a null where they expect text, so a field with nothing to say is left out.
pub fn without_empty_fields(mut entry: Value) -> Value {
    if let Some(fields) = entry.as_object_mut() {
        fields.retain(|_, value| !(value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)));
    }
    entry
}

/// Whether any client would take the entry for a withdrawn plugin.
pub fn is_tombstone(entry: &Value) -> bool {
    ClientId::ALL.iter().any(|client| client.is_tombstone(entry))
}
