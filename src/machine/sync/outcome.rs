//! What a sync did, and what it could not.

use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Outcome {
    pub changes: Vec<Change>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<super::notes::ReleaseNotes>,
    /// Any of these fails the command.
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub scheduled_minutes: Option<u32>,
}

#[derive(Serialize)]
pub struct Change {
    pub client: &'static str,
    #[serde(skip)]
    pub label: &'static str,
    /// `PLUGIN@MARKETPLACE`, or the marketplace.
    pub subject: String,
    #[serde(flatten)]
    pub action: Action,
}

#[derive(Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    AddedMarketplace,
    Installed {
        version: String,
    },
    Updated {
        from: String,
        version: String,
    },
    Enabled,
    /// The marketplace, to the server's new address.
    Moved {
        from: String,
        to: String,
    },
    /// The project, without which the client does not read its plugins.
    Trusted,
    /// At the person's wish.
    Uninstalled {
        version: String,
    },
    Withdrawn {
        version: String,
    },
    /// The files of a version that was no longer in use.
    Cleared {
        version: String,
    },
}
