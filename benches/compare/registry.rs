//! A running Plugyard with a seeded workspace.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use reqwest::Method;

use crate::{
    content::Plugin,
    process::{Daemon, command, free_port, git, run},
    wire::Remote,
};

#[derive(Clone, Copy)]
pub struct Size {
    pub plugins: usize,
    pub members: usize,
    pub groups: usize,
    pub versions: usize,
}

pub const USUAL: Size = Size { plugins: 500, members: 1000, groups: 50, versions: 1 };
pub const LARGE: Size = Size { plugins: 5000, members: 10_000, groups: 500, versions: 20 };

impl Size {
    /// Members whose numbers differ by this have the same view.
    pub fn views(self) -> usize {
        4 * self.groups
    }
}

pub struct Registry {
    pub port: u16,
    pub size: Size,
    pub daemon: Daemon,
    folder: PathBuf,
    admin_token: String,
    http: reqwest::blocking::Client,
}

fn plugyard(folder: &Path) -> Command {
    let mut command = command(env!("CARGO_BIN_EXE_plugyard"), folder);
    command.env("PLUGYARD_DATA_DIR", folder.join("data"));
    command
}

impl Registry {
    /// Started anew after the seeding, so that no cache is warm. With the MiB of the server that made the search index.
    pub fn seeded(folder: &Path, size: Size) -> (Self, f64) {
        let empty = Self::start(folder, size, &[]);
        thread::scope(|threads| {
            for first in 0..4 {
                let empty = &empty;
                threads.spawn(move || {
                    (first..size.plugins).step_by(4).for_each(|number| empty.publish(&Plugin::numbered(number, 0)))
                });
            }
        });
        let mut psql =
            command(Path::new(&env::var_os("PLUGYARD_POSTGRES_BIN").unwrap_or_default()).join("psql"), folder);
        psql.args(["--set=ON_ERROR_STOP=1", "--username=plugyard", "--dbname=postgres", "--host"])
            .arg(folder.join("data/postgres"));
        let Size { members, groups, versions, .. } = size;
        psql.args([
            format!("--set=members={members}"),
            format!("--set=groups={groups}"),
            format!("--set=versions={versions}"),
        ]);
        run(psql.arg("--file").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/compare/seed.sql")));
        drop(empty);
        let indexing = Self::start(folder, size, &[]);
        indexing.wait_for_index();
        let after_indexing = indexing.daemon.mebibytes("VmRSS");
        drop(indexing);
        (Self::start(folder, size, &[]), after_indexing)
    }

    /// A search answers 503 until then.
    pub fn wait_for_index(&self) {
        let search = || {
            let url = format!("http://127.0.0.1:{}/api/v1/workspaces/acme/skills?q=when", self.port);
            self.http.get(url).bearer_auth(&self.admin_token).send().unwrap().status().is_success()
        };
        assert!((0..30).any(|_| search()), "the search index is not made");
    }

    /// The limiters run, but one address sends a whole company's requests.
    pub fn start(folder: &Path, size: Size, variables: &[(&str, &str)]) -> Self {
        let port = free_port();
        let mut serve = plugyard(folder);
        serve.envs(variables.iter().copied());
        serve.args(["serve", "--workspace=acme", "--address-rate=1000000000", "--token-rate=1000000000"]);
        let daemon = Daemon::start(serve.arg(format!("--listen=127.0.0.1:{port}")), port);
        let http = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).timeout(None).build().unwrap();
        http.get(format!("http://127.0.0.1:{port}/readyz")).send().unwrap();
        let admin_token = run(plugyard(folder).args(["admin", "token", "--email=admin@example.com"]));
        Self { port, size, daemon, folder: folder.into(), admin_token, http }
    }

    /// A seeded member's token is their name.
    pub fn feed(&self, member: &str) -> Remote {
        Remote::git(self.port, "/acme.git", member)
    }

    pub fn admin_feed(&self) -> Remote {
        self.feed(&self.admin_token)
    }

    pub fn feeds(&self) -> Vec<Remote> {
        (0..self.size.members).map(|number| self.feed(&format!("member-{number}"))).collect()
    }

    /// With real git, which checks every object.
    pub fn checkout(&self, member: &str, path: &str) -> PathBuf {
        let folder = tempfile::tempdir_in(&self.folder).unwrap().keep();
        git(&folder, &["clone", &format!("http://bench:{member}@127.0.0.1:{}{path}", self.port), "."]);
        folder
    }

    pub fn call(&self, method: Method, path: &str, body: Vec<u8>) {
        let url = format!("http://127.0.0.1:{}/api/v1/workspaces/acme{path}", self.port);
        let answer = self.http.request(method, url).bearer_auth(&self.admin_token).body(body).send().unwrap();
        assert!(answer.status().is_success(), "{path}: {}", answer.text().unwrap());
    }

    pub fn publish(&self, plugin: &Plugin) {
        self.call(Method::POST, "/plugins", plugin.tar());
    }

    pub fn publish_folder(&self, folder: &Path) {
        let mut publish = plugyard(&self.folder);
        publish
            .env("PLUGYARD_URL", format!("http://127.0.0.1:{}/acme", self.port))
            .env("PLUGYARD_TOKEN", &self.admin_token);
        run(publish.arg("publish").arg(folder));
    }
}
