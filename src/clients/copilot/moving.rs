//! Copilot CLI takes a new URL for a marketplace once the user's settings name it.

use anyhow::Result;
use serde_json::Value;

use super::{Copilot, clones::CachedClone};
use crate::{
    clients::{
        laptop::{Driver, Laptop},
        moving::Moving,
        settings::git_source,
    },
    package::folder,
    platform::text_file::TextFile,
};

const MARKETPLACES: &str = "extraKnownMarketplaces";

impl Moving for Copilot {
    fn declared_feed(&self, driver: &Driver) -> Option<String> {
        let settings = Value::from(user_settings(driver).ok()?.json().ok()?);
        settings[MARKETPLACES][driver.marketplace()]["source"]["url"].as_str().map(Into::into)
    }

    fn repoint(&self, driver: &Driver) -> Result<()> {
        let former = driver.other_address().map(|address| address.to_string());
        let mut file = user_settings(driver)?;
        let mut settings = file.json()?;
        let entry = settings.get_mut(MARKETPLACES).and_then(|known| known.get_mut(driver.marketplace()));
        let Some(entry) = entry.and_then(Value::as_object_mut) else { return Ok(()) };
        entry.insert("source".into(), git_source(&driver.address().feed()));
        file.set_json(&settings)?;
        file.save()?;
        // No later recall would find the clones from the former address.
        for clone in CachedClone::all(&driver.home) {
            let workspace_url = clone.link().map(|link| link.workspace_url).or(clone.origin.strip_suffix(".git"));
            if workspace_url.is_some() && workspace_url == former.as_deref() {
                folder::remove(&clone.path)?;
            }
        }
        self.refresh(driver)
    }
}

fn user_settings(driver: &Driver) -> Result<TextFile> {
    TextFile::read(&driver.home.join("settings.json"))
}
