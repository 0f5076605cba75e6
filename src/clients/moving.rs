//! How a client follows the workspace to a new address. Removing the marketplace and adding it again would not do: that
//! uninstalls the plugins, and can delete their data.

use std::process::Command;

use anyhow::{Context, Result, bail};

use super::{
    address::Address,
    laptop::{Driver, Feed},
};
use crate::platform::process::run;

pub trait Moving {
    /// The marketplace's URL in the user's settings.
    fn declared_feed(&self, driver: &Driver) -> Option<String>;
    /// Points the marketplace at the driver's address, and takes the feed from there. It may be run again.
    fn repoint(&self, driver: &Driver) -> Result<()>;
}

impl Driver<'_> {
    /// Where its marketplace of this name is from, unless that is this workspace.
    pub fn other_address(&self) -> Option<Address> {
        let url = match self.feed() {
            Feed::Ours { .. } | Feed::Public => return None,
            Feed::Absent => self.client.moving()?.declared_feed(self)?,
            Feed::Foreign => {
                let [checkout, _] = self.client.places(&self.home, self.marketplace());
                let mut git = Command::new("git");
                run(git.arg("--git-dir").arg(checkout.join(".git")).args(["config", "remote.origin.url"])).ok()?
            }
        };
        let mut url = url::Url::parse(url.trim()).ok()?;
        let _ = (url.set_username(""), url.set_password(None));
        url.as_str().parse().ok().filter(|address| address != self.address())
    }

    pub fn follow_move(&self) -> Result<()> {
        let moving = self.client.moving().with_context(|| self.conflict(&Feed::Foreign))?;
        let repointed = moving.repoint(self);
        // A client also fails for a single plugin, which the sync then tries by itself.
        if !matches!(self.feed(), Feed::Ours { .. }) {
            let advice = "it keeps the former address; if managed settings name that, have them exported again";
            repointed.context(advice)?;
            bail!(advice);
        }
        Ok(())
    }
}
