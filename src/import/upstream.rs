//! What an import reads from: a marketplace, and the package that each of its entries becomes.

use std::{fs::File, sync::Arc};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    assemble,
    checkouts::Checkouts,
    collector::{Collector, Omissions},
    confinement::Confinement,
    marketplace::{Entry, Marketplace},
    packing,
    source::Remote,
};
use crate::package::version::VersionNumber;

/// For a plugin that has no version anywhere. Its changes become `0.0.0+r.1` and so on.
const UNVERSIONED: &str = "0.0.0";

pub struct Upstream {
    checkouts: Checkouts,
}

pub struct Package {
    pub archive: File,
    pub origin: String,
    pub commit: Option<String>,
    /// For a plugin whose own files give none.
    pub fallback_version: String,
    /// The entry's. It is not written into a manifest, or a plugin that was imported before would be revised.
    pub category: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = UpstreamCommit)]
pub struct Commit {
    pub id: String,
    /// On upstream's word, as the message is.
    pub author: String,
    pub message: String,
}

impl Upstream {
    /// `source` is a folder, an archive or a git URL.
    pub fn open(source: &str) -> Result<Self> {
        Ok(Self { checkouts: Checkouts::open(source)? })
    }

    /// `url` is a git repository's, over HTTP.
    pub fn open_confined(url: &str, revision: Option<String>, confinement: &Arc<Confinement>) -> Result<Self> {
        Ok(Self { checkouts: Checkouts::open_confined(url, revision, confinement)? })
    }

    pub fn commit(&self) -> Option<&str> {
        self.checkouts.source().commit.as_deref()
    }

    /// Those that touched the entry's folder after `since`, newest first.
    pub fn commits(&mut self, entry: &Entry, since: Option<&str>) -> Vec<Commit> {
        let mut find = || {
            let source = entry.source.as_ref().ok()?;
            let checkout = self.checkouts.of_entry(source).ok()?;
            self.checkouts.find(&checkout, &checkout.root.join(&source.path)).ok()?
        };
        find().map_or(Vec::new(), |folder| folder.checkout.commits(&folder.path, since))
    }

    pub fn origin(&self) -> &str {
        &self.checkouts.source().origin
    }

    pub fn marketplace(&self) -> Result<Marketplace> {
        Marketplace::read(self.checkouts.source())
    }

    /// The entry's plugin, made to stand alone in that workspace.
    pub fn package(
        &mut self,
        marketplace: &Marketplace,
        entry: &Entry,
        workspace: &str,
    ) -> Result<(Package, Omissions)> {
        let source = entry.source.as_ref().map_err(|reason| anyhow!("{reason}"))?;
        let checkout = self.checkouts.of_entry(source)?;
        let path = &source.path;
        let folder = self.checkouts.find(&checkout, &checkout.root.join(path));
        let folder = folder.with_context(|| format!("cannot take the folder {path}"))?;
        let folder = folder.filter(|found| found.path.is_dir());
        let folder = folder.with_context(|| format!("{} has no folder {path}", checkout.origin))?;

        let scratch = checkout.scratch()?;
        let mut omissions = Omissions::default();
        let mut collector =
            Collector { checkouts: &mut self.checkouts, scratch: scratch.path(), omissions: &mut omissions };
        let listing = assemble::plugin(&mut collector, &folder, entry, marketplace, workspace)?;

        // An archive's URL changes with each release, which is no move to another origin.
        let is_archive = matches!(source.remote, Some(Remote::Archive { .. }));
        let origin = if is_archive { self.checkouts.source() } else { &checkout };
        let version = entry.version().or_else(|| VersionNumber::parse(checkout.version.as_ref()?).ok());
        let package = Package {
            archive: packing::pack(&listing)?,
            origin: origin.origin.clone(),
            commit: origin.commit.clone(),
            category: entry.category(),
            fallback_version: version.map_or(UNVERSIONED.into(), String::from),
        };
        Ok((package, omissions))
    }
}
