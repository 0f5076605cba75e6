//! Anthropic's Claude Code.

mod companion;
mod laptop;
mod marketplace;
mod moving;
mod project;
mod settings;
mod translation;

use super::{Client, ClientInfo, moving::Moving, project::Projects};

/// Claude Code refuses to add a marketplace of these names, or reports them as reserved.
const RESERVED_NAMES: [&str; 17] = [
    "agent-skills",
    "builtin",
    "cargo",
    "constructor",
    "financial-services-plugins",
    "first-party-plugins",
    "gh",
    "github",
    "healthcare",
    "inline",
    "knowledge-work-plugins",
    "life-sciences",
    "npm",
    "pip",
    "skills-dir",
    "synced",
    "uv",
];

pub struct Claude;

impl Client for Claude {
    fn projects(&self) -> Option<&'static dyn Projects> {
        Some(&Self)
    }

    fn moving(&self) -> Option<&'static dyn Moving> {
        Some(&Self)
    }

    fn info(&self) -> &'static ClientInfo {
        &ClientInfo {
            label: "Claude Code",
            program: "claude",
            version_mark: None,
            oldest_tested: "2.1.358",
            home_folder: ".claude",
            variables: &["CLAUDE_CONFIG_DIR", "CLAUDE_CODE_PLUGIN_CACHE_DIR"],
            install: "install",
            uninstall: "uninstall",
            refresh: "update",
            remove_marketplace: "remove",
            refuses_second_add: false,
            needs_tombstones: false,
            has_dependencies: true,
            is_optional: false,
        }
    }

    fn reserves(&self, marketplace: &str) -> bool {
        // It also refuses look-alikes of its makers' marketplaces, by a rule that it does not publish.
        let looks_official = marketplace.contains("claude") || marketplace.contains("anthropic");
        looks_official || RESERVED_NAMES.contains(&marketplace)
    }
}
