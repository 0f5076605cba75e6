//! Whether the server gives a plugin at all.

use anyhow::Result;
use reqwest::Method;

use super::Diagnosis;
use crate::{
    access::model::VersionState,
    api_client::{ApiClient, is_refusal},
    catalog::browse::PluginView,
    clients::address::Address,
    platform::error::Code,
};

pub(super) fn examine(server: &ApiClient, address: &Address, name: &str, diagnosis: &mut Diagnosis) -> Result<()> {
    let plugin: PluginView = match server.call(Method::GET, &["plugins", name]) {
        Err(error) if is_refusal(&error, Code::NotFound) => {
            // The server tells a member nothing of what they may not read.
            let message =
                format!("{name} is not shared with you, is withdrawn, awaits its first review, or does not exist.");
            let fix = format!("Look for it at {address}, where you can ask for it if it is listed, or ask an admin.");
            diagnosis.warning("not_shared", message, fix);
            return Ok(());
        }
        found => found?,
    };
    let is_given = plugin.summary.in_feed;
    let given = &plugin.summary.version;
    let held = plugin.versions.iter().find(|version| version.state == VersionState::Held).map(|held| &held.version);
    if let Some(held) = held {
        let fix = format!("An admin releases it with: plugyard review approve {name} {held}");
        diagnosis.fault(!is_given, "held", format!("{name} {held} is held for review."), fix);
    }
    if is_given {
        let because = plugin.because.unwrap_or_default();
        diagnosis.ok("shared", format!("You are given {name} {given}, as {because}."));
    } else if plugin.withdrawn {
        diagnosis.problem(
            "withdrawn",
            format!("{name} is withdrawn."),
            "It returns when a fixed version reaches stable.",
        );
    } else if held.is_none() {
        let message = format!("You can read {name}, but no grant gives you a version of it.");
        diagnosis.problem("not_shared", message, format!("See its grants and channels with: plugyard grants {name}"));
    }
    Ok(())
}
