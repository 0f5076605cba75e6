//! Keeps the skills of a member's plugins in a plain folder, for clients that have no marketplace.

mod folder;
mod names;

use std::{
    collections::BTreeSet,
    fs,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use reqwest::Method;

use self::{
    folder::{Contents, Marker, SkillSource},
    names::Placed,
};
use super::{
    export,
    sync::{
        self,
        outcome::{Action, Change, Outcome},
        state::{Selection, SyncState},
    },
};
use crate::{
    api_client::{ApiClient, login::Login},
    catalog::browse::VersionView,
    clients::{address::Address, laptop::Driver},
    package::paths,
    platform::environment,
    reports::sync::{LocalCopy, PlanRequest, PlannedPlugin},
};

/// What stands for the folder where a client would be named.
pub const ID: &str = "skills_dir";
pub const LABEL: &str = "Skills folder";

/// Remembers the folder, or with `None` forgets it. What was written to a former one is removed.
pub fn choose(login: &Login, folder: Option<&Path>, outcome: &mut Outcome) -> Result<()> {
    let address = &login.address;
    let folder = folder.map(|folder| prepare(login, folder)).transpose()?;
    let _turn = sync::state::wait_for_turn(address)?;
    let mut state = SyncState::load(address)?;
    if state.selection.skills_dir != folder {
        clear(address, &state.selection, outcome)?;
        state.selection.skills_dir = folder;
        state.save(address)?;
    }
    Ok(())
}

fn prepare(login: &Login, folder: &Path) -> Result<PathBuf> {
    // No shell expands it in `--skills-dir=~/skills`.
    let folder = match folder.strip_prefix("~") {
        Ok(rest) => environment::home()?.join(rest),
        Err(_) => path::absolute(folder)?,
    };
    if let Some(conflict) = conflict(&Driver::all(&login.address, None, &login.token)?, &folder) {
        bail!(conflict);
    }
    fs::create_dir_all(&folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    Ok(folder)
}

fn conflict(drivers: &[Driver], folder: &Path) -> Option<String> {
    let doubles = |driver: &&Driver| driver.program.is_some() && driver.client.doubles_skills_in(driver, folder);
    let label = drivers.iter().find(doubles)?.info.label;
    let folder = folder.display();
    Some(format!(
        "{label} reads {folder} and has the plugins too, so it would load each skill twice. Name another folder."
    ))
}

/// Removes all of the workspace's skills.
pub fn clear(address: &Address, selection: &Selection, outcome: &mut Outcome) -> Result<()> {
    let Some(root) = &selection.skills_dir else { return Ok(()) };
    let before = copies(address, selection)?;
    for marker in Contents::read(root, &selection.addresses(address))?.own {
        marker.remove(root)?;
    }
    outcome.changes.extend(
        before.into_iter().map(|copy| change(address, &copy.name, Action::Uninstalled { version: copy.version })),
    );
    Ok(())
}

/// The versions that have skills in the folder.
pub fn copies(address: &Address, selection: &Selection) -> Result<BTreeSet<LocalCopy>> {
    let Some(root) = &selection.skills_dir else { return Ok(BTreeSet::new()) };
    Ok(Contents::read(root, &selection.addresses(address))?.own.iter().map(Marker::copy).collect())
}

/// Brings the folder in step, if there is one. Returns what it then holds.
pub fn keep(
    login: &Login,
    drivers: &[Driver],
    state: &SyncState,
    outcome: &mut Outcome,
) -> Result<BTreeSet<LocalCopy>> {
    let selection = &state.selection;
    let Some(root) = &selection.skills_dir else { return Ok(BTreeSet::new()) };
    let address = &login.address;
    let server = login.client()?;
    let mut contents = Contents::read(root, &selection.addresses(address))?;
    let before: BTreeSet<LocalCopy> = contents.own.iter().map(Marker::copy).collect();
    let plan = sync::ask(&server, &PlanRequest { names: state.wanted_names(), copies: before.clone() })?;
    let wanted: Vec<_> = plan.plugins.iter().filter(|due| !selection.declined.contains(due.name.as_str())).collect();
    outcome.warnings.extend(conflict(drivers, root));

    // What is taken back goes first, whatever fails afterwards.
    let mut run = Run { login, server: &server, root, problems: Vec::new() };
    let is_wanted = |marker: &Marker| wanted.iter().any(|due| due.name.as_str() == marker.plugin());
    let gone = contents.own.extract_if(.., |marker| !is_wanted(marker) || plan.discard.contains(&marker.copy()));
    for marker in gone {
        run.attempt(marker.plugin(), marker.remove(root));
    }
    run.update(&wanted, &contents);
    outcome.problems.append(&mut run.problems);

    let after = copies(address, selection)?;
    for LocalCopy { name, version } in after.difference(&before).cloned() {
        let action = match before.iter().find(|old| old.name == name) {
            Some(old) => Action::Updated { from: old.version.clone(), version },
            None => Action::Installed { version },
        };
        outcome.changes.push(change(address, &name, action));
    }
    for LocalCopy { name, version } in before.iter().filter(|old| after.iter().all(|now| now.name != old.name)).cloned()
    {
        let is_withdrawn = plan.discard.iter().any(|copy| copy.name == name);
        let action = if is_withdrawn { Action::Withdrawn { version } } else { Action::Uninstalled { version } };
        outcome.changes.push(change(address, &name, action));
    }
    Ok(after)
}

fn change(address: &Address, plugin: &str, action: Action) -> Change {
    Change { client: ID, label: LABEL, subject: format!("{plugin}@{}", address.name), action }
}

/// One plugin's failure is noted, and the others go on.
struct Run<'a> {
    login: &'a Login,
    server: &'a ApiClient,
    root: &'a Path,
    problems: Vec<String>,
}

impl Run<'_> {
    fn update(&mut self, wanted: &[&PlannedPlugin], contents: &Contents) {
        let mut skills = Vec::new();
        let mut known = Vec::new();
        for &due in wanted {
            let written = contents.of(due.name.as_str());
            let listed = self.attempt(due.name.as_str(), self.skills_of(due, &written));
            known.extend(listed.is_some().then_some(due));
            // Without a list, what it has stays, and keeps its names.
            skills.extend(listed.unwrap_or_else(|| written.iter().map(|marker| marker.skill.source.clone()).collect()));
        }
        let placed = names::assign(&self.login.address.name, skills, contents);

        // Every download comes before any removal, and every removal before any write, since a name can change hands.
        let mut downloads = Vec::new();
        for due in known {
            let name = due.name.as_str();
            let own: Vec<&Placed> = placed.iter().filter(|skill| skill.source.plugin == name).collect();
            let written = contents.of(name);
            let is_there =
                |skill: &&Placed| written.iter().any(|marker| marker.skill == **skill && marker.is_whole(self.root));
            if written.len() != own.len() || !is_current(due, &written) || !own.iter().all(is_there) {
                downloads.extend(self.attempt(name, self.download(due)).map(|download| (due, own, written, download)));
            }
        }
        for marker in downloads.iter().flat_map(|(_, _, written, _)| written) {
            self.attempt(marker.plugin(), marker.remove(self.root));
        }
        for (due, own, _, download) in &downloads {
            for &skill in own {
                let marker = Marker::new(&self.login.address, due, skill.clone(), own.len());
                self.attempt(due.name.as_str(), marker.write(self.root, download.path(), own));
            }
        }
    }

    fn skills_of(&self, due: &PlannedPlugin, written: &[&Marker]) -> Result<Vec<SkillSource>> {
        if !written.is_empty() && is_current(due, written) {
            return Ok(written.iter().map(|marker| marker.skill.source.clone()).collect());
        }
        let path = ["plugins", due.name.as_str(), "versions", &due.version.to_string()];
        let version: VersionView = self.server.call(Method::GET, &path)?;
        let loading =
            version.report.contents.skills.into_iter().filter(|skill| skill.loads_in.clients().next().is_some());
        let all: Vec<SkillSource> = loading
            .map(|skill| SkillSource {
                plugin: due.name.to_string(),
                path: paths::parent(&skill.path).into(),
                name: skill.name,
            })
            .collect();
        // A skill inside another is that one's reference material, unless the other is the whole plugin.
        let is_inside_another =
            |skill: &SkillSource| all.iter().any(|outer| skill.path.starts_with(&format!("{}/", outer.path)));
        Ok(all.iter().filter(|skill| !is_inside_another(skill)).cloned().collect())
    }

    fn download(&self, due: &PlannedPlugin) -> Result<tempfile::TempDir> {
        let folder = tempfile::tempdir()?;
        let url = format!("{}/plugins/{}/{}.git", self.login.address, due.name, due.served_as());
        export::check_out(self.login, &url, folder.path())?;
        Ok(folder)
    }

    fn attempt<T>(&mut self, plugin: &str, result: Result<T>) -> Option<T> {
        let id = format!("{plugin}@{}", self.login.address.name);
        result.map_err(|error| self.problems.push(format!("{LABEL}: {id}: {error:#}"))).ok()
    }
}

/// Whether these are all the skills of the version that is due.
fn is_current(due: &PlannedPlugin, written: &[&Marker]) -> bool {
    written.iter().all(|marker| marker.version == due.served_as().to_string() && marker.skill_count == written.len())
}
