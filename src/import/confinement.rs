//! How a server imports from a stranger: through a relay, within bounds, and with none of this machine's settings.

use std::{
    env, fs,
    io::{BufRead, BufReader, Read, Seek},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use reqwest::blocking::{Client, RequestBuilder};

use super::{checkouts, git};
use crate::platform::relay::Link;

/// What a file is taken to cost beside its content, so that countless empty ones are bounded too.
const FILE_OVERHEAD: u64 = 8192;

pub struct Confinement {
    pub relay: Arc<Link>,
    /// Where checkouts are made.
    pub folder: PathBuf,
    pub deadline: Instant,
    /// Of all checkouts together.
    pub disk_limit: ByteSize,
    pub disk_used: AtomicU64,
    /// Set by whoever no longer waits for the import.
    pub is_abandoned: AtomicBool,
}

impl Confinement {
    pub fn check_time(&self) -> Result<()> {
        ensure!(Instant::now() < self.deadline && !self.is_abandoned.load(Ordering::Relaxed), "the run's time is up");
        Ok(())
    }

    /// Before that much is written.
    pub(super) fn use_disk(&self, bytes: u64) -> Result<()> {
        let add = |used: u64| used.checked_add(bytes).filter(|&sum| sum <= self.disk_limit.0);
        let added = self.disk_used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add);
        added.map(drop).map_err(|_| anyhow!("its files pass {}, the limit for one run", self.disk_limit))
    }

    pub(super) fn request(&self, method: reqwest::Method, url: &str) -> Result<RequestBuilder> {
        self.check_time()?;
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(self.deadline - Instant::now());
        Ok(client.build()?.request(method, self.relay.url_for(url)))
    }

    /// The relay knows the cause better than its user does.
    pub(super) fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        self.relay.take_failure().map_or(error, |cause| anyhow!(cause))
    }

    /// `arguments` name the repository by [`Self::repository_url`].
    pub(super) fn run_git(&self, folder: &Path, arguments: &[&str]) -> Result<()> {
        let mut said = tempfile::tempfile_in(&self.folder)?;
        let mut child = git_command(folder).args(arguments).stderr(said.try_clone()?).spawn().context(NO_GIT)?;
        while child.try_wait()?.is_none() {
            self.check_time().inspect_err(|_| stop(&mut child))?;
            thread::sleep(Duration::from_millis(10));
        }
        if child.wait()?.success() {
            return Ok(());
        }
        said.rewind()?;
        let mut head = Vec::new();
        said.take(4096).read_to_end(&mut head)?;
        let complaint = git::complaint(&head);
        if complaint.contains("127.0.0.1") {
            return Err(self.explain(anyhow!("it does not answer as a git repository")));
        }
        Err(self.explain(anyhow!(complaint)))
    }

    pub(super) fn repository_url(&self, url: &str) -> String {
        self.relay.url_for(&over_https(url))
    }

    /// A small pack can hold a vast tree, so it is measured first.
    pub(super) fn check_out(&self, root: &Path, commit: &str) -> Result<()> {
        let mut lister = git_command(root);
        let mut lister = lister.args(["ls-tree", "-r", "-t", "-l", "-z", commit]).stdout(Stdio::piped()).spawn()?;
        let measured = self.measure(BufReader::new(lister.stdout.take().expect("it is piped")));
        stop(&mut lister);
        measured?;
        self.run_git(root, &["checkout", "--quiet", "--detach", commit, "--"])?;
        // Nothing may be read through a link that leads to this machine's own files.
        let links = git::tracked(root, git::LINK_MODE).into_iter().map(|(link, _)| root.join(link));
        let is_inside = |path: PathBuf| path.strip_prefix(root).is_ok_and(|inside| !inside.starts_with(".git"));
        let leaving: Vec<PathBuf> = links.filter(|link| !is_inside(checkouts::resolve(link))).collect();
        Ok(leaving.into_iter().try_for_each(fs::remove_file)?)
    }

    fn measure(&self, listing: impl BufRead) -> Result<()> {
        let room = self.disk_limit.0.saturating_sub(self.disk_used.load(Ordering::Relaxed));
        let mut total = 0u64;
        for record in listing.split(0) {
            let record = record?;
            let size = String::from_utf8_lossy(&record).split_whitespace().nth(3).and_then(|size| size.parse().ok());
            total = total.saturating_add(size.unwrap_or(0)).saturating_add(FILE_OVERHEAD);
            if total > room {
                bail!("its files pass {}, the limit for one run", self.disk_limit);
            }
        }
        self.use_disk(total)
    }
}

const NO_GIT: &str = "the server cannot run git; its operator must install that for mirrors";

fn git_command(folder: &Path) -> Command {
    let mut git = git::command(folder);
    git.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
    git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_ALLOW_PROTOCOL", "http").env("GIT_TERMINAL_PROMPT", "0");
    // A pack stays packed, so that it takes no more disk than the relay has counted.
    for setting in ["http.followRedirects=false", "fetch.unpackLimit=1", "maintenance.auto=false", "gc.auto=0"] {
        git.args(["-c", setting]);
    }
    git.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut git, 0);
    git
}

/// With the programs that it has started.
fn stop(child: &mut Child) {
    #[cfg(unix)]
    let _ = nix::sys::signal::killpg(nix::unistd::Pid::from_raw(child.id() as i32), nix::sys::signal::SIGKILL);
    let _ = child.kill();
    let _ = child.wait();
}

/// Entries and submodules often name a public repository by SSH, which a server has no key for.
pub(super) fn over_https(url: &str) -> String {
    match url.strip_prefix("ssh://git@") {
        Some(rest) => format!("https://{rest}"),
        None => url.strip_prefix("git@").map_or(url.into(), |rest| format!("https://{}", rest.replacen(':', "/", 1))),
    }
}
