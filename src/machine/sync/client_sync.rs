//! One client's part of a sync. A failure is noted and the rest goes on, above all the deleting.

use std::{collections::BTreeSet, fs};

use anyhow::Result;

use super::{
    outcome::{Action, Change},
    requirement::Requirement,
    state::SyncState,
};
use crate::{
    clients::laptop::{CachedFolder, Driver, Feed, Installed},
    reports::sync::{Inventory, LocalCopy, Plan, PlannedPlugin},
};

pub struct ClientSync<'a> {
    driver: &'a Driver<'a>,
    has_added_marketplace: bool,
    /// Until this is so, nothing in its cache is ours to report or delete.
    is_ours: bool,
    /// With files, before the feed was taken.
    before: Vec<Installed>,
    /// `None` if the client could not be asked.
    listed: Option<Vec<Installed>>,
    /// The plugins whose failure is among the problems already.
    failed: Vec<String>,
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
}

impl<'a> ClientSync<'a> {
    /// Takes the current feed.
    pub fn begin(driver: &'a Driver, plan: &Plan, state: &mut SyncState) -> Self {
        let client = driver.client;
        let feed = driver.feed();
        let mut client_sync = Self {
            driver,
            has_added_marketplace: false,
            is_ours: matches!(feed, Feed::Ours { .. }),
            before: Vec::new(),
            listed: None,
            failed: Vec::new(),
            problems: Vec::new(),
            warnings: Vec::new(),
        };
        match feed {
            Feed::Absent if plan.ended.is_some() => {}
            Feed::Absent => {
                if client_sync.attempt(client.add_marketplace(driver)).is_some() {
                    client_sync.has_added_marketplace = true;
                    client_sync.is_ours = true;
                    state.choices.remove(driver.info.program);
                    client_sync.list();
                }
            }
            Feed::Ours { commit } if driver.program.is_none() && commit == plan.commit => {}
            Feed::Ours { .. } if driver.program.is_none() => {
                client_sync.complain(format!("It has an old feed, and {} is not on the PATH.", driver.info.program));
            }
            Feed::Ours { commit } => {
                client_sync.listed = client.list(driver).ok();
                client_sync.before = client_sync.with_files();
                if commit != plan.commit || client_sync.listed.is_none() {
                    // Codex also fails here for one linked plugin, which is then tried by itself.
                    let refreshed = client.refresh(driver);
                    if !client_sync.has_feed_of(plan) {
                        client_sync.attempt(refreshed);
                    }
                    client_sync.list();
                }
            }
            other => client_sync.complain(driver.conflict(&other)),
        }
        client_sync
    }

    /// Updates what is installed, and installs what is required, newly chosen or a new default.
    pub fn install(&mut self, plan: &Plan, required: &[Requirement], state: &mut SyncState) {
        let driver = self.driver;
        let client = self.driver.client;
        let Some(listed) = self.listed.clone().filter(|_| self.has_feed_of(plan)) else { return };
        let choices = state.choices.entry(driver.info.program.into()).or_default();
        let mut has_run = false;
        for due in plan.plugins.iter().filter(|due| due.clients[driver.client]) {
            let name = due.name.as_str();
            let own: Vec<&Installed> = listed.iter().filter(|installed| installed.name == name).collect();
            if own.is_empty() && choices.had.contains(name) {
                choices.removed.insert(name.into());
            }
            let is_wanted = if required.iter().any(|required| required.is_met_by(due)) {
                !own.iter().any(|installed| installed.is_enabled && installed.project.is_none())
            } else {
                state.selection.wants(due)
                    && own.is_empty()
                    && !choices.removed.contains(name)
                    && !client.is_switched_off(driver, name)
            };
            let updates = own.iter().filter(|installed| self.is_behind(installed, due));
            let mut results: Vec<_> = updates.map(|installed| client.update(driver, installed)).collect();
            results.extend(is_wanted.then(|| client.install(driver, name)));
            for result in results {
                has_run = true;
                if self.attempt(result.map_err(|error| error.context(driver.id(name)))).is_none() {
                    self.failed.push(name.into());
                }
            }
        }
        if has_run {
            self.list();
        }
        self.install_dependencies(plan);
        if let Some(listed) = &self.listed {
            choices.had = listed.iter().map(|own| own.name.clone()).filter(|name| plan.due(name).is_some()).collect();
            choices.removed.retain(|name| !choices.had.contains(name));
        }
    }

    /// Claude Code fetches them with an install, but not when an update brings a new one.
    fn install_dependencies(&mut self, plan: &Plan) {
        let driver = self.driver;
        let broken = self.installed().iter().filter(|own| own.is_enabled && !own.errors.is_empty());
        let needed = broken.filter_map(|own| plan.due(&own.name)).flat_map(|due| &due.needs);
        let is_missing =
            |name: &&String| plan.due(name).is_some() && !self.installed().iter().any(|own| own.name == **name);
        let missing: BTreeSet<&String> =
            needed.filter(is_missing).filter(|name| !driver.client.is_switched_off(driver, name)).collect();
        for name in &missing {
            self.attempt(driver.client.install(driver, name).map_err(|error| error.context(driver.id(name))));
        }
        if !missing.is_empty() {
            self.list();
        }
    }

