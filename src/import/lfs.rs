//! Gets the files for which a checkout has only Git LFS pointers, without writing to it.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{checkout::Checkout, confinement::Confinement, download, git};
use crate::package::{archive::directory::repository_of, limits::Limits};

/// By the specification, a pointer is smaller than this.
pub const POINTER_LIMIT: u64 = 1024;

pub struct Pointer {
    sha256: String,
    size: u64,
}

impl Pointer {
    pub fn parse(text: &str) -> Option<Self> {
        text.strip_prefix("version https://git-lfs.github.com/spec/")?;
        let field = |prefix: &str| text.lines().find_map(|line| line.strip_prefix(prefix));
        let is_digest = |text: &&str| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some(Self { sha256: field("oid sha256:").filter(is_digest)?.into(), size: field("size ")?.parse().ok()? })
    }

    /// `None` also for a file that only looks like one, since its repository does not keep it in LFS.
    pub fn in_file(path: &Path, checkout: &Checkout) -> Option<Self> {
        if path.metadata().ok()?.len() >= POINTER_LIMIT {
            return None;
        }
        let pointer = Self::parse(&fs::read_to_string(path).ok()?)?;
        if checkout.git_url.is_none() {
            return Some(pointer);
        }
        let filter = git::line(path.parent()?, &["check-attr", "filter", "--", path.file_name()?.to_str()?])?;
        filter.ends_with(": lfs").then_some(pointer)
    }

    /// Writes the real file into `folder`, with the mode of the pointer at `path`.
    pub fn fetch(&self, path: &Path, checkout: &Checkout, folder: &Path) -> Result<PathBuf> {
        let limit = Limits::default().file;
        ensure!(self.size <= limit.0, "it is larger than {limit}");
        let own_url = checkout.git_url.as_ref().context("only its git repository leads to the file, so import that")?;
        let repository = repository_of(path.parent().unwrap_or(path))?;

        let (mut file, fetched) = tempfile::NamedTempFile::new_in(folder)?.keep()?;
        if let Some(confinement) = &checkout.confinement {
            let mut content = self.download(own_url, confinement).map_err(|error| confinement.explain(error))?;
            io::copy(&mut content, &mut file)?;
        } else if let Some(stored) = self.stored_in(&repository) {
            io::copy(&mut stored.take(self.size), &mut file)?;
        } else if repository == checkout.boundary {
            smudge(path, &repository, own_url, &file)?;
        } else {
            smudge(path, &repository, &git::remote_of(&repository), &file)?;
        }
        download::check_sha256(&file, &self.sha256)?;
        file.set_permissions(path.metadata()?.permissions())?;
        Ok(fetched)
    }

    /// By the batch API. git-lfs itself would follow the answer's address past the relay.
    fn download(&self, repository: &str, confinement: &Confinement) -> Result<File> {
        const MEDIA_TYPE: &str = "application/vnd.git-lfs+json";
        let repository = super::confinement::over_https(repository);
        let batch = format!("{}.git/info/lfs/objects/batch", repository.trim_end_matches('/').trim_end_matches(".git"));
        let question = json!({ "operation": "download", "objects": [{ "oid": self.sha256, "size": self.size }] });
        let request = confinement
            .request(reqwest::Method::POST, &batch)?
            .header("accept", MEDIA_TYPE)
            .header("content-type", MEDIA_TYPE);
        let answer = download::save(request.body(question.to_string()), ByteSize::mib(1))?;
        let answer: Value = serde_json::from_reader(io::BufReader::new(answer))?;
        let action = &answer["objects"][0]["actions"]["download"];
        let address = action["href"].as_str().context("its LFS server does not have it")?;
        let mut request = confinement.request(reqwest::Method::GET, address)?;
        for (name, value) in action["header"].as_object().into_iter().flatten() {
            request = request.header(name, value.as_str().unwrap_or_default());
        }
        download::save(request, ByteSize(self.size))
    }

    fn stored_in(&self, repository: &Path) -> Option<File> {
        let git_folder = repository.join(git::line(repository, &["rev-parse", "--git-common-dir"])?);
        let digest = &self.sha256;
        File::open(git_folder.join("lfs/objects").join(&digest[..2]).join(&digest[2..4]).join(digest)).ok()
    }
}

/// git-lfs stores what it fetches, and installs hooks, so it runs in an empty repository of its own.
fn smudge(pointer: &Path, repository: &Path, url: &str, out: &File) -> Result<()> {
    let scratch = TempDir::new()?;
    git::run(scratch.path(), &["init", "--quiet"])?;
    ensure!(git::run(scratch.path(), &["lfs", "version"]).is_ok(), "install git-lfs to fetch it");
    let settings = repository.join(".lfsconfig");
    if settings.is_file() && !settings.is_symlink() {
        fs::copy(settings, scratch.path().join(".lfsconfig"))?;
    }

    let mut lfs = git::command(scratch.path());
    lfs.args(["-c", &format!("remote.origin.url={url}"), "-c", "lfs.transfer.maxretries=2", "lfs", "smudge"]);
    for variable in ["GIT_LFS_SKIP_SMUDGE", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        lfs.env_remove(variable);
    }
    // What it says can hold a signed URL.
    let status = lfs.stdin(File::open(pointer)?).stdout(out.try_clone()?).stderr(Stdio::null()).status()?;
    ensure!(status.success(), "git-lfs cannot fetch it from {}", git::without_credentials(url));
    Ok(())
}
