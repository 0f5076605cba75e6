//! Settings that make a client register a feed by itself. They hold no token.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

pub trait Settings {
    fn managed_settings(&self, declaration: &Declaration) -> Vec<SettingsFile>;

    /// What a user adds to their own settings so that updates arrive, if they must.
    fn update_settings(&self, _marketplace: &str, _feed_url: &str) -> Option<String> {
        None
    }
}

/// What one client is to be told.
pub struct Declaration<'a> {
    pub marketplace: &'a str,
    pub feed_url: &'a str,
    /// As `NAME@MARKETPLACE`.
    pub plugins: Vec<String>,
    /// Whether to allow no other marketplace.
    pub is_exclusive: bool,
    /// A repository's settings, not a device's.
    pub is_for_repository: bool,
    /// Where to report uses, if they are counted.
    pub metrics_url: Option<&'a str>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SettingsFile {
    /// On a Linux device, or in the repository.
    pub path: String,
    pub content: String,
    /// Which clients read it, and when.
    pub note: String,
}

/// Registers a feed and turns its updates on, in the form that Claude Code and Copilot CLI share.
pub(super) fn auto_update(marketplace: &str, feed_url: &str) -> Value {
    json!({ "extraKnownMarketplaces": { marketplace: { "source": git_source(feed_url), "autoUpdate": true } } })
}

pub(super) fn git_source(feed_url: &str) -> Value {
    json!({ "source": "git", "url": feed_url })
}
