//! Claude Code takes a new URL for a marketplace once the user's settings name it.

use anyhow::Result;
use serde_json::{Value, json};

use super::Claude;
use crate::{
    clients::{laptop::Driver, moving::Moving},
    platform::text_file::TextFile,
};

const MARKETPLACES: &str = "extraKnownMarketplaces";

impl Moving for Claude {
    fn declared_feed(&self, driver: &Driver) -> Option<String> {
        let settings = Value::from(user_settings(driver).ok()?.json().ok()?);
        settings[MARKETPLACES][driver.marketplace()]["source"]["url"].as_str().map(Into::into)
    }

    fn repoint(&self, driver: &Driver) -> Result<()> {
        let feed = driver.address().feed();
        let mut file = user_settings(driver)?;
        let mut settings = file.json()?;
        let entry = settings.get_mut(MARKETPLACES).and_then(|known| known.get_mut(driver.marketplace()));
        if let Some(entry) = entry.and_then(Value::as_object_mut) {
            entry.insert("source".into(), json!({ "source": "git", "url": feed }));
        }
        file.set_json(&settings)?;
        file.save()?;
        driver.run(&["plugin", "marketplace", "add", &feed, "--json"]).map(drop)
    }
}

pub(super) fn user_settings(driver: &Driver) -> Result<TextFile> {
    TextFile::read(&driver.home.join("settings.json"))
}
