//! `plugyard sync --locked`: makes the clients load the lock in the project, or fails.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, bail, ensure};
use serde::Serialize;

use super::{
    index::{Index, Project},
    lock::{self, Lock},
    manifest::Manifest,
    solver::{Demand, Solution},
    store::Store,
    upkeep,
};
use crate::{
    api_client::{ApiClient, login::Login},
    catalog::lockable::LockedBuild,
    clients::{
        ClientId,
        laptop::{Driver, Feed},
        project::{LockedSet, Projects, lock_named_in, workspace_of},
    },
    machine::sync::{
        self,
        outcome::{Action, Change, Outcome},
    },
    platform::text_file::TextFile,
    reports::sync::Inventory,
};

const IF_RESTRICTED: &str = "If managed settings allow only certain marketplaces, they forbid a lock's too.";

#[derive(Default, Serialize)]
pub struct Installation {
    pub path: PathBuf,
    /// The lock's.
    pub plugins: BTreeSet<LockedBuild>,
    /// The project's files that changed.
    pub written: Vec<&'static str>,
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// One client's part.
struct Target<'a> {
    driver: &'a Driver<'a>,
    projects: &'static dyn Projects,
    set: LockedSet<'a>,
    /// Merged, and not saved yet.
    settings: TextFile,
    /// The marketplace that they named before.
    named_lock: Option<String>,
}

/// With `may_trust`, a client may be told to trust the project whatever its settings do.
pub fn run(may_trust: bool) -> Result<Installation> {
    let root = super::find_root()?;
    let (manifest, manifest_file) = Manifest::read(&root)?;
    Manifest::must_exist(&manifest_file)?;
    let lock_file = Lock::file(&root)?;
    ensure!(lock_file.path.exists(), "there is no {}; make it with: plugyard project update", lock::FILE);
    let lock = Lock::parse(&lock_file)?;

    let login = super::login_for(manifest.workspace.as_deref())?;
    let address = &login.address;
    let server = login.client()?;
    let drivers = Driver::all(address, None, &login.token)?;
    let _turn = sync::state::wait_for_turn(address)?;
    let mut index = Index::open()?;
    let mut done = Installation { path: root, plugins: lock.builds(), ..Installation::default() };
    upkeep::tend(&mut index, &server, address, &drivers, &mut done.outcome)?;

    if let Some(solution) = judge(&server, &lock, &mut done.outcome)? {
        let installer = Installer { login: &login, drivers: &drivers, manifest: &manifest, lock: &lock, may_trust };
        let installed =
            check_is_current(&manifest, &solution).and_then(|()| installer.run(&solution, &mut index, &mut done));
        done.outcome.problems.extend(installed.err().map(|error| format!("{error:#}")));
    }
    if let Err(error) = upkeep::remove_unused(&index, &drivers) {
        done.outcome.warnings.push(format!("an earlier lock's marketplace stays for now: {error:#}"));
    }
    // Only a plain sync can say what a client has from the member's feed.
    let only_projects = drivers.iter().any(|driver| driver.feed() != Feed::Absent);
    let inventory = Inventory { in_projects: index.copies(address), only_projects, ..Inventory::default() };
    if let Err(error) = sync::confirm(&server, &inventory) {
        done.outcome.warnings.push(format!("the reports do not know of this project yet: {error:#}"));
    }
    Ok(done)
}

/// What the server says of each locked version. `None` if any cannot be had.
fn judge(server: &ApiClient, lock: &Lock, outcome: &mut Outcome) -> Result<Option<Solution>> {
    let mut solution = Solution::new();
    for status in upkeep::check(server, lock.builds())? {
        outcome.problems.extend(upkeep::complaint(&status));
        solution.extend(status.lockable.map(|version| (status.name, version)));
    }
    for (name, locked) in &lock.plugins {
        let is_mislabelled = solution.get(name).is_some_and(|found| found.version != locked.version);
        ensure!(
            !is_mislabelled,
            "{} names another version's build for {name}; run: plugyard project update {name}",
            lock::FILE
        );
    }
    ensure!(
        solution.len() == lock.plugins.len() || !outcome.problems.is_empty(),
        "the server left a plugin unanswered"
    );
    Ok(outcome.problems.is_empty().then_some(solution))
}

