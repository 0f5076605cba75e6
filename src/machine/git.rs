//! Gives the token to git, through which every client signs in, for one workspace's URLs alone.

use std::{path::Path, process::Command};

use anyhow::Result;

use crate::{
    clients::{
        address::Address,
        connect_script::posix,
        git_auth::{helper_keys, never_wait},
    },
    platform::process::{own_path, run},
};

fn config(arguments: &[&str]) -> Result<String> {
    run(Command::new("git").args(["config", "--global"]).args(arguments))
}

/// The empty entry keeps the user's other helpers from being asked, or handed the token to store.
pub fn register(address: &Address) -> Result<()> {
    let helper = format!("!{} git-credential {}", posix(&own_path()?), posix(&address.to_string()));
    for key in helper_keys(address) {
        config(&["--replace-all", &key, ""])?;
        config(&["--add", &key, &helper])?;
    }
    Ok(())
}

pub fn unregister(address: &Address) -> Result<()> {
    for key in helper_keys(address).iter().filter(|key| config(&["--get-all", key]).is_ok()) {
        config(&["--unset-all", key])?;
    }
    Ok(())
}

/// Has git check the workspace's certificate against this file.
pub fn trust_authorities(address: &Address, file: &Path) -> Result<()> {
    for prefix in [address.feed(), format!("{address}/")] {
        config(&[&format!("http.{prefix}.sslCAInfo"), &file.to_string_lossy()])?;
        if cfg!(windows) {
            config(&[&format!("http.{prefix}.schannelUseSSLCAInfo"), "true"])?;
        }
    }
    Ok(())
}

/// The commit of the feed, as git gets it with the user's own settings.
pub fn feed_commit(address: &Address) -> Result<String> {
    let mut git = Command::new("git");
    never_wait(git.args(["ls-remote", &address.feed(), "HEAD"]));
    Ok(run(&mut git)?.split_whitespace().next().unwrap_or_default().into())
}
