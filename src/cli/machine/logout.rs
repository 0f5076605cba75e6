//! `plugyard logout`.

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::json;

use super::{git, schedule, stock::Driver, sync};
use crate::{
    api::Removal,
    cli::{
        address::Address,
        client::is_refusal,
        credentials::Login,
        output::{Output, aside},
    },
    platform::error::Code,
    usage::sync::Inventory,
};

#[derive(clap::Args)]
pub struct Options {
    /// The workspace's address, if you are logged in to several
    #[arg(env = "PLUGYARD_URL", hide_env_values = true)]
    url: Option<Address>,
    /// Also remove its marketplace and plugins from both clients
    #[arg(long)]
    uninstall: bool,
}

impl Options {
    pub fn run(self, output: Output) -> Result<()> {
        let login = match &self.url {
            Some(address) => {
                Login::saved_for(address).with_context(|| format!("you are not logged in to {address}"))?
            }
            None => Login::only(Login::saved())?,
        };
        let address = &login.address;
        let turn = sync::memory::wait_for_turn(address)?;
        let mut is_uninstalled = self.uninstall;
        if self.uninstall {
            // A managed marketplace cannot be removed, which must not keep the token here.
            for error in Driver::all(&login, None)?.iter().filter_map(|driver| driver.remove_everything().err()) {
                aside(format!("warning: {error:#}"));
                is_uninstalled = false;
            }
            sync::memory::forget(address)?;
        }
        if is_uninstalled {
            // Only the reports lack something if this fails.
            let _ = sync::confirm(&login.client()?, &Inventory::default());
        }
        let is_revoked = revoke(&login);
        git::unregister(address)?;
        login.forget()?;
        drop(turn);
        if Login::saved().is_empty() {
            schedule::remove()?;
        }
        let answer = json!({ "url": address.to_string(), "revoked": is_revoked, "uninstalled": is_uninstalled });
        output.show(&answer, |text, _| {
            let token = if is_revoked { "is revoked" } else { "is no longer on this machine, but was not revoked" };
            text.line(format!("Logged out of {address}. The token {token}."));
            text.line(if is_uninstalled {
                "Its marketplace and plugins are removed."
            } else {
                "Plugins of it stay installed, and no update or recall reaches them now."
            });
        });
        Ok(())
    }
}

/// Only a token that the login made: one that it was given may be in use elsewhere. Returns whether it is revoked.
pub fn revoke(login: &Login) -> bool {
    let Some(id) = login.token_id else { return false };
    let path = ["members", "me", "tokens", &id.to_string()];
    match login.client().and_then(|client| client.call_briefly::<Removal>(Method::DELETE, &path, &json!({}))) {
        Err(error) if !is_refusal(&error, Code::TokenRevoked) => {
            aside(format!("warning: token {id} is not revoked, so do that on the Connect page. {error:#}"));
            false
        }
        _ => true,
    }
}
