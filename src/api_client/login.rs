//! Where commands get a workspace and a token: from the environment, or from what `plugyard login` saved.
//!
//! A saved login is a private file in the format of git's credential helpers, which the Connect page's paste
//! writes too.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail};

use super::{ApiClient, is_refusal};
use crate::{
    clients::{address::Address, connect_script},
    platform::{
        environment::{config_folder, variable, write_private},
        error::Code,
    },
};

pub const NO_ADDRESS: &str = "set PLUGYARD_URL to your workspace's address, such as https://plugins.example.com/acme";

/// It has no `Debug`, so that it cannot be printed.
pub struct Login {
    pub address: Address,
    pub token: String,
    /// Of a token that was made for this login, and so ends with it.
    pub token_id: Option<i64>,
    pub is_saved: bool,
}

impl Login {
    /// The workspace that the environment names, or else every saved one.
    pub fn all() -> Result<Vec<Self>> {
        match (named_address()?, variable("PLUGYARD_TOKEN")) {
            (Some(address), Some(token)) => Ok(vec![Self { address, token, token_id: None, is_saved: false }]),
            (Some(address), None) => Self::saved_for(&address)
                .map(|login| vec![login])
                .with_context(|| format!("set PLUGYARD_TOKEN to your token, or run: plugyard login {address}")),
            (None, Some(_)) => bail!("{NO_ADDRESS}, since PLUGYARD_TOKEN is set"),
            (None, None) => Some(Self::saved()).filter(|saved| !saved.is_empty()).context(
                "run plugyard login https://plugins.example.com/WORKSPACE, or set PLUGYARD_URL and PLUGYARD_TOKEN",
            ),
        }
    }

    pub fn only(mut logins: Vec<Self>) -> Result<Self> {
        if logins.len() > 1 {
            let addresses: Vec<String> = logins.iter().map(|login| login.address.to_string()).collect();
            bail!("you are logged in to {}; set PLUGYARD_URL to the one that you mean", addresses.join(" and "));
        }
        logins.pop().context("you are not logged in")
    }

    pub fn saved() -> Vec<Self> {
        let files = config_folder().into_iter().flat_map(fs::read_dir).flatten().flatten();
        let mut logins: Vec<Self> = files.filter_map(|file| Self::read(&file.path())).collect();
        logins.sort_by_key(|login| login.address.to_string());
        logins
    }

    pub fn saved_for(address: &Address) -> Option<Self> {
        Self::read(&file_of(address).ok()?).filter(|login| login.address == *address)
    }

    /// The saved token that changes things, if there is one that still works, and else this one.
    pub fn widest(self) -> Result<Self> {
        let Some(wider) = self.wider().filter(|_| self.is_saved) else { return Ok(self) };
        match wider.client()?.call::<serde_json::Value>(reqwest::Method::GET, &[]) {
            Err(error) if is_refusal(&error, Code::TokenExpired) || is_refusal(&error, Code::TokenRevoked) => {
                self.forget_wider()?;
                Ok(self)
            }
            _ => Ok(wider),
        }
    }

    /// The token of a wider scope that is saved beside this login's. Neither git nor `sync` is ever given it.
    pub fn wider(&self) -> Option<Self> {
        Self::parse(&wider_file_of(&self.address).ok()?).filter(|wider| wider.address == self.address)
    }

    pub fn save_as_wider(&self) -> Result<()> {
        write_private(&wider_file_of(&self.address)?, &self.text())
    }

    pub fn forget_wider(&self) -> Result<()> {
        Ok(fs::remove_file(wider_file_of(&self.address)?)?)
    }

    pub fn client(&self) -> Result<ApiClient> {
        ApiClient::new(&self.address, Some(&self.token))
    }

    /// What a credential helper answers.
    pub fn for_git(&self) -> String {
        format!("username=token\npassword={}\n", self.token)
    }

    pub fn save(&self) -> Result<()> {
        write_private(&file_of(&self.address)?, &self.text())
    }

    fn text(&self) -> String {
        let id = self.token_id.map(|id| format!("token_id={id}\n")).unwrap_or_default();
        format!("{}workspace={}\n{id}", self.for_git(), self.address)
    }

    pub fn forget(&self) -> Result<()> {
        Ok(fs::remove_file(file_of(&self.address)?)?)
    }

    fn read(path: &Path) -> Option<Self> {
        Self::parse(path).filter(|login| file_of(&login.address).is_ok_and(|own| own == path))
    }

    fn parse(path: &Path) -> Option<Self> {
        let text = fs::read_to_string(path).ok()?;
        let field = |name| text.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| *key == name);
        let address = field("workspace")?.1.parse().ok()?;
        let token = field("password")?.1.into();
        let token_id = field("token_id").and_then(|(_, id)| id.parse().ok());
        Some(Self { address, token, token_id, is_saved: true })
    }
}

pub fn named_address() -> Result<Option<Address>> {
    variable("PLUGYARD_URL").map(|url| url.parse().map_err(|_| anyhow!(NO_ADDRESS))).transpose()
}

pub fn file_of(address: &Address) -> Result<PathBuf> {
    Ok(config_folder()?.join(connect_script::file_name(&address.to_string())))
}

fn wider_file_of(address: &Address) -> Result<PathBuf> {
    Ok(file_of(address)?.with_added_extension("wider"))
}

/// The private CA that the Connect page's paste left for this workspace.
pub fn authorities_of(address: &Address) -> Option<Vec<u8>> {
    fs::read(file_of(address).ok()?.with_added_extension("pem")).ok()
}