/// The lock must hold what the manifest asks for, what that needs, and nothing else.
fn check_is_current(manifest: &Manifest, solution: &Solution) -> Result<()> {
    let of_project = manifest.plugins.iter().map(|(name, range)| Demand::of_project(name, Some(range.clone())));
    let mut unchecked: Vec<Demand> = of_project.collect();
    let mut needed = BTreeSet::new();
    while let Some(demand) = unchecked.pop() {
        let name = &demand.name;
        let Some(version) = solution.get(name).filter(|version| demand.admits(version)) else {
            let held = solution.get(name).map_or("none".into(), |version| version.version.to_string());
            let culprit = demand.asker().unwrap_or(name);
            bail!("{}, but {} has {held}. Run: plugyard project update {culprit}", demand.in_words(), lock::FILE);
        };
        if needed.insert(name.clone()) {
            unchecked.extend(Demand::all_of(name, version)?);
        }
    }
    match solution.keys().find(|name| !needed.contains(*name)) {
        Some(name) => bail!("{} has {name}, which nothing needs. Run: plugyard project update {name}", lock::FILE),
        None => Ok(()),
    }
}

struct Installer<'a> {
    login: &'a Login,
    drivers: &'a [Driver<'a>],
    manifest: &'a Manifest,
    lock: &'a Lock,
    may_trust: bool,
}

