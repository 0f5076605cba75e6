//! Signs this machine in.

use std::{
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use reqwest::Method;
use url::Url;

use super::{git, logout, moving, sync::outcome::Outcome};
use crate::{
    access::model::Scope,
    api::Addition,
    api_client::{ApiClient, is_refusal, login::Login},
    clients::address::Address,
    identity::{
        device::{BegunLogin, Claim, NewLogin},
        tokens::CreatedToken,
        workspaces::{WorkspaceView, You},
    },
    platform::{error::Code, process::run},
    reports::sync::Handover,
};

pub struct LoggedIn {
    pub you: You,
    /// Whether git and `sync` keep the token that they had.
    pub is_beside_another: bool,
    pub warnings: Vec<String>,
}

/// Saves the token, and gives it to git. `token_id` is that of a token which was made for this login.
pub fn log_in(address: &Address, token: String, token_id: Option<i64>) -> Result<LoggedIn> {
    let mut login = Login { address: address.clone(), token, token_id, is_saved: true };
    let workspace: WorkspaceView = login.client()?.call(Method::GET, &[])?;
    check_is_public_address(address, &workspace.feed_url)?;
    let you = workspace.you.context("the server does not say who you are")?;

    let mut former = Login::saved_for(address);
    if let Some(same) = former.take_if(|former| former.token == login.token) {
        login.token_id = same.token_id;
    }
    if let Some(former) = former.as_ref().filter(|former| you.scope > Scope::Install && installs_as(former, &you)) {
        let replaced = former.wider().filter(|wider| wider.token != login.token);
        login.save_as_wider()?;
        let mut warnings = Vec::new();
        if let Some(replaced) = replaced {
            logout::revoke(&replaced, &mut warnings);
        }
        return Ok(LoggedIn { you, is_beside_another: true, warnings });
    }
    if let Some(former) = &former {
        let handover = Handover { former_token: former.token.clone() };
        login.client()?.call_briefly::<Addition>(Method::POST, &["sync", "handover"], &handover)?;
    }
    git::register(address)?;
    login.save()?;

    let mut move_outcome = Outcome::default();
    let moved = moving::take_over(&login, &[], &mut move_outcome);
    let mut warnings = move_outcome.warnings;
    warnings.extend(moved.err().map(|error| format!("a login for a former address stays for now: {error:#}")));
    if let Some(former) = &former {
        logout::revoke(former, &mut warnings);
    }
    // Commands must not go on acting as someone else, or with less than was asked for.
    if let Some(wider) = login
        .wider()
        .filter(|wider| you.scope > Scope::Install || who_is(wider).is_none_or(|own| own.email != you.email))
    {
        logout::revoke(&wider, &mut warnings);
        login.forget_wider()?;
    }
    if let Err(error) = git::feed_commit(address) {
        warnings.push(format!("git cannot read the feed yet, so run plugyard doctor. {error:#}"));
    }
    Ok(LoggedIn { you, is_beside_another: false, warnings })
}

/// `None` if the token no longer works.
pub fn who_is(login: &Login) -> Option<You> {
    login.client().ok()?.call::<WorkspaceView>(Method::GET, &[]).ok()?.you
}

fn installs_as(login: &Login, you: &You) -> bool {
    who_is(login).is_some_and(|own| own.email == you.email && own.scope == Scope::Install)
}

/// Waits for a member to approve a new token. `show` is given the page to open, and the code that it must show.
pub fn token_from_browser(
    address: &Address,
    name: Option<String>,
    scope: Scope,
    show: impl FnOnce(&Url, &str),
) -> Result<CreatedToken> {
    let client = ApiClient::new(address, None)?;
    let host = || run(&mut Command::new("hostname")).map_or("My machine".into(), |name| name.trim().to_owned());
    let new = NewLogin { name: name.unwrap_or_else(host), scope: Some(scope) };
    let begun: BegunLogin = client.call_briefly(Method::POST, &["device"], &new)?;
    check_is_public_address(address, begun.verification_uri.trim_end_matches("/device"))?;
    let link = Url::parse_with_params(&format!("{address}/device"), [("code", &begun.user_code)])?;
    show(&link, &begun.user_code);

    let claim = Claim { device_code: begun.device_code };
    let start = Instant::now();
    loop {
        thread::sleep(Duration::from_secs(begun.interval));
        match client.call_briefly(Method::POST, &["device", "token"], &claim) {
            // A server that restarts, or a network that drops, does not end the login.
            Err(error) if !is_refusal(&error, Code::Forbidden) && start.elapsed().as_secs() < begun.expires_in => {}
            Err(error) if is_refusal(&error, Code::AuthorizationPending) => {
                bail!("nobody approved the login in time; run it again")
            }
            answer => return answer,
        }
    }
}

/// Linked plugins have the server's own address, which git's helper must match. It is never registered for an
/// address that the user did not type.
fn check_is_public_address(typed: &Address, public: &str) -> Result<()> {
    let public = public.trim_end_matches(".git");
    ensure!(public == typed.to_string(), "the server gives its address as {public}; log in with that one");
    Ok(())
}
