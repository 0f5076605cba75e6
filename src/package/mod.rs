//! Reads an uploaded plugin. Nothing here touches the database or the network.
//!
//! `archive` unpacks; `source` reads the plugin in whichever layout it has; `checks` and `powers` describe it.

pub mod archive;
pub mod checks;
pub mod digest;
pub mod folder;
pub mod inventory;
pub mod limits;
pub mod name;
pub mod paths;
pub mod powers;
pub mod prose;
pub mod range;
pub mod refusal;
pub mod report;
mod scripts;
pub mod served;
pub mod shell;
pub mod source;
pub mod tree;
pub mod version;

/// What the publisher says beside the archive.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub name: Option<String>,
    pub version: Option<String>,
    pub allow_credentials: bool,
    /// The workspace's name, which is part of the path where Codex installs the plugin.
    pub marketplace: String,
}
