//! Uploads a plugin, and shares it.

use std::{fs::File, io::Seek};

use anyhow::Result;
use indicatif::ProgressBar;
use reqwest::{Method, blocking::Body};

use super::ApiClient;
use crate::{
    api::preview::Changed,
    catalog::publish::{Publication, PublishOptions, bump::Bump},
    http::problem::Problem,
    package::refusal::Reason,
    sharing::grants::{GrantTerms, GrantView},
};

#[derive(Default)]
pub struct Shared {
    pub grants: Vec<GrantView>,
    /// The audiences that had no grant before.
    pub anew: Vec<String>,
    pub warnings: Vec<String>,
}

pub fn upload(
    client: &ApiClient,
    archive: &File,
    options: &PublishOptions,
    progress: &ProgressBar,
) -> Result<Publication> {
    let mut archive = archive.try_clone()?;
    archive.rewind()?;
    let size = archive.metadata()?.len();
    client.send(
        client.request(Method::POST, &["plugins"]).query(options).body(Body::sized(progress.wrap_read(archive), size)),
    )
}

/// A skill that was never meant to be published has no version, and gets the next one.
pub fn upload_own(
    client: &ApiClient,
    archive: &File,
    options: PublishOptions,
    progress: &ProgressBar,
) -> Result<Publication> {
    let lacks_version = |problem: &Problem| problem.code == Reason::MissingVersion.code();
    match upload(client, archive, &options, progress) {
        Err(error) if error.downcast_ref().is_some_and(lacks_version) => {
            progress.reset();
            upload(client, archive, &PublishOptions { bump: Some(Bump::Patch), ..options }, progress)
        }
        uploaded => uploaded,
    }
}

/// Finds a mistyped group or member before anything is published.
pub fn check_audiences(client: &ApiClient, audiences: &[String]) -> Result<()> {
    for (kind, name) in audiences.iter().filter_map(|audience| audience.split_once(':')) {
        let found = client.call::<serde_json::Value>(Method::GET, &[&format!("{kind}s"), name]);
        // A guest or a limited token may share a plugin that they maintain, but cannot look anyone up.
        if let Err(error) = found
            && error.downcast_ref::<Problem>().is_none_or(|problem| problem.status != 403)
        {
            return Err(error);
        }
    }
    Ok(())
}

/// A grant that stands keeps its terms, so that publishing again never undoes a pin or an expiry.
pub fn share(client: &ApiClient, plugin: &str, audiences: &[String], channel: Option<String>) -> Result<Shared> {
    let mut shared = Shared::default();
    if audiences.is_empty() {
        return Ok(shared);
    }
    let mut existing: Vec<GrantView> = client.list(&["plugins", plugin, "grants"], &[])?.items;
    let terms = GrantTerms { channel, ..GrantTerms::default() };
    for audience in audiences {
        match existing.iter().position(|grant| grant.audience.to_lowercase() == audience.to_lowercase()) {
            Some(at) => shared.grants.push(existing.swap_remove(at)),
            None => {
                let made: Changed<GrantView> =
                    client.call_with(Method::PUT, &["plugins", plugin, "grants", audience], &terms)?;
                shared.warnings.extend(made.impact.warnings);
                shared.grants.push(made.result);
                shared.anew.push(audience.clone());
            }
        }
    }
    Ok(shared)
}
