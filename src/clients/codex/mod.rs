//! OpenAI's Codex.

mod companion;
mod laptop;
mod marketplace;
mod moving;
mod project;
mod project_risks;
mod settings;
mod skill_list;
mod translation;
mod trial;

use super::{Client, ClientInfo, moving::Moving, project::Projects};

pub struct Codex;

impl Client for Codex {
    fn projects(&self) -> Option<&'static dyn Projects> {
        Some(&Self)
    }

    fn moving(&self) -> Option<&'static dyn Moving> {
        Some(&Self)
    }

    fn info(&self) -> &'static ClientInfo {
        &ClientInfo {
            label: "Codex",
            program: "codex",
            version_mark: None,
            oldest_tested: "0.146.0",
            home_folder: ".codex",
            variables: &["CODEX_HOME"],
            install: "add",
            uninstall: "remove",
            refresh: "upgrade",
            remove_marketplace: "remove",
            refuses_second_add: false,
            needs_tombstones: true,
            has_dependencies: false,
            is_optional: false,
        }
    }
}
