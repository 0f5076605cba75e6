//! Whether the machine still uses an address that the server has left.

use anyhow::Result;

use super::Diagnosis;
use crate::{
    api_client::{ApiClient, login::Login},
    clients::{address::Address, laptop::Driver},
    machine::moving::{self, Leftovers},
};

const SYNC: &str = "Run plugyard sync, which moves this machine over and keeps its plugins and their data.";

/// `public` is the server's own address. Returns whether there is a move to make, which any other advice must wait for.
pub(super) fn examine(
    server: &ApiClient,
    login: &Login,
    public: Option<&Address>,
    drivers: &[Driver],
    diagnosis: &mut Diagnosis,
) -> Result<bool> {
    let address = &login.address;
    if let Some(public) = public.filter(|public| *public != address) {
        let message = format!("{address} is now at {public}, where git has no token for linked plugins.");
        match (login.is_saved, moving::was_at(server, address)?) {
            (true, true) => diagnosis.problem("moved", message, SYNC),
            (true, false) => {
                let fix = "Ask its operator to check --public-url, and to name the old one with --former-url.";
                diagnosis.problem("moved", message, fix);
            }
            (false, true) => diagnosis.warning("moved", message, format!("Set PLUGYARD_URL to {public}.")),
            (false, false) => {}
        }
        return Ok(login.is_saved);
    }
    let leftovers = Leftovers::find(login, drivers)?.addresses;
    for former in &leftovers {
        diagnosis.problem("moved", format!("This machine still uses {former}, which is now at {address}."), SYNC);
    }
    Ok(!leftovers.is_empty())
}
