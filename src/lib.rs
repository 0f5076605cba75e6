//! The inside of the `plugyard` program. **This library is internal** and changes without notice;
//! the stable interfaces are the commands, the HTTP API and the feed URLs.
//! `docs/architecture.md` is the map.

pub mod access;
pub mod api;
pub mod api_client;
pub mod audit;
pub mod backup;
pub mod catalog;
pub mod cli;
pub mod clients;
pub mod declared;
pub mod evidence;
pub mod feed;
pub mod git;
pub mod http;
pub mod identity;
pub mod import;
pub mod jobs;
pub mod machine;
pub mod mcp;
pub mod mirrors;
pub mod package;
pub mod platform;
pub mod policy;
pub mod reports;
pub mod requests;
pub mod scim;
pub mod search;
pub mod server;
pub mod sharing;
pub mod translator;
pub mod web;
pub mod webhooks;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
