pub mod api;
mod caps;
pub mod clients;
mod cluster;
pub mod daemon;
pub mod database;
pub mod distant;
pub mod git_host;
pub mod home;
mod lock;
pub mod model;
pub mod plugin;
pub mod proxy;
pub mod receiver;
pub mod relay;
pub mod released;
pub mod server;
pub mod stack;
pub mod terminal;
pub mod traffic;
pub mod visitor;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Command, Output},
    thread::sleep,
    time::{Duration, Instant},
};

pub use self::{
    api::Actor,
    clients::Client,
    home::Home,
    lock::Lock,
    plugin::Plugin,
    server::{Installation, Server},
    stack::Stack,
    visitor::Visitor,
};

pub struct Ran {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

pub fn run(command: &mut Command) -> Ran {
    let name = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
    let Output { status, stdout, stderr } =
        command.output().unwrap_or_else(|error| panic!("{name}: {error}; scripts/test installs what the tests need"));
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    Ran { succeeded: status.success(), stdout: text(stdout), stderr: text(stderr), command: name }
}

/// For a command's standard input.
pub fn input(text: &str) -> std::io::PipeReader {
    let (reader, mut writer) = std::io::pipe().unwrap();
    std::io::Write::write_all(&mut writer, text.as_bytes()).unwrap();
    reader
}

pub fn write_program(path: &Path, script: &str) {
    fs::write(path, script).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

impl Ran {
    /// Standard output, of a command that must succeed.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.succeeded, "{} failed:\n{}\n{}", self.command, self.stdout, self.stderr);
        self.stdout
    }

    /// Both outputs, of a command that must fail.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(!self.succeeded, "{} succeeded:\n{}\n{}", self.command, self.stdout, self.stderr);
        self.stdout + &self.stderr
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        let text = self.ok();
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error}: {text}"))
    }
}

/// It only keeps a broken test from hanging.
pub const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep(Duration::from_millis(30));
    }
}

/// The text under `key` in each of a JSON list's items.
#[track_caller]
pub fn column(items: &serde_json::Value, key: &str) -> Vec<String> {
    let items = items.as_array().unwrap_or_else(|| panic!("not a list: {items}"));
    items.iter().map(|item| item[key].as_str().unwrap_or_else(|| panic!("no {key} in {item}")).to_owned()).collect()
}

#[track_caller]
pub fn assert_contains(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in:\n{}", text.as_ref());
}

/// The same numbers for the same seed.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % end
    }

    pub fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        among[self.below(among.len())]
    }
}

/// Of a file in the checkout.
pub fn project_path(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub const NOTHING: [&str; 0] = [];
