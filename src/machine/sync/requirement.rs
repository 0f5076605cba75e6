//! `--require NAME[@VERSION]`.

use std::str::FromStr;

use crate::{
    clients::laptop::Driver,
    package::{name::PluginName, version::VersionNumber},
    reports::sync::{Plan, PlannedPlugin},
};

#[derive(Clone)]
pub struct Requirement {
    pub name: PluginName,
    version: Option<VersionNumber>,
}

impl FromStr for Requirement {
    type Err = &'static str;

    fn from_str(raw: &str) -> Result<Self, Self::Err> {
        let (name, version) = raw.split_once('@').map_or((raw, None), |(name, version)| (name, Some(version)));
        let name = name.to_owned().try_into().ok();
        let version = version.map(VersionNumber::parse).transpose().ok();
        let required = name.zip(version).map(|(name, version)| Self { name, version });
        required.ok_or("write notes or notes@1.2.0, without the marketplace's name")
    }
}

impl Requirement {
    pub fn any_version_of(name: PluginName) -> Self {
        Self { name, version: None }
    }

    pub fn is_met_by(&self, due: &PlannedPlugin) -> bool {
        due.name == self.name && self.version.as_ref().is_none_or(|version| *version == due.version)
    }

    /// Why no client here could be given it.
    pub fn obstacle(&self, plan: &Plan, drivers: &[Driver], has_skills_dir: bool) -> Option<String> {
        let name = &self.name;
        let Some(due) = plan.due(name.as_str()) else {
            return Some(format!("{name} is required, but it is not shared with you, or does not exist."));
        };
        if let Some(wanted) = self.version.as_ref().filter(|_| !self.is_met_by(due)) {
            let given = &due.version;
            return Some(format!(
                "{name} {wanted} is required, but you are given {given}. A maintainer can pin you to it. To hold it in \
                 this repository, run `plugyard project add {name}@{wanted}`, and use `plugyard sync --locked`."
            ));
        }
        let is_loadable =
            has_skills_dir || drivers.iter().any(|driver| driver.program.is_some() && due.clients[driver.client]);
        (!is_loadable).then(|| format!("{name} is required, but no client on the PATH can load it."))
    }
}
