//! A laptop: a fresh home directory and a cleared environment.

use std::{
    env,
    ffi::OsStr,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use serde_json::Value;
use tempfile::TempDir;

use super::{Actor, Client, Ran, run};

pub struct Home(Arc<TempDir>, &'static str);

/// A clone of a feed, which keeps its home from being deleted.
pub struct Checkout {
    pub path: PathBuf,
    _home: Arc<TempDir>,
}

impl Home {
    pub fn new() -> Self {
        // Codex behaves differently under /tmp.
        let home =
            Self(tempfile::Builder::new().prefix("plugyard home ").tempdir_in("/var/tmp").unwrap().into(), "project");
        for folder in [".codex", "project"] {
            fs::create_dir(home.path().join(folder)).unwrap();
        }
        home
    }

    /// With the member's token in a git credential helper.
    pub fn of(member: &Actor) -> Self {
        let home = Self::new();
        home.use_token(member);
        home
    }

    pub fn use_token(&self, member: &Actor) {
        let helper = format!("!f() {{ echo username=token; echo password={}; }}; f", member.token);
        self.git(&["config", "--global", "credential.helper", &helper]).ok();
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Where commands run.
    pub fn project(&self) -> PathBuf {
        self.path().join(self.1)
    }

    /// The same laptop, with commands running in another folder of the home.
    pub fn in_folder(&self, folder: &'static str) -> Self {
        fs::create_dir_all(self.path().join(folder)).unwrap();
        Self(self.0.clone(), folder)
    }

    /// Of the folder where commands run.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.project().join(path)).unwrap()
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.project().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.project()).stdin(Stdio::null());
        command.env("PATH", env::var_os("PATH").unwrap()).env("HOME", self.path());
        command.env("CODEX_HOME", self.path().join(".codex")).env("CLAUDE_CONFIG_DIR", self.path().join(".claude"));
        // Copilot CLI unpacks itself into each new home, unless it finds a copy.
        command
            .env("COPILOT_PKG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("copilot"))
            .env("COPILOT_AUTO_UPDATE", "false");
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_TERMINAL_PROMPT", "0");
        command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").env("CLAUDE_CODE_SYNC_PLUGIN_INSTALL", "1");
        command
    }

    /// Runs a script as its user would, with both clients on the PATH.
    pub fn paste(&self, shell: impl AsRef<OsStr>, script: &str) -> Ran {
        run(self.with_clients(shell).args(["-c", script]))
    }

    /// Puts only these clients on the PATH, unless that is done already.
    pub fn has_clients(self, clients: &[Client]) -> Self {
        self.link(clients);
        self
    }

    pub fn with_clients(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.command(program);
        command.env("PATH", self.link(&[Client::Codex, Client::Claude]));
        command
    }

    /// Of the machine's own programs, only those that the clients need get on the PATH: never its own clients.
    fn link(&self, clients: &[Client]) -> PathBuf {
        let bin = self.path().join("bin");
        if fs::create_dir(&bin).is_ok() {
            for &client in clients {
                symlink(client.program(), bin.join(client.name())).unwrap();
            }
            let tools = "sh bash env git node curl cat mkdir chmod mv rm sed grep tr mktemp dirname uname hostname mount unshare";
            for (name, program) in tools.split(' ').filter_map(|name| Some((name, which::which(name).ok()?))) {
                symlink(program, bin.join(name)).unwrap();
            }
        }
        bin
    }

    pub fn plugyard_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.with_clients(env!("CARGO_BIN_EXE_plugyard"));
        command.args(arguments);
        command
    }

    pub fn plugyard(&self, arguments: &[&str]) -> Ran {
        run(&mut self.plugyard_command(arguments))
    }

    /// With the member's token on standard input.
    #[track_caller]
    pub fn logged_in(self, member: &Actor) -> Self {
        self.try_login(&member.url(), &member.token).ok();
        self
    }

    pub fn try_login(&self, url: &str, input: &str) -> Ran {
        run(self.plugyard_command(&["login", url]).stdin(super::input(&format!("{input}\r\n"))))
    }

    /// The files, anywhere in the home, whose path or text has this in it.
    pub fn files_with(&self, mark: &str) -> Vec<PathBuf> {
        let files = super::server::files_under(self.path()).into_iter().filter(|path| !path.is_symlink());
        let has_mark = |path: &PathBuf| {
            path.to_string_lossy().contains(mark) || String::from_utf8_lossy(&fs::read(path).unwrap()).contains(mark)
        };
        files.filter(has_mark).collect()
    }

    pub fn git(&self, arguments: &[&str]) -> Ran {
        run(self.command("git").args(arguments))
    }

    /// `settings` are git's, as in `protocol.version=0`. Git checks every object that it receives.
    pub fn try_clone(&self, url: &str, settings: &[&str], flags: &[&str]) -> (Ran, Checkout) {
        let folder = tempfile::tempdir_in(self.path()).unwrap().keep();
        let mut git = self.command("git");
        git.args(["transfer.fsckObjects=true"].iter().chain(settings).flat_map(|setting| ["-c", setting]));
        (run(git.arg("clone").args(flags).arg(url).arg(&folder)), Checkout { path: folder, _home: self.0.clone() })
    }

    #[track_caller]
    pub fn clone(&self, url: &str) -> Checkout {
        let (ran, checkout) = self.try_clone(url, &[], &[]);
        ran.ok();
        checkout
    }
}

impl Checkout {
    #[track_caller]
    pub fn read(&self, path: &str) -> Vec<u8> {
        fs::read(self.path.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_slice(&self.read(path)).unwrap()
    }

    /// Each entry of the Codex feed as `inline NAME`, `linked NAME` or `tombstone NAME`.
    pub fn codex_entries(&self) -> Vec<String> {
        let feed = self.json(".agents/plugins/marketplace.json");
        let describe = |entry: &Value| {
            let kind = match entry["source"]["path"].as_str() {
                Some("./withdrawn") => "tombstone",
                Some(_) => "inline",
                None => "linked",
            };
            format!("{kind} {}", entry["name"].as_str().unwrap())
        };
        feed["plugins"].as_array().unwrap().iter().map(describe).collect()
    }
}
