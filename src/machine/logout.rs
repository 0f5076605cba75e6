//! Undoes a login.

use anyhow::{Context, Result};
use reqwest::Method;
use serde::Serialize;
use serde_json::json;

use super::{
    git, project, schedule, skills_dir,
    sync::{self, outcome::Outcome, state::SyncState},
};
use crate::{
    api::Removal,
    api_client::{is_refusal, login::Login},
    clients::{address::Address, laptop::Driver},
    platform::error::Code,
    reports::sync::Inventory,
};

#[derive(Serialize)]
pub struct LoggedOut {
    pub url: String,
    pub revoked: bool,
    pub uninstalled: bool,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// Of the address, or of the only login that there is.
pub fn log_out(address: Option<&Address>, uninstall: bool) -> Result<LoggedOut> {
    let login = match address {
        Some(address) => Login::saved_for(address).with_context(|| format!("you are not logged in to {address}"))?,
        None => Login::only(Login::saved())?,
    };
    let address = &login.address;
    let turn = sync::state::wait_for_turn(address)?;
    let mut warnings = Vec::new();
    if uninstall {
        // A managed marketplace cannot be removed, which must not keep the token here.
        let drivers = Driver::all(address, None, &login.token)?;
        let errors = drivers.iter().filter_map(|driver| driver.remove_everything().err());
        let errors = errors.chain(project::upkeep::uninstall(address, &drivers).err());
        let selection = SyncState::load(address)?.selection;
        let errors = errors.chain(skills_dir::clear(address, &selection, &mut Outcome::default()).err());
        warnings.extend(errors.map(|error| format!("{error:#}")));
        sync::state::forget(address)?;
    }
    let uninstalled = uninstall && warnings.is_empty();
    if uninstalled {
        // Only the reports lack something if this fails.
        let _ = sync::confirm(&login.client()?, &Inventory::default());
    }
    for driver in Driver::all(address, None, &login.token)? {
        // Settings that cannot be read hold no exporter of ours.
        let _ = driver.client.set_up_metrics(&driver, None);
    }
    if let Some(wider) = login.wider() {
        revoke(&wider, &mut warnings);
        login.forget_wider()?;
    }
    let revoked = revoke(&login, &mut warnings);
    git::unregister(address)?;
    login.forget()?;
    drop(turn);
    if Login::saved().is_empty() {
        schedule::remove()?;
    }
    Ok(LoggedOut { url: address.to_string(), revoked, uninstalled, warnings })
}

/// Only a token that the login made: one that it was given may be in use elsewhere. Returns whether it is revoked.
pub fn revoke(login: &Login, warnings: &mut Vec<String>) -> bool {
    let Some(id) = login.token_id else { return false };
    let path = ["members", "me", "tokens", &id.to_string()];
    match login.client().and_then(|client| client.call_briefly::<Removal>(Method::DELETE, &path, &json!({}))) {
        Err(error) if !is_refusal(&error, Code::TokenRevoked) => {
            warnings.push(format!("token {id} is not revoked, so do that on the Connect page. {error:#}"));
            false
        }
        _ => true,
    }
}
