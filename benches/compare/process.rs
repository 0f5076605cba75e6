//! Programs, with none of this machine's settings.

use std::{
    env,
    ffi::OsStr,
    fs::{self, File},
    net::{TcpListener, TcpStream},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

pub fn command(program: impl AsRef<OsStr>, home: &Path) -> Command {
    fs::create_dir_all(home).unwrap();
    let mut command = Command::new(program);
    command.env_clear().envs(env::vars().filter(|(name, _)| name == "PATH" || name == "PLUGYARD_POSTGRES_BIN"));
    command
        .env("HOME", home)
        .env("USER", "bench")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .current_dir(home)
        .stdin(Stdio::null());
    command
}

pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().into()
}

pub fn git(folder: &Path, arguments: &[&str]) -> String {
    let settings = ["user.name=Bench", "user.email=bench@example.com", "transfer.fsckObjects=true", "gc.auto=0"];
    run(command("git", folder).args(settings.iter().flat_map(|setting| ["-c", setting])).args(arguments))
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// It stops when dropped, with what it has started.
pub struct Daemon(Child);

impl Daemon {
    pub fn start(command: &mut Command, port: u16) -> Self {
        let log = File::create(command.get_current_dir().unwrap().join(format!("{port}.log"))).unwrap();
        let daemon = Self(command.process_group(0).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        let start = Instant::now();
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(start.elapsed() < Duration::from_secs(60), "{command:?} does not listen");
            thread::sleep(Duration::from_millis(50));
        }
        daemon
    }

    /// `VmRSS` or `VmHWM`, the peak.
    pub fn mebibytes(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        in_mebibytes(line)
    }

    /// What is in memory of the mapped files whose paths hold this.
    pub fn mapped_mebibytes(&self, part_of_path: &str) -> f64 {
        let maps = fs::read_to_string(format!("/proc/{}/smaps", self.0.id())).unwrap();
        let sizes =
            maps.match_indices(part_of_path).map(|(at, _)| maps[at..].lines().find(|line| line.starts_with("Rss:")));
        sizes.flatten().map(in_mebibytes).sum()
    }
}

/// Of a line such as `Rss: 12 kB`.
fn in_mebibytes(line: &str) -> f64 {
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.0.id() as i32), Signal::SIGTERM);
        let _ = self.0.wait();
    }
}
