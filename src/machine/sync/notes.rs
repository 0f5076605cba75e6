//! The release notes of the versions that a sync has moved to.

use std::collections::BTreeSet;

use reqwest::Method;
use serde::Serialize;

use super::outcome::{Action, Change};
use crate::{api_client::ApiClient, catalog::browse::VersionView, reports::sync::Plan};

#[derive(Serialize)]
pub struct ReleaseNotes {
    pub plugin: String,
    pub version: String,
    pub notes: String,
}

/// As far as they can be had: they only inform.
pub fn of(server: &ApiClient, plan: &Plan, changes: &[Change]) -> Vec<ReleaseNotes> {
    let updates = changes.iter().filter(|change| matches!(change.action, Action::Updated { .. }));
    let names: BTreeSet<&str> = updates.filter_map(|change| change.subject.split('@').next()).collect();
    let read = |name: &str| {
        let version = plan.due(name)?.version.to_string();
        let view: VersionView = server.call(Method::GET, &["plugins", name, "versions", &version]).ok()?;
        Some(ReleaseNotes { plugin: name.into(), version, notes: view.notes? })
    };
    names.into_iter().filter_map(read).collect()
}
