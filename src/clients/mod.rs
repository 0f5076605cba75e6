//! All that is particular to one client stands in that client's folder, behind [`Client`]. Other code goes through
//! the list of clients, so a further client is one folder and its lines in `list.rs`.

pub mod address;
mod claude;
mod codex;
pub mod companion;
pub mod connect_script;
pub mod connect_updates;
mod copilot;
pub mod git_auth;
pub mod laptop;
mod list;
mod manifest;
pub mod marketplace;
pub mod moving;
pub mod project;
pub mod settings;
pub mod verdict;

use std::io;

pub use self::list::{ClientId, PerClient};
use self::{
    companion::Companion, laptop::Laptop, marketplace::Marketplace, moving::Moving, project::Projects,
    settings::Settings, verdict::VerdictBuilder,
};
use crate::package::{
    served::Writer,
    source::{Source, skills::Skill},
    tree::FileTree,
};

/// A program that installs plugins from a feed.
pub trait Client: Translation + Marketplace + Settings + Laptop + Companion + Sync {
    fn info(&self) -> &'static ClientInfo;

    /// Whether it refuses a marketplace of this name.
    fn reserves(&self, _marketplace: &str) -> bool {
        false
    }

    /// `None` if it cannot be given a project's locked plugins.
    fn projects(&self) -> Option<&'static dyn Projects> {
        None
    }

    /// `None` if it cannot follow a marketplace to a new URL.
    fn moving(&self) -> Option<&'static dyn Moving> {
        None
    }
}

pub struct ClientInfo {
    /// As people know it.
    pub label: &'static str,
    /// Its command, which also stands for it in the API and the database.
    pub program: &'static str,
    /// What its `--version` says, if another program has the same name.
    pub version_mark: Option<&'static str>,
    pub oldest_tested: &'static str,
    /// Its folder in the user's home.
    pub home_folder: &'static str,
    /// The variables that move its folders. The first moves that one.
    pub variables: &'static [&'static str],
    /// The word after `plugin` that installs.
    pub install: &'static str,
    /// The word after `plugin` that uninstalls.
    pub uninstall: &'static str,
    /// The word after `plugin marketplace` that takes the current feed.
    pub refresh: &'static str,
    /// The words after `plugin marketplace` that remove one.
    pub remove_marketplace: &'static str,
    /// Whether adding a marketplace that it has already is an error.
    pub refuses_second_add: bool,
    /// Whether it goes on loading a plugin that merely leaves its feed.
    pub needs_tombstones: bool,
    /// Whether it installs what a plugin depends on, and does not load the plugin without.
    pub has_dependencies: bool,
    /// Whether a workspace's feeds can go without its marketplace file.
    pub is_optional: bool,
}

/// How a plugin is made to load in a client.
pub trait Translation {
    /// Writes the files that this client reads.
    fn translate(&self, source: &Source, writer: &mut Writer, marketplace: &str) -> io::Result<VerdictBuilder>;

    /// For each of the source's skills, whether this client loads it.
    fn loads(&self, source: &Source, served: &FileTree) -> io::Result<Vec<bool>>;

    /// `None` for a client whose list of skills has no budget that we keep track of.
    fn skill_list_cost(&self, _source: &Source, _skill: &Skill) -> Option<SkillListCost> {
        None
    }
}

/// What a skill's line costs in every prompt, in tokens.
#[derive(Default)]
pub struct SkillListCost {
    pub described: u64,
    /// Where the client leaves descriptions out.
    pub bare: u64,
}
