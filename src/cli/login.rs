//! `plugyard login` and `plugyard logout`.

use std::{
    io::{IsTerminal, Read, stderr, stdin},
    sync::mpsc,
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use url::Url;

use super::output::{Output, to_stderr, warn};
use crate::{
    access::model::Scope,
    api_client,
    clients::address::Address,
    machine::{
        login::{self, LoggedIn},
        logout,
    },
    platform::words::wire_name,
};

const LONGEST_INPUT: u64 = 4096;

#[derive(clap::Args)]
pub struct Login {
    /// The workspace's address, such as https://plugins.example.com/acme
    url: Address,
    /// Of the token that the browser makes; publish and admin tokens last 90 days
    #[arg(long, default_value = "install")]
    scope: Scope,
    /// Of that token [default: this machine's]
    #[arg(long)]
    name: Option<String>,
    /// Use the browser even if standard input is not a terminal
    #[arg(long)]
    browser: bool,
}

#[derive(clap::Args)]
pub struct Logout {
    /// The workspace's address, if you are logged in to several
    #[arg(env = "PLUGYARD_URL", hide_env_values = true)]
    url: Option<Address>,
    /// Also remove its marketplace and plugins from every client and from projects. Claude Code deletes the plugins' data
    #[arg(long)]
    uninstall: bool,
}

impl Login {
    pub fn run(self, output: Output) -> Result<()> {
        let address = &self.url;
        which::which("git").ok().context("git is not on the PATH, and every client needs it; install it")?;
        let piped = if self.browser || stdin().is_terminal() { None } else { piped_token()? };
        let LoggedIn { you, is_beside_another, warnings } = match piped {
            Some(token) => login::log_in(address, token, None)?,
            None => {
                let created = login::token_from_browser(address, self.name, self.scope, show_link)?;
                login::log_in(address, created.token, Some(created.details.id))?
            }
        };
        warn(&warnings);
        output.show(&json!({ "url": address.to_string(), "member": you.email, "scope": you.scope }), |text, _| {
            text.line(format!("Logged in to {address} as {}, with scope {}.", you.email, wire_name(you.scope)));
            text.line(match is_beside_another {
                true => "Commands use this token. The clients and sync keep the one that they have.",
                false => "Install your plugins, and keep them in step, with: plugyard sync --schedule",
            });
        });
        Ok(())
    }
}

impl Logout {
    pub fn run(self, output: Output) -> Result<()> {
        let done = logout::log_out(self.url.as_ref(), self.uninstall)?;
        warn(&done.warnings);
        output.show(&done, |text, done| {
            let token = if done.revoked { "is revoked" } else { "is no longer on this machine, but was not revoked" };
            text.line(format!("Logged out of {}. The token {token}.", done.url));
            text.line(if done.uninstalled {
                "Its marketplace and plugins are removed."
            } else {
                "Plugins of it stay installed, and no update or recall reaches them now."
            });
        });
        Ok(())
    }
}

/// A machine's own token only installs. At a terminal, the browser is asked for one that publishes.
pub fn for_publishing(saved: api_client::login::Login, output: Output) -> Result<api_client::login::Login> {
    let widest = saved.widest()?;
    if !widest.is_saved || login::who_is(&widest).is_none_or(|you| you.scope > Scope::Install) {
        return Ok(widest);
    }
    let address = &widest.address;
    ensure!(
        super::confirm::can_ask(output),
        "this machine's token only installs; add one that publishes with: plugyard login {address} --scope publish"
    );
    to_stderr("This machine's token only installs, so publishing needs a second one.");
    let created = login::token_from_browser(address, None, Scope::Publish, show_link)?;
    warn(&login::log_in(address, created.token, Some(created.details.id))?.warnings);
    api_client::login::Login::saved_for(address).context("the login was not saved")?.widest()
}

fn show_link(link: &Url, code: &str) {
    to_stderr(format!("Open this page, and approve if it shows the code {code}:"));
    to_stderr(format!("  {link}"));
    if stderr().is_terminal() {
        let _ = open::that_detached(link.as_str());
    }
}

/// `None` if standard input is empty.
fn piped_token() -> Result<Option<String>> {
    let (done, waiting) = mpsc::channel::<()>();
    thread::spawn(move || {
        if waiting.recv_timeout(Duration::from_secs(3)) == Err(mpsc::RecvTimeoutError::Timeout) {
            to_stderr("Waiting for a token on standard input. To sign in through a browser instead, pass --browser.");
        }
    });
    let mut bytes = Vec::new();
    stdin().take(LONGEST_INPUT).read_to_end(&mut bytes)?;
    drop(done);
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let token = text.trim();
    // A script whose variable is unset sends only a line end, and must not wait for a browser.
    let is_token = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(bytes.is_empty() || is_token, "standard input must hold a token and nothing else");
    Ok(is_token.then(|| token.into()))
}
