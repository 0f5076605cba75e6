//! Who gets what, and who may change it.
//!
//! A [`Snapshot`] holds a workspace in memory, the `resolver` decides on it alone, and every write
//! is a [`Change`], which cannot begin without a proof from `permission` or end without an audit entry.

mod authentication;
mod cache;
mod caller;
mod change;
mod event;
pub mod history;
pub mod impact;
mod load;
pub mod model;
pub mod permission;
mod plugins;
mod reporting_key;
mod requester;
pub mod resolver;
mod rollbacks;
pub mod settings;
mod token_use;
pub mod topic;

use std::{path::PathBuf, sync::Arc};

use sqlx::PgPool;

pub use self::{
    authentication::{Credential, Principal, RevokedToken, deactivated, token_hash, token_secret},
    cache::Snapshots,
    caller::{Caller, not_found},
    change::{Change, Lock, lock_workspace},
    event::Event,
    model::Snapshot,
};
use crate::{
    package::limits::Limits,
    platform::{issuers::Issuers, outbound::Outbound, public_url::PublicUrl, secrets::Keyring, storage::Storage},
};

/// What the operations of a running server stand on.
pub struct Registry {
    pub snapshots: Snapshots,
    pub db: PgPool,
    pub storage: Storage,
    pub keyring: Keyring,
    pub public_url: PublicUrl,
    pub limits: Limits,
    pub outbound: Arc<Outbound>,
    pub issuers: Issuers,
    /// Where uploads are spooled. Not the system's temporary folder, which is often memory.
    pub scratch: PathBuf,
}
