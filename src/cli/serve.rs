//! `plugyard serve`, and what it prints when it starts: its address and, while it is new, the first steps.

use std::{env, net::SocketAddr, path::Path};

use anyhow::{Context, Result};

use super::output::Text;
use crate::{
    access::Caller,
    http::App,
    identity::invitations,
    platform::{location::Location, public_url::PublicUrl},
    server::{self, DEFAULT_WORKSPACE},
};

const EXAMPLE: &str = "examples/release-notes";

pub fn run(options: server::Options) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(options.run(welcome))
}

async fn welcome(app: &App, location: &Location) -> Result<()> {
    let workspace = &*app.default_workspace;
    let urls = &app.registry.public_url;
    let mut text = Text::default();
    text.line(format!("Plugyard serves {}", urls.feed(workspace)));
    let snapshot = app.registry.snapshots.get(workspace).await?.context("the workspace is gone")?;
    let operator = Caller::operator(snapshot.clone());
    let db = &app.registry.db;
    if snapshot.members.is_empty() {
        text.line("");
        text.line("Open this link to become the first admin. It works once, for a day:");
        text.line(format!("  {}", invitations::first_admin_link(db, urls, &operator).await?.url));
    } else if !invitations::an_admin_can_sign_in(db, &operator).await? {
        // A workspace in use gets no such link unasked: what a server prints often ends up in a log.
        text.line(format!(
            "To sign in with a browser, get a link from: plugyard admin link --public-url {urls} --email EMAIL"
        ));
    }
    if snapshot.plugins.is_empty() {
        text.line("");
        if workspace == DEFAULT_WORKSPACE {
            text.line("For real use, start with --workspace and your organisation's name. It becomes the");
            text.line("marketplace's name, which never changes, and a client cannot hold two of one name.");
            text.line("");
        }
        text.line("To publish a first plugin and install it in Codex, paste this into another terminal:");
        text.line("");
        for command in first_commands(app, location)? {
            text.line(format!("  {command}"));
        }
        text.line("");
    }
    text.print();
    Ok(())
}

fn first_commands(app: &App, location: &Location) -> Result<[String; 7]> {
    let workspace = &*app.default_workspace;
    let urls = &app.registry.public_url;
    let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).map(String::from);
    let program = env::current_exe()?;
    // The database's URL holds a password, so it is not printed.
    let database = match (location.database_url(), location.chosen_data_dir()) {
        (Some(_), _) => r#" --database-url "${DATABASE_URL:?set it to the URL of the database}""#.into(),
        (None, Some(_)) => format!(" --data-dir {}", quoted(&location.data_dir()?)?),
        (None, None) => String::new(),
    };
    let (plugin, name) = match Path::new(EXAMPLE).canonicalize() {
        Ok(example) => (quoted(&example)?, "release-notes"),
        Err(_) => ("PATH/TO/PLUGIN".into(), "PLUGIN"),
    };
    Ok([
        format!(r#"export PATH={}:"$PATH""#, quoted(program.parent().context("the program has no folder")?)?),
        format!("export PLUGYARD_URL={}", shlex::try_quote(&urls.workspace(workspace))?),
        format!(r#"export PLUGYARD_TOKEN="$(plugyard admin token --email you@example.com{database})""#),
        format!("plugyard publish {plugin} --share everyone"),
        "plugyard token create laptop --git-setup | sh".into(),
        format!("codex plugin marketplace add {}", shlex::try_quote(&urls.feed(workspace))?),
        format!("codex plugin add {name}@{workspace}"),
    ])
}

/// For a container's health check, where there is no curl.
#[derive(clap::Args)]
pub struct Probe {
    #[arg(long, env = "PLUGYARD_LISTEN", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
}

impl Probe {
    pub fn run(self) -> Result<()> {
        let http = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build()?;
        http.get(format!("{}/readyz", PublicUrl::of_listener(self.listen))).send()?.error_for_status()?;
        Ok(())
    }
}