    /// Deletes what the plan discards, checks the result, and says what has changed.
    pub fn finish(&mut self, plan: &Plan, required: &[Requirement], changes: &mut Vec<Change>) {
        let driver = self.driver;
        let mut cleared = self.cached();
        cleared.retain(|folder| {
            let cannot = |error| anyhow::Error::new(error).context(format!("cannot delete {}", folder.path.display()));
            plan.discard.contains(&folder.into())
                && self.attempt(fs::remove_dir_all(&folder.path).map_err(cannot)).is_some()
        });
        self.verify(plan, required);

        let client = driver.info.program;
        let label = driver.info.label;
        let mut note = |subject, action| changes.push(Change { client, label, subject, action });
        if self.has_added_marketplace {
            note(driver.marketplace().into(), Action::AddedMarketplace);
        }
        let after = self.with_files();
        let is_same = |a: &Installed, b: &Installed| (&a.name, &a.scope, &a.project) == (&b.name, &b.scope, &b.project);
        for now in &after {
            let version = now.version.clone();
            let action = match self.before.iter().find(|old| is_same(old, now)) {
                None => Action::Installed { version },
                Some(old) if old.version != version => Action::Updated { from: old.version.clone(), version },
                Some(old) if now.is_enabled && !old.is_enabled => Action::Enabled,
                Some(_) => continue,
            };
            note(driver.id(&now.name), action);
        }
        for old in self.before.iter().filter(|old| plan.due(&old.name).is_none() && !driver.has_files(old)) {
            cleared.retain(|folder| folder.path != old.folder);
            note(driver.id(&old.name), Action::Withdrawn { version: old.version.clone() });
        }
        cleared
            .into_iter()
            .for_each(|folder| note(driver.id(&folder.name), Action::Cleared { version: folder.version }));
    }

    /// A client can report success and have done nothing.
    fn verify(&mut self, plan: &Plan, required: &[Requirement]) {
        if !self.has_feed_of(plan) {
            if self.is_ours && self.problems.is_empty() {
                self.complain("It did not take the current feed. Run plugyard doctor.".into());
            }
            return;
        }
        let Some(listed) = self.listed.clone() else { return };
        for due in plan.plugins.iter().filter(|due| due.clients[self.driver.client]) {
            let name = due.name.as_str();
            let is_required = required.iter().any(|required| required.is_met_by(due));
            let id = self.driver.id(name);
            let own = || listed.iter().filter(|installed| installed.name == name);
            if self.failed.iter().any(|failed| failed == name) {
                continue;
            }
            if let Some(behind) = own().find(|installed| self.is_behind(installed, due)) {
                self.complain(format!("{id} stays at {}, though {} is due.", behind.version, due.served_as()));
            } else if let Some(error) = own().filter(|own| own.is_enabled).find_map(|own| own.errors.first()) {
                let complaint = format!("{}: {id} does not load: {error}", self.driver.info.label);
                if is_required { &mut self.problems } else { &mut self.warnings }.push(complaint);
            } else if is_required && !own().any(|installed| installed.is_enabled) {
                self.complain(format!("{id} is required, but its settings keep it disabled."));
            }
        }
    }

    pub fn add_to(&self, inventory: &mut Inventory) {
        inventory.installed.extend(self.with_files().iter().map(LocalCopy::from));
        inventory.cached.extend(self.cached().iter().map(LocalCopy::from));
    }

    /// Whether [`Self::add_to`] tells all that it has, or can get, of this workspace.
    pub fn is_accounted_for(&self, plan: &Plan) -> bool {
        if self.is_ours { self.has_feed_of(plan) } else { self.driver.feed() != Feed::Public }
    }

    pub fn installed(&self) -> &[Installed] {
        self.listed.as_deref().unwrap_or_default()
    }

    pub fn cached(&self) -> Vec<CachedFolder> {
        if self.is_ours { self.driver.cached() } else { Vec::new() }
    }

    fn with_files(&self) -> Vec<Installed> {
        self.installed().iter().filter(|installed| self.driver.has_files(installed)).cloned().collect()
    }

    fn is_behind(&self, installed: &Installed, due: &PlannedPlugin) -> bool {
        !installed.is_at(due.served_as()) && self.driver.client.can_update(installed)
    }

    fn has_feed_of(&self, plan: &Plan) -> bool {
        matches!(self.driver.feed(), Feed::Ours { commit } if commit == plan.commit)
    }

    fn list(&mut self) {
        self.listed = self.attempt(self.driver.client.list(self.driver));
    }

    fn attempt<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.complain(format!("{error:#}"))).ok()
    }

    fn complain(&mut self, problem: String) {
        self.problems.push(format!("{}: {problem}", self.driver.info.label));
    }
}
