//! A source's files on disk: the user's own folder, which is only read, or a temporary one.

use std::{
    cell::Cell,
    env,
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::TempDir;
use url::Url;

use super::{
    confinement::Confinement,
    download, git, npm, packing,
    source::{self, Remote},
    submodules::{self, Submodule},
    upstream::Commit,
};
use crate::{
    package::{
        archive::{
            self,
            directory::{Listing, repository_of},
        },
        limits::Limits,
        tree::Spool,
    },
    platform::words::shorten,
};

pub struct Checkout {
    pub root: PathBuf,
    /// Links may lead anywhere in here.
    pub boundary: PathBuf,
    /// The name of the folder, repository, archive or package.
    pub name: String,
    /// Without credentials.
    pub origin: String,
    /// `None` unless the files are exactly a commit's.
    pub commit: Option<String>,
    /// An npm package's.
    pub version: Option<String>,
    /// Whether it was on this machine, and so may point at other things here.
    pub is_local: bool,
    /// Of the git repository at `boundary`, if there is one. It may hold a credential.
    pub git_url: Option<String>,
    pub missing_submodules: Vec<Submodule>,
    /// `None` for a user's own import.
    pub confinement: Option<Arc<Confinement>>,
    has_history: Cell<bool>,
    /// Every path of an archive.
    unpacked: Option<Vec<String>>,
    _temporary: Option<TempDir>,
}

impl Checkout {
    pub fn of_folder(folder: &Path) -> Result<Self> {
        let root = folder.canonicalize()?;
        let boundary = repository_of(&root)?;
        let name = root.file_name().unwrap_or_default().to_string_lossy().into_owned();
        // Every reader sees the origin, so it is no path of this machine.
        let origin = git::line(&root, &["config", "remote.origin.url"]).unwrap_or_else(|| format!("folder {name}"));
        let changes = git::line(&root, &["--no-optional-locks", "status", "--porcelain", "."]);
        let is_clean = changes.is_some_and(|changes| changes.is_empty());
        let git_url = boundary.join(".git").exists().then(|| git::remote_of(&boundary));
        Ok(Self {
            name,
            origin: git::without_credentials(&origin),
            commit: git::line(&root, &["rev-parse", "HEAD"]).filter(|_| is_clean),
            version: None,
            is_local: true,
            missing_submodules: submodules::missing_in(&boundary, git_url.as_deref()),
            git_url,
            confinement: None,
            has_history: Cell::new(false),
            unpacked: None,
            _temporary: None,
            boundary,
            root,
        })
    }

    /// `limits` bound an archive or package.
    pub fn fetch(remote: &Remote, limits: &Limits, confinement: Option<&Arc<Confinement>>) -> Result<Self> {
        match remote {
            Remote::Git { url, revision } => {
                Self::of_repository(url, revision.as_deref().unwrap_or("HEAD"), confinement)
            }
            Remote::Archive { url, sha256 } => Self::of_archive(url, sha256.as_deref(), limits, confinement)
                .map_err(|error| explained(error, confinement)),
            Remote::Npm { package, version, registry } => {
                Self::of_package(package, version.as_deref(), registry.as_deref(), limits, confinement)
                    .map_err(|error| explained(error, confinement))
                    .with_context(|| format!("cannot fetch the npm package {package}"))
            }
        }
    }

    /// The commits after `since` that touched the folder, newest first. As far as they can be had: they only inform.
    pub fn commits(&self, folder: &Path, since: Option<&str>) -> Vec<Commit> {
        let (Some(confinement), Some(url), Some(commit)) = (&self.confinement, &self.git_url, &self.commit) else {
            return Vec::new();
        };
        if since.is_some_and(|since| since != commit) && !self.has_history.replace(true) {
            let deepen = ["fetch", "--quiet", "--depth=200", "--", &confinement.repository_url(url), commit];
            let _ = confinement.run_git(&self.root, &deepen);
        }
        let log = |range: &str| {
            git::answer(folder, &["log", "-20", "-z", "--format=%H%n%an%n%B", "--end-of-options", range, "--", "."])
        };
        let log = since.and_then(|since| log(&format!("{since}..HEAD"))).or_else(|| log("HEAD")).unwrap_or_default();
        let parse = |record: &str| {
            let mut fields = record.splitn(3, '\n');
            Some(Commit {
                id: fields.next()?.into(),
                author: shorten(fields.next()?, 100),
                message: shorten(fields.next()?, 500),
            })
        };
        log.split_terminator('\0').filter_map(parse).collect()
    }

    /// A folder's files. In an archive, a `.gitignore` hides none: whoever packed it chose them.
    pub fn list(&self, folder: &Path) -> Result<Listing> {
        let Some(unpacked) = &self.unpacked else { return packing::list(folder, &self.boundary) };
        let mut listing = Listing::of(folder, &self.boundary)?;
        let inside = folder.strip_prefix(&self.root)?;
        listing.add_tracked(unpacked.iter().filter_map(|path| Path::new(path).strip_prefix(inside).ok()?.to_str()))?;
        Ok(listing)
    }

    /// For files that are made from this checkout's.
    pub fn scratch(&self) -> Result<TempDir> {
        temporary_folder(self.confinement.as_ref())
    }

    fn temporary(name: &str, origin: String, confinement: Option<&Arc<Confinement>>) -> Result<Self> {
        let temporary = temporary_folder(confinement)?;
        let root = temporary.path().canonicalize()?;
        Ok(Self {
            boundary: root.clone(),
            root,
            name: name.into(),
            origin,
            commit: None,
            version: None,
            is_local: false,
            git_url: None,
            missing_submodules: Vec::new(),
            confinement: confinement.cloned(),
            has_history: Cell::new(false),
            unpacked: None,
            _temporary: Some(temporary),
        })
    }

    fn of_repository(url: &str, revision: &str, confinement: Option<&Arc<Confinement>>) -> Result<Self> {
        ensure!(
            !revision.starts_with(['-', '+']) && !revision.contains(':'),
            "{revision:?} is no commit, branch or tag"
        );
        let origin = git::without_credentials(url);
        let mut checkout = Self::temporary(last_part(&origin).trim_end_matches(".git"), origin.clone(), confinement)?;
        let root = &checkout.root;
        let git = |arguments: &[&str]| match confinement {
            Some(confinement) => confinement.run_git(root, arguments),
            None => git::run(root, arguments).map_err(|error| anyhow!(error.to_string().replace(url, &origin))),
        };
        let check_out = |commit: &str| match confinement {
            Some(confinement) => confinement.check_out(root, commit),
            None => git(&["checkout", "--quiet", "--detach", commit, "--"]),
        };
        let from = &confinement.map_or(url.into(), |confinement| confinement.repository_url(url));
        git(&["init", "--quiet"])?;
        let mut fetched =
            git(&["fetch", "--quiet", "--depth=1", "--", from, revision]).and_then(|()| check_out("FETCH_HEAD"));
        // Not every server hands out a commit by its id, and none by a short one.
        if fetched.is_err() && revision.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            fetched = git(&["fetch", "--quiet", "--tags", "--", from, "+refs/heads/*:refs/remotes/origin/*"])
                .and_then(|()| check_out(revision).map_err(|_| anyhow!("it has no such commit")));
        }
        fetched.with_context(|| format!("cannot fetch {revision} of {origin}"))?;

        checkout.commit = git::line(root, &["rev-parse", "HEAD"]);
        checkout.is_local = !git::is_on_network(url);
        checkout.git_url = Some(url.into());
        checkout.missing_submodules = submodules::missing_in(root, Some(url));
        Ok(checkout)
    }

    fn of_archive(
        location: &str,
        sha256: Option<&str>,
        limits: &Limits,
        confinement: Option<&Arc<Confinement>>,
    ) -> Result<Self> {
        let url = Url::parse(location).ok();
        let on_disk = url.as_ref().and_then(|url| url.to_file_path().ok().filter(|_| url.scheme() == "file"));
        let on_disk = on_disk.unwrap_or_else(|| location.into());
        let on_network = url.filter(|_| git::is_on_network(location));

        let shown = on_network.as_ref().map_or_else(|| on_disk.display().to_string(), download::shown);
        let file_name = last_part(&shown);
        let origin = if on_network.is_some() { shown.clone() } else { format!("archive {file_name}") };
        let mut checkout = Self::temporary(source::without_archive_ending(file_name), origin, confinement)?;
        checkout.is_local = on_network.is_none();

        let mut fill = || {
            let file = match &on_network {
                Some(url) => {
                    let is_trusted = sha256.is_some() || !download::is_unprotected(url);
                    ensure!(is_trusted, "plain http needs a SHA-256 digest; give one, or use https");
                    download::save(download::request(url, confinement.map(Arc::as_ref))?, limits.archive)?
                }
                None => File::open(&on_disk)?,
            };
            limits.check_archive(file.metadata()?.len())?;
            if let Some(expected) = sha256 {
                download::check_sha256(&file, expected)?;
            }
            checkout.unpack(file, limits)
        };
        fill().with_context(|| format!("cannot take the archive {shown}"))?;
        Ok(checkout)
    }

    fn of_package(
        package: &str,
        version: Option<&str>,
        registry: Option<&str>,
        limits: &Limits,
        confinement: Option<&Arc<Confinement>>,
    ) -> Result<Self> {
        let tarball = npm::fetch(package, version, registry, limits.archive, confinement.map(Arc::as_ref))?;
        // The default registry is often a proxy, which differs from machine to machine.
        let origin = match registry {
            Some(registry) => format!("{}/{package}", download::shown(&Url::parse(registry)?).trim_end_matches('/')),
            None => format!("npm:{package}"),
        };
        let mut checkout = Self::temporary(last_part(package), origin, confinement)?;
        checkout.version = Some(tarball.version);
        checkout.unpack(tarball.file, limits)?;
        Ok(checkout)
    }

    /// As an upload is unpacked: no path leads outside, and links become copies.
    fn unpack(&mut self, archive: File, limits: &Limits) -> Result<()> {
        let tree = archive::unpack(archive, Spool::new(tempfile::tempfile()?), limits)?.tree;
        self.confinement.iter().try_for_each(|confinement| confinement.use_disk(tree.size()))?;
        tree.write_to(&self.root)?;
        self.unpacked = Some(tree.files.into_keys().collect());
        self.missing_submodules = submodules::missing_in(&self.root, None);
        Ok(())
    }
}

fn explained(error: anyhow::Error, confinement: Option<&Arc<Confinement>>) -> anyhow::Error {
    match confinement {
        Some(confinement) => confinement.explain(error),
        None => error,
    }
}

/// A mirror's lie in its own folder, which its next run clears of what a crash has left.
fn temporary_folder(confinement: Option<&Arc<Confinement>>) -> Result<TempDir> {
    Ok(TempDir::new_in(confinement.map_or_else(env::temp_dir, |confinement| confinement.folder.clone()))?)
}

fn last_part(location: &str) -> &str {
    location.trim_end_matches('/').rsplit(['/', '\\', ':']).next().unwrap_or_default()
}
