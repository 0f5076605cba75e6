//! A running `plugyard serve`, whose default workspace is `acme`.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
    sync::Arc,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, geteuid},
};
use tempfile::{NamedTempFile, TempDir};

use super::{Actor, Ran, Visitor, cluster, run, wait_until};

pub struct Server {
    /// `http://127.0.0.1:PORT`.
    pub origin: String,
    pub admin: Actor,
    pub stdout: BufReader<ChildStdout>,
    process: Child,
    log: NamedTempFile,
    pub installation: Installation,
}

/// What the servers of one registry, and its operator, share.
#[derive(Clone)]
pub struct Installation {
    _folder: Arc<TempDir>,
    data_dir: PathBuf,
    variables: Vec<(String, String)>,
}

impl Installation {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { data_dir: folder.path().join("data dir"), _folder: folder.into(), variables: Vec::new() }
    }

    /// Its first server finds a cluster that is made and migrated.
    fn prepared() -> Self {
        let installation = Self::new();
        cluster::copy_into(&installation.data_dir);
        installation
    }

    pub fn with<K: ToString, V: ToString>(mut self, variables: impl IntoIterator<Item = (K, V)>) -> Self {
        self.variables.extend(variables.into_iter().map(|(name, value)| (name.to_string(), value.to_string())));
        self
    }

    pub fn data_dir(&self) -> PathBuf {
        self.data_dir.clone()
    }

    fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.envs(self.variables.clone()).arg("--data-dir").arg(self.data_dir())
    }

    /// `plugyard admin …`.
    pub fn operate(&self, arguments: &[&str]) -> Ran {
        run(self.configure(plugyard().arg("admin").args(arguments)))
    }

    /// With a token for the admin, who is added if need be.
    pub fn start(&self, flags: &[&str]) -> Server {
        let mut server = self.serve("127.0.0.1:0", flags, "");
        server.admin = server.operator_token("acme", "admin@example.com", "admin");
        server
    }

    pub fn serve(&self, address: &str, flags: &[&str], admin_token: &str) -> Server {
        Server::spawn(plugyard(), self.clone(), address, flags, admin_token)
    }
}

/// The program under test, with none of this machine's settings.
pub fn plugyard() -> Command {
    cleared(env!("CARGO_BIN_EXE_plugyard"))
}

pub fn postgres_program(name: &str) -> PathBuf {
    env::var_os("PLUGYARD_POSTGRES_BIN").map(PathBuf::from).unwrap_or_default().join(name)
}

pub fn cleared(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(env::vars().filter(|(name, _)| name == "PATH" || name == "PLUGYARD_POSTGRES_BIN"));
    command.env("GIT_CONFIG_NOSYSTEM", "1");
    command
}

impl Server {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    pub fn start_with(flags: &[&str]) -> Self {
        Installation::prepared().start(flags)
    }

    /// It may call the test's own peers.
    pub fn start_calling_loopback() -> Self {
        Installation::prepared().with([("PLUGYARD_ALLOWED_TARGETS", "127.0.0.1")]).start(&[])
    }

