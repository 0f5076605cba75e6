//! The source of an import and all that it points at, each fetched once.

use std::{
    collections::HashMap,
    path::{Component, Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;

use super::{
    checkout::Checkout,
    confinement::Confinement,
    git,
    source::{self, Remote, Source},
};
use crate::package::limits::Limits;

/// As on Linux.
const MAX_LINK_HOPS: usize = 40;

pub struct Checkouts {
    source: Rc<Checkout>,
    /// A failure is kept too, so that what is out of reach is tried once.
    others: HashMap<Remote, Result<Rc<Checkout>, String>>,
}

/// A file or folder that exists in a checkout.
pub struct Location {
    pub checkout: Rc<Checkout>,
    pub path: PathBuf,
}

impl Checkouts {
    pub fn open(source: &str) -> Result<Self> {
        let path = Path::new(source);
        let is_bare_repository = path.join("HEAD").is_file() && path.join("objects").is_dir();
        let checkout = if path.is_dir() && !is_bare_repository {
            Checkout::of_folder(path)?
        } else {
            Checkout::fetch(&remote_named(source)?, &marketplace_limits(), None)?
        };
        Ok(Self { source: Rc::new(checkout), others: HashMap::new() })
    }

    /// Only what is on the network.
    pub fn open_confined(url: &str, revision: Option<String>, confinement: &Arc<Confinement>) -> Result<Self> {
        let checkout =
            Checkout::fetch(&Remote::Git { url: url.into(), revision }, &marketplace_limits(), Some(confinement))?;
        Ok(Self { source: Rc::new(checkout), others: HashMap::new() })
    }

    pub fn source(&self) -> &Rc<Checkout> {
        &self.source
    }

    /// The checkout that an entry names.
    pub fn of_entry(&mut self, source: &Source) -> Result<Rc<Checkout>> {
        let marketplace = self.source.clone();
        match &source.remote {
            None => Ok(marketplace),
            Some(Remote::Archive { url, sha256 }) if !url.contains(':') => {
                let found = self.find(&marketplace, &marketplace.root.join(url))?;
                let file = found.with_context(|| format!("{} has no file {url}", marketplace.origin))?;
                self.fetch_once(&Remote::Archive { url: file.path.display().to_string(), sha256: sha256.clone() })
            }
            Some(remote) => self.fetch_for(&marketplace, remote),
        }
    }

    /// What lies at a path of the checkout. A submodule on the way is fetched, into a folder of its own.
    pub fn find(&mut self, checkout: &Rc<Checkout>, path: &Path) -> Result<Option<Location>> {
        let path = resolve(path);
        let inside = path.strip_prefix(&checkout.boundary).ok();
        ensure!(
            inside.is_some_and(|inside| inside.iter().all(|part| part != ".git")),
            "it lies outside the files of {}",
            checkout.origin
        );
        let Some(submodule) = checkout.missing_submodules.iter().find(|each| path.starts_with(&each.folder)) else {
            return Ok(path.exists().then(|| Location { checkout: checkout.clone(), path }));
        };
        let fetched = match &submodule.remote {
            Ok(remote) => self.fetch_for(checkout, remote),
            Err(reason) => Err(anyhow!(*reason)),
        };
        let fetched = fetched.with_context(|| format!("the submodule {} cannot be had", submodule.path))?;
        self.find(&fetched, &fetched.root.join(path.strip_prefix(&submodule.folder)?))
    }

    fn fetch_for(&mut self, referrer: &Checkout, remote: &Remote) -> Result<Rc<Checkout>> {
        // A stranger's repository must not be able to publish files from this machine.
        if let Remote::Git { url, .. } | Remote::Archive { url, .. } = remote {
            let is_readable_url = matches!(remote, Remote::Git { .. }) || url::Url::parse(url).is_ok();
            let is_remote = git::is_on_network(url) && is_readable_url;
            if !referrer.is_local && !is_remote {
                bail!("a remote source cannot point at {}", git::without_credentials(url));
            }
        }
        self.fetch_once(remote)
    }

    fn fetch_once(&mut self, remote: &Remote) -> Result<Rc<Checkout>> {
        let confinement = self.source.confinement.as_ref();
        let fetch = || {
            Checkout::fetch(remote, &Limits::default(), confinement).map(Rc::new).map_err(|error| format!("{error:#}"))
        };
        self.others.entry(remote.clone()).or_insert_with(fetch).clone().map_err(|cause| anyhow!(cause))
    }
}

/// Of `URL#REF`, `ARCHIVE#sha256=DIGEST` or either without its suffix.
fn remote_named(source: &str) -> Result<Remote> {
    let (location, suffix) = match source.rsplit_once('#') {
        Some((location, suffix)) if !Path::new(source).exists() => (location, Some(suffix)),
        _ => (source, None),
    };
    let path = Path::new(location);
    if path.is_dir() {
        return Ok(Remote::Git { url: path.canonicalize()?.display().to_string(), revision: suffix.map(Into::into) });
    }
    let sha256 = suffix.and_then(|suffix| suffix.strip_prefix("sha256="));
    if path.is_file() || sha256.is_some() || source::is_archive(location) {
        ensure!(suffix.is_none() || sha256.is_some(), "after an archive, write only #sha256=DIGEST");
        ensure!(
            path.extension().is_none_or(|kind| kind != "json" && kind != "md"),
            "give the folder of the marketplace or plugin, not a file in it"
        );
        return Ok(Remote::Archive { url: location.into(), sha256: sha256.map(Into::into) });
    }
    ensure!(location.contains(':'), "{source} is not a folder, an archive or a git URL");
    Ok(Remote::Git { url: location.into(), revision: suffix.map(Into::into) })
}

/// An archive that is the source itself may hold many plugins.
fn marketplace_limits() -> Limits {
    Limits { archive: ByteSize::gib(1), unpacked: ByteSize::gib(2), files: 100_000, ..Limits::default() }
}

/// Follows links and `..` as the file system does, also to a path that does not exist.
pub fn resolve(path: &Path) -> PathBuf {
    if let Ok(existing) = path.canonicalize() {
        return existing;
    }
    let mut resolved = PathBuf::new();
    let mut rest = path.to_owned();
    let mut hops = 0;
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { return resolved };
        let mut after = parts.as_path().to_owned();
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
        if let Ok(target) = resolved.read_link() {
            if hops == MAX_LINK_HOPS {
                // A circle. Nothing lies there, nor inside any checkout.
                return PathBuf::new();
            }
            hops += 1;
            resolved.pop();
            after = target.join(after);
        }
        rest = after;
    }
}
