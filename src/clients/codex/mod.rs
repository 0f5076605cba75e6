//! OpenAI's Codex.

mod companion;
mod laptop;
mod marketplace;
mod settings;
mod skill_list;
mod translation;
mod trial;

use super::{Client, ClientInfo};

pub struct Codex;

impl Client for Codex {
    fn info(&self) -> &'static ClientInfo {
        &ClientInfo {
            label: "Codex",
            program: "codex",
            oldest_tested: "0.146.0",
            home_folder: ".codex",
            variables: &["CODEX_HOME"],
            install: "add",
            refresh: "upgrade",
            needs_tombstones: true,
            has_dependencies: false,
        }
    }
}
