//! Gives the token to git, through which both clients sign in, for one workspace's URLs alone.

use std::{
    io::{Write, stdout},
    process::Command,
};

use anyhow::Result;

use crate::{
    cli::{
        address::Address,
        credentials::{Login, variable},
        process::{own_path, run},
    },
    feed::git_setup::posix,
};

#[derive(clap::Args)]
pub struct Helper {
    address: Address,
    operation: String,
}

impl Helper {
    /// It only reads: git asks to erase a token at any 401, even a proxy's.
    pub fn run(self) -> Result<()> {
        if let Some(login) = Login::saved_for(&self.address).filter(|_| self.operation == "get") {
            stdout().write_all(login.for_git().as_bytes())?;
        }
        Ok(())
    }
}

/// The feed, and the linked plugins below the workspace.
fn helper_keys(address: &Address) -> [String; 2] {
    [format!("credential.{address}.git.helper"), format!("credential.{address}/.helper")]
}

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

/// For this command and what it starts, with no file changed. `addresses` are the names of the one workspace.
pub fn lend_token(command: &mut Command, token: &str, addresses: &[Address]) {
    const HELPER: &str = r#"!answer() { echo username=token; echo "password=$PLUGYARD_GIT_TOKEN"; }; answer"#;
    let mut count: usize = variable("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
    for key in addresses.iter().flat_map(helper_keys) {
        for value in ["", HELPER] {
            command.env(format!("GIT_CONFIG_KEY_{count}"), &key).env(format!("GIT_CONFIG_VALUE_{count}"), value);
            count += 1;
        }
    }
    command.env("GIT_CONFIG_COUNT", count.to_string()).env("PLUGYARD_GIT_TOKEN", token);
    if let Some(authorities) = variable("SSL_CERT_FILE").filter(|_| variable("GIT_SSL_CAINFO").is_none()) {
        command.env("GIT_SSL_CAINFO", authorities);
    }
    never_wait(command);
}

/// The commit of the feed, as git gets it with the user's own settings.
pub fn feed_commit(address: &Address) -> Result<String> {
    let mut git = Command::new("git");
    never_wait(git.args(["ls-remote", &address.feed(), "HEAD"]));
    Ok(run(&mut git)?.split_whitespace().next().unwrap_or_default().into())
}

fn never_wait(command: &mut Command) {
    command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_HTTP_LOW_SPEED_LIMIT", "1"), ("GIT_HTTP_LOW_SPEED_TIME", "60")]);
}