    /// Its data directory is a file system of that size, which only it and `data_dir` reach.
    pub fn start_on_small_disk(size: &str) -> Self {
        let installation = Installation::new();
        let mut command = cleared("unshare");
        fs::create_dir(installation.data_dir()).unwrap();
        if !geteuid().is_root() {
            command.args(["--user", "--map-current-user", "--keep-caps"]);
        }
        command.args(["--mount", "sh", "-c", &format!(r#"mount -t tmpfs -o size={size} small "$0" && exec "$@""#)]);
        command.arg(installation.data_dir()).arg(env!("CARGO_BIN_EXE_plugyard"));
        let mut server = Self::spawn(command, installation, "127.0.0.1:0", &[], "");
        let inside = format!("/proc/{}/root{}", server.process.id(), server.data_dir().display());
        server.installation.data_dir = inside.into();
        server.admin = server.operator_token("acme", "admin@example.com", "admin");
        server
    }

    /// With no member yet. Returns the link that it printed too.
    pub fn start_empty() -> (Self, String) {
        let mut server = Installation::new().serve("127.0.0.1:0", &[], "");
        let link = (&mut server.stdout).lines().map(Result::unwrap).find(|line| line.contains("/join?")).unwrap();
        (server, link.trim().into())
    }

    /// A second server on the same database and objects.
    pub fn replica(&self) -> Self {
        let flags = ["--database-url", &self.database_url(), "--public-url", &self.origin];
        let mut replica = self.installation.serve("127.0.0.1:0", &flags, &self.admin.token);
        replica.admin = Actor::new(&replica.origin, "acme", &self.admin.email, &self.admin.token);
        replica
    }

    /// Ends the process with the signal. Returns whether it exited with success.
    pub fn stop(&mut self, signal: Signal) -> bool {
        if self.process.try_wait().unwrap().is_none() {
            kill(Pid::from_raw(self.process.id() as i32), signal).unwrap();
        }
        self.process.wait().unwrap().success()
    }

    /// Starts a stopped server again, at the same address.
    pub fn start_again(&mut self) {
        *self = self.installation.serve(&self.origin["http://".len()..], &[], &self.admin.token);
    }

    fn spawn(
        mut command: Command,
        installation: Installation,
        address: &str,
        flags: &[&str],
        admin_token: &str,
    ) -> Self {
        let log = NamedTempFile::new().unwrap();
        command.args(["serve", "--workspace", "acme", "--log-format", "json", "--log", "debug", "--listen", address]);
        installation.configure(&mut command).args(flags);
        let mut process = command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let mut stdout = BufReader::new(process.stdout.take().unwrap());
        let has_started = !stdout.fill_buf().unwrap().is_empty();
        let logged = fs::read_to_string(log.path()).unwrap();
        assert!(has_started, "the server did not start:\n{logged}");
        let line = logged.lines().find(|line| line.contains(r#""message":"listening""#)).unwrap();
        let origin =
            format!("http://{}", serde_json::from_str::<serde_json::Value>(line).unwrap()["address"].as_str().unwrap());
        let admin = Actor::new(&origin, "acme", "admin@example.com", admin_token);
        Self { origin, admin, stdout, process, log, installation }
    }

    pub fn operator_token(&self, workspace: &str, email: &str, scope: &str) -> Actor {
        let token =
            self.installation.operate(&["token", "--workspace", workspace, "--email", email, "--scope", scope]).ok();
        Actor::new(&self.origin, workspace, email, token.strip_suffix('\n').unwrap())
    }

    pub fn operator_link(&self, workspace: &str, email: &str) -> String {
        let arguments = ["link", "--workspace", workspace, "--email", email, "--public-url", &self.origin];
        self.installation.operate(&arguments).ok().trim().into()
    }

    /// The admin, signed in.
    pub fn console(&self) -> Visitor {
        Visitor::joining(&self.operator_link("acme", &self.admin.email))
    }

    /// A new member with an `install` token.
    pub fn member(&self, name: &str, groups: &[&str]) -> Actor {
        let member = self.admin.add_member(&format!("{name}@example.com"), "member", "install");
        for group in groups {
            self.admin.put(&format!("/groups/{group}"), ()).ok();
            self.admin.put(&format!("/groups/{group}/members/{}", member.email), ()).ok();
        }
        member
    }

    pub fn anonymous(&self) -> Actor {
        Actor::new(&self.origin, "acme", "", "")
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn feed_url(&self) -> String {
        format!("{}/acme.git", self.origin)
    }

    pub fn data_dir(&self) -> PathBuf {
        self.installation.data_dir()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    /// The line of `/metrics` that starts so, or 0.
    pub fn metric(&self, name: &str) -> f64 {
        let metrics = self.anonymous().fetch("/metrics").text();
        let value = metrics.lines().find_map(|line| line.strip_prefix(&format!("plugyard_{name} ")));
        value.map_or(0.0, |value| value.parse().unwrap())
    }

    /// Every upload's file in storage or left in the spool.
    pub fn stored_files(&self) -> Vec<PathBuf> {
        let folders = ["objects", "scratch"].map(|folder| self.data_dir().join(folder));
        folders
            .iter()
            .flat_map(|folder| files_under(folder))
            .filter(|file| !file.parent().unwrap().ends_with("-installations"))
            .collect()
    }

    #[track_caller]
    pub fn assert_nothing_is_published(&self) {
        assert_eq!(self.sql("select count(*) from plugins"), "0");
        assert_eq!(self.stored_files(), [] as [PathBuf; 0]);
    }

    /// `None` once Postgres has stopped cleanly.
    pub fn postgres_process(&self) -> Option<Pid> {
        let pid_file = fs::read_to_string(self.data_dir().join("postgres/data/postmaster.pid")).ok()?;
        Some(Pid::from_raw(pid_file.lines().next()?.parse().ok()?))
    }

    fn database_url(&self) -> String {
        if let Some((_, url)) = self.installation.variables.iter().find(|(name, _)| name == "PLUGYARD_DATABASE_URL") {
            return url.clone();
        }
        let folder = self.data_dir().join("postgres").display().to_string();
        format!("postgres://plugyard@localhost/postgres?host={}", folder.replace(' ', "%20"))
    }

    pub fn psql(&self) -> Command {
        let mut psql = Command::new(postgres_program("psql"));
        psql.args(["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", &self.database_url()]);
        psql
    }

    /// All that the database holds.
    pub fn dump(&self) -> String {
        run(Command::new(postgres_program("pg_dump")).arg(self.database_url())).ok()
    }

    pub fn sql(&self, query: &str) -> String {
        run(self.psql().args(["--command", query])).ok().trim().to_owned()
    }

    pub fn wait_for_index(&self) {
        wait_until("what is published is indexed", || self.admin.get("/skills?limit=1").status == 200);
    }

    pub fn wait_for_blocked_queries(&self, count: usize) {
        let blocked = || self.sql("select count(*) from pg_locks where not granted") == count.to_string();
        wait_until("queries wait for a lock", blocked);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop(Signal::SIGTERM);
        if std::thread::panicking() {
            self.log().lines().filter(|line| line.contains(r#""level":"ERROR""#)).for_each(|line| eprintln!("{line}"));
        }
    }
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).sort_by_file_name(Ord::cmp).build();
    entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file()).collect()
}