impl Installer<'_> {
    /// The project's settings change last, so a failure before that leaves it loading what it did.
    fn run(&self, solution: &Solution, index: &mut Index, done: &mut Installation) -> Result<()> {
        let root = done.path.clone();
        let store = Store::named(&self.lock.marketplace(&self.login.address.name))?;
        let targets = self.targets(&root, &store, solution)?;
        let mut present: Vec<&Target> = targets.iter().filter(|target| target.driver.program.is_some()).collect();
        ensure!(!present.is_empty(), ClientId::none_on_path());
        // One that is too old does not keep the lock from the others.
        present.retain(|Target { driver, projects, .. }| {
            let refusal = projects.check_version(driver).err();
            done.outcome.problems.extend(refusal.iter().map(|error| format!("{}: {error:#}", driver.info.label)));
            refusal.is_none()
        });
        self.warn_of_what_cannot_load(solution, &mut done.outcome);

        index.restore(&store.name, &self.lock.builds())?;
        let has_downloaded = store.fill(self.login, &self.lock.plugins, solution)?;
        for Target { driver, projects, set, .. } in present.iter().filter(|target| !target.set.plugins.is_empty()) {
            let installed = projects.install_set(driver, set);
            installed.map_err(|error| anyhow!("{}: {error:#}. {IF_RESTRICTED}", driver.info.label))?;
        }
        let is_new = self.record(&root, &store, &targets, index, &mut done.outcome)?;
        for target in &targets {
            if target.settings.save()? {
                done.written.push(target.projects.settings_path());
            }
        }
        for target in present {
            self.activate(target, is_new || has_downloaded, &mut done.outcome);
        }
        Ok(())
    }

    /// A client that is not here is left out, unless a colleague's settings for it would fall behind the lock.
    fn targets<'a>(&'a self, root: &'a Path, store: &'a Store, solution: &Solution) -> Result<Vec<Target<'a>>> {
        let mut targets = Vec::new();
        for driver in self.drivers {
            let Some(projects) = driver.client.projects() else { continue };
            let label = driver.info.label;
            ensure!(
                !driver.has_home_in(root),
                "{label} has its own settings in this folder, so it cannot be a project"
            );
            let mut settings = TextFile::read_within(root, projects.settings_path())?;
            let named_lock = lock_named_in(&settings);
            if driver.program.is_none() && named_lock.is_none() {
                continue;
            }
            let offered = solution.iter().filter(|(_, version)| version.clients[driver.client]);
            let plugins: Vec<_> = offered.map(|(name, version)| (name.clone(), version.build.to_string())).collect();
            let mut shadowed: BTreeSet<String> = plugins.iter().map(|(name, _)| name.to_string()).collect();
            if self.manifest.exclusive {
                shadowed.extend(driver.cached().into_iter().map(|folder| folder.name));
            }
            let set = LockedSet {
                root,
                workspace: &self.login.address.name,
                marketplace: &store.name,
                folder: &store.folder,
                plugins,
                shadowed: shadowed.into_iter().collect(),
            };
            projects.merge(&mut settings, &set)?;
            targets.push(Target { driver, projects, set, settings, named_lock });
        }
        Ok(targets)
    }

    fn warn_of_what_cannot_load(&self, solution: &Solution, outcome: &mut Outcome) {
        for driver in self.drivers.iter().filter(|driver| driver.program.is_some()) {
            let label = driver.info.label;
            if driver.client.projects().is_none() {
                outcome.warnings.push(format!("{label}: it cannot be given a project's plugins."));
                continue;
            }
            for (name, version) in solution.iter().filter(|(_, version)| !version.clients[driver.client]) {
                outcome.warnings.push(format!("{label}: {name} {} has nothing that it can load.", version.version));
            }
        }
    }

    /// Puts the project on record, with what its plugins kept under its last lock. Returns whether the lock is new to it.
    fn record(
        &self,
        root: &Path,
        store: &Store,
        targets: &[Target],
        index: &mut Index,
        outcome: &mut Outcome,
    ) -> Result<bool> {
        let earlier = index.projects.iter().find(|project| project.root == root).map(|own| own.marketplace.clone());
        let is_new = earlier.as_ref() != Some(&store.name);
        let address = &self.login.address;
        for Target { driver, projects, set, named_lock, .. } in targets.iter().filter(|_| is_new) {
            // A project that was moved is not on record. Its settings are not trusted, so their word only gets a copy.
            let named =
                named_lock.as_ref().filter(|name| **name != store.name && workspace_of(name) == Some(set.workspace));
            let is_on_record = earlier.is_some();
            if let Some(earlier) = earlier.as_ref().or(named) {
                let is_shared = index.projects.iter().any(|own| own.root != root && own.marketplace == *earlier);
                for [left, used] in driver.carry_data(earlier, &store.name, is_shared || !is_on_record)? {
                    outcome.warnings.push(format!(
                        "{}: this lock has data in {} already. What the project had stays in {}.",
                        driver.info.label,
                        used.display(),
                        left.display()
                    ));
                }
                projects.carry_options(driver, set, earlier)?;
            }
            projects.carry_options(driver, set, &address.name)?;
        }
        index.projects.retain(|project| project.root != root);
        index.projects.push(Project {
            root: root.into(),
            address: address.to_string(),
            marketplace: store.name.clone(),
            plugins: self.lock.builds(),
            taken_out: BTreeMap::new(),
        });
        index.save()?;
        Ok(is_new)
    }

    fn activate(&self, target: &Target, is_new: bool, outcome: &mut Outcome) {
        let Target { driver, projects, set, .. } = target;
        let label = driver.info.label;
        for (name, _) in &set.plugins {
            let caveat = projects.caveat(&set.folder_of(name));
            outcome.warnings.extend(caveat.map(|caveat| format!("{label}: {name} {caveat}.")));
        }
        let mut note =
            |subject, action| outcome.changes.push(Change { client: driver.info.program, label, subject, action });
        match projects.activate(driver, set, self.may_trust) {
            Ok(has_trusted) => {
                if has_trusted {
                    note(set.root.display().to_string(), Action::Trusted);
                }
                for (name, version) in set.plugins.iter().filter(|_| is_new || has_trusted) {
                    note(name.to_string(), Action::Installed { version: version.clone() });
                }
            }
            Err(error) => outcome.problems.push(format!("{label}: {error:#}")),
        }
    }
}
