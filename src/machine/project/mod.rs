//! A repository's plugins: `plugyard.toml` names them with ranges, and `plugyard.lock` holds versions and digests.
//!
//! Both come with a clone, and are not trusted. They name a workspace but no server, and only the commands that a
//! person runs in the project read them.

pub mod edit;
mod index;
pub mod install;
mod lock;
mod manifest;
mod solver;
mod store;
pub mod upkeep;

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

pub use self::manifest::Wanted;
use crate::{
    access::model::Scope,
    api_client::{ci, login::Login},
    platform::environment,
};

/// The nearest folder with a manifest, within the repository; or else the repository's root, or the current folder.
fn find_root() -> Result<PathBuf> {
    let current = env::current_dir().and_then(|folder| folder.canonicalize()).context("there is no current folder")?;
    let home = environment::home()?.canonicalize().ok();
    let is_home = |folder: &Path| Some(folder) == home.as_deref();
    let is_root = |folder: &&Path| folder.join(manifest::FILE).exists() || folder.join(".git").exists();
    let root = current.ancestors().take_while(|folder| !is_home(folder)).find(is_root).unwrap_or(&current);
    ensure!(!is_home(root), "your home folder cannot be a project; run this in a repository");
    Ok(root.into())
}

/// The project only chooses among the logins that there are.
fn login_for(workspace: Option<&str>) -> Result<Login> {
    let mut logins = ci::logins(Scope::Install)?;
    if let Some(name) = workspace {
        logins.retain(|login| login.address.name == name);
        ensure!(
            !logins.is_empty(),
            "{} is for the workspace {name}; log in to that with plugyard login, or name it in PLUGYARD_URL",
            manifest::FILE
        );
    }
    Login::only(logins)
}
