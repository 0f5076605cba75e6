//! Follows a workspace to its new address, with the login, the clients' plugins and the projects.
//!
//! The former address is believed when it names a new one, since it has the token already. A new address is not
//! believed merely because it claims a former one: a copy of the server, or a stranger's, could do so.

use std::{fs, time::Duration};

use anyhow::{Context, Result, ensure};
use reqwest::Method;

use super::{
    git, logout,
    project::upkeep,
    sync::{
        self,
        outcome::{Action, Change, Outcome},
    },
};
use crate::{
    access::token_hash,
    api::Addition,
    api_client::{
        ApiClient, is_refusal,
        login::{self, Login},
    },
    clients::{address::Address, laptop::Driver},
    http::problem::Problem,
    identity::addresses::{CurrentAddress, FormerAddresses, token_proof},
    platform::error::Code,
    reports::sync::{Handover, PlanRequest},
};

/// For a server that cannot be reached.
pub const IF_MOVED: &str = "If the server has moved, run plugyard login with its new address, and sync again";

/// Empty for a server from before it kept them.
fn former_addresses(server: &ApiClient) -> Result<FormerAddresses> {
    match server.call(Method::GET, &["address", "former"]) {
        Err(error) if is_refusal(&error, Code::NotFound) => Ok(FormerAddresses::default()),
        former => former,
    }
}

/// Whether the server has had this address. If not, it is a second way in, as on a build network.
pub fn was_at(server: &ApiClient, address: &Address) -> Result<bool> {
    Ok(former_addresses(server)?.urls.contains(&address.to_string()))
}

/// Asks without a token.
fn own_address_of(address: &Address) -> Result<String> {
    let server = ApiClient::new(address, None)?;
    let request = server.request(Method::GET, &["address"]).timeout(Duration::from_secs(20));
    Ok(server.send::<CurrentAddress>(request)?.url)
}

/// The login for the address that the server now gives as its own, once that is seen to work.
pub fn log_in_at(login: &Login, address: &Address) -> Result<Login> {
    let is_encrypted = |address: &Address| address.api().scheme() == "https";
    ensure!(
        is_encrypted(address) || !is_encrypted(&login.address),
        "that is not encrypted. To use it all the same, run: plugyard login {address}"
    );
    ensure!(
        was_at(&login.client()?, &login.address)?,
        "it does not know that it had this one. Its operator can say so with --former-url"
    );
    if let Some(saved) = Login::saved_for(address) {
        return Ok(saved);
    }
    carry_authorities(&login.address, address)?;
    let answer = own_address_of(address).context("that does not work from here")?;
    ensure!(answer == address.to_string(), "another server answers there");
    save_at(login, address)
}

fn save_at(login: &Login, address: &Address) -> Result<Login> {
    let moved =
        Login { address: address.clone(), token: login.token.clone(), token_id: login.token_id, is_saved: true };
    sync::ask(&moved.client()?, &PlanRequest::default())?;
    git::register(address)?;
    moved.save()?;
    Ok(moved)
}

/// The private CA that the Connect page's paste left.
fn carry_authorities(former: &Address, address: &Address) -> Result<()> {
    let Some(authorities) = login::authorities_of(former) else { return Ok(()) };
    let file = login::file_of(address)?.with_added_extension("pem");
    if !file.exists() {
        fs::write(&file, authorities)?;
    }
    git::trust_authorities(address, &file)
}

/// The workspace's former addresses that something on this machine still names.
pub struct Leftovers {
    pub addresses: Vec<Address>,
    token_proofs: Vec<String>,
}

impl Leftovers {
    /// It asks nothing of the server unless the machine has another workspace of this name.
    pub fn find(login: &Login, drivers: &[Driver]) -> Result<Self> {
        let address = &login.address;
        let mut addresses: Vec<Address> = Login::saved().into_iter().map(|saved| saved.address).collect();
        addresses.extend(drivers.iter().filter_map(Driver::other_address).chain(upkeep::addresses()));
        addresses.retain(|other| other.name == address.name && other != address);
        addresses.sort_by_key(Address::to_string);
        addresses.dedup();
        let former =
            if addresses.is_empty() { FormerAddresses::default() } else { former_addresses(&login.client()?)? };
        addresses.retain(|other| former.urls.contains(&other.to_string()) && !has_own_server(other, address));
        Ok(Self { addresses, token_proofs: former.token_proofs })
    }
}

/// As when a backup was restored elsewhere, and the original runs on.
fn has_own_server(former: &Address, address: &Address) -> bool {
    match own_address_of(former) {
        Ok(own) => own != address.to_string(),
        // A Plugyard from before that route.
        Err(error) => error.is::<Problem>(),
    }
}

/// Moves over what the machine has from former addresses. With no drivers, the clients are left to the next sync.
pub fn take_over(login: &Login, drivers: &[Driver], outcome: &mut Outcome) -> Result<()> {
    let address = &login.address;
    let leftovers = Leftovers::find(login, drivers)?;
    for former in &leftovers.addresses {
        if let Some(saved) = Login::saved_for(former) {
            if !leftovers.token_proofs.contains(&token_proof(&address.to_string(), &token_hash(&saved.token))) {
                outcome.warnings.push(format!(
                    "{address} says that it was {former}, but does not know your token for that as yours. If you \
                     believe it, run `plugyard logout {former}`, which keeps the plugins, and sync again."
                ));
                continue;
            }
            retire(&saved, login, &mut outcome.warnings)?;
        }
        git::unregister(former)?;
        upkeep::follow_move(former, address)?;
        for driver in Driver::all(former, None, &login.token)? {
            // The sync sets up the exporter for the new address. Settings that cannot be read hold none of ours.
            let _ = driver.client.set_up_metrics(&driver, None);
        }
        for driver in drivers.iter().filter(|driver| driver.other_address().as_ref() == Some(former)) {
            let label = driver.info.label;
            let action = Action::Moved { from: former.to_string(), to: address.to_string() };
            let change = Change { client: driver.info.program, label, subject: address.name.clone(), action };
            match driver.follow_move() {
                Ok(()) => outcome.changes.push(change),
                Err(error) => outcome.problems.push(format!("{label}: {error:#}")),
            }
        }
    }
    Ok(())
}

/// Ends the login for a former address. What the member removed stays removed, and the reports follow the machine.
fn retire(former: &Login, login: &Login, warnings: &mut Vec<String>) -> Result<()> {
    let _turn = sync::state::wait_for_turn(&former.address)?;
    sync::state::carry(&former.address, &login.address)?;
    // A token in the environment is no login, and must not end one.
    let successor = match Login::saved_for(&login.address) {
        Some(saved) => saved,
        None => save_at(former, &login.address)?,
    };
    if successor.token != former.token {
        let handover = Handover { former_token: former.token.clone() };
        successor.client()?.call_briefly::<Addition>(Method::POST, &["sync", "handover"], &handover)?;
        let at_new_address = Login { address: login.address.clone(), token: former.token.clone(), ..*former };
        logout::revoke(&at_new_address, warnings);
    } else if successor.token_id.is_none() {
        Login { token_id: former.token_id, ..successor }.save()?;
    }
    former.forget()
}
