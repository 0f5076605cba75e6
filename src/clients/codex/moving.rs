//! Codex takes a marketplace from whatever URL the user's settings name, at its next upgrade.

use anyhow::Result;
use toml_edit::Item;

use super::Codex;
use crate::{
    clients::{
        laptop::{Driver, Laptop},
        moving::Moving,
    },
    platform::text_file::TextFile,
};

impl Moving for Codex {
    fn declared_feed(&self, driver: &Driver) -> Option<String> {
        let settings = user_settings(driver).ok()?.toml().ok()?;
        settings.get("marketplaces")?.get(driver.marketplace())?.get("source")?.as_str().map(Into::into)
    }

    fn repoint(&self, driver: &Driver) -> Result<()> {
        let mut file = user_settings(driver)?;
        let mut settings = file.toml()?;
        let marketplaces = settings.as_table_mut().get_mut("marketplaces").and_then(Item::as_table_like_mut);
        if let Some(entry) = marketplaces.and_then(|all| all.get_mut(driver.marketplace())?.as_table_like_mut()) {
            entry.insert("source", toml_edit::value(driver.address().feed()));
            // Codex 0.146 does not fetch while this is the feed's commit.
            entry.remove("last_revision");
        }
        file.set_text(settings.to_string());
        file.save()?;
        self.refresh(driver)
    }
}

pub(super) fn user_settings(driver: &Driver) -> Result<TextFile> {
    TextFile::read(&driver.home.join("config.toml"))
}
