//! The versions that a project's lock may hold: those that the caller may download, and that anyone could be given.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use serde::{Deserialize, Serialize};
use sqlx::{PgPool, types::Json};
use utoipa::ToSchema;

use crate::{
    access::{
        Caller, Principal,
        model::{Build, Plugin, STABLE, Version, VersionState},
    },
    clients::PerClient,
    package::{name::PluginName, source::dependencies::DependencyRange, version::VersionNumber},
    platform::{error::Result, words::wire_name},
};

pub const REVOKED: &str = "revoked";
pub const UNREADABLE: &str = "unreadable";
pub const WITHDRAWN: &str = "withdrawn";

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct LockableVersion {
    /// The author's.
    pub version: VersionNumber,
    /// The number that its files are served under.
    pub build: VersionNumber,
    pub clients: PerClient<bool>,
    /// The plugins of this workspace that it needs, each with the ranges that it asks for.
    pub needs: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LockedBuild {
    pub name: PluginName,
    /// The number that its files are served under.
    pub build: VersionNumber,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LockCheck {
    pub plugins: BTreeSet<LockedBuild>,
}

/// It has one of `lockable` and `obstacle`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct LockStatus {
    pub name: PluginName,
    pub build: VersionNumber,
    pub lockable: Option<LockableVersion>,
    /// A version's state, such as `recalled`; or `withdrawn`, `revoked` for the token, or `unreadable`, which is also
    /// said of what does not exist.
    pub obstacle: Option<String>,
}

/// The best first. That is the one that the caller is given and then the lower ones, so that a maintainer does not
/// lock what their team cannot read yet.
pub async fn of_plugin(db: &PgPool, caller: &Caller, name: &str) -> Result<Vec<LockableVersion>> {
    let plugin = caller.plugin(name)?;
    let given = caller.resolver().choice(plugin).map(|choice| choice.version).or_else(|| plugin.given_on(STABLE));
    let mut versions: Vec<&Version> = plugin.versions.iter().map(|version| &**version).collect();
    versions.retain(|version| obstacle(caller, plugin, version).is_none());
    versions.sort_by_key(|version| {
        let is_given = given.is_some_and(|given| given.id == version.id);
        let is_shunned = !version.is_good() || plugin.is_rolled_back(version);
        let is_ahead = given.is_some_and(|given| version.number > given.number);
        (!is_given, is_shunned, is_ahead, Reverse(version.number.clone()))
    });
    let builds: Vec<_> = versions.into_iter().map(|version| (version, &*version.build)).collect();
    describe(db, &caller.snapshot.workspace.name, &builds).await
}

/// Whether the caller may still have each.
pub async fn check(db: &PgPool, principal: &Principal, request: LockCheck) -> Result<Vec<LockStatus>> {
    if let Principal::Active(caller) = principal {
        caller.needs_no_limit()?;
    }
    let judge = |locked: &LockedBuild| match principal {
        Principal::Active(caller) => find(caller, locked),
        Principal::Revoked(_) => Err(REVOKED.to_owned()),
    };
    let found: Vec<_> = request.plugins.iter().map(judge).collect();
    let sound: Vec<_> = found.iter().flatten().copied().collect();
    let mut described = describe(db, &principal.snapshot().workspace.name, &sound).await?.into_iter();
    let statuses = request.plugins.into_iter().zip(found).map(|(LockedBuild { name, build }, found)| match found {
        Ok(_) => LockStatus { name, build, lockable: described.next(), obstacle: None },
        Err(obstacle) => LockStatus { name, build, lockable: None, obstacle: Some(obstacle) },
    });
    Ok(statuses.collect())
}

/// Or the obstacle.
fn find<'a>(caller: &'a Caller, locked: &LockedBuild) -> Result<(&'a Version, &'a Build), String> {
    let plugin = caller.snapshot.plugins.get(locked.name.as_str()).ok_or(UNREADABLE)?;
    let is_meant = |build: &Build| build.number == locked.build && build.state == VersionState::Released;
    let (version, build) = plugin.build(is_meant).ok_or(UNREADABLE)?;
    match obstacle(caller, plugin, version) {
        Some(obstacle) => Err(obstacle),
        None => Ok((&**version, &**build)),
    }
}

fn obstacle(caller: &Caller, plugin: &Plugin, version: &Version) -> Option<String> {
    let resolver = caller.resolver();
    if plugin.gives_out(version) && resolver.downloads(plugin, version) {
        None
    } else if !resolver.would_read(plugin, version) {
        Some(UNREADABLE.into())
    } else if version.is_served() && plugin.withholds(version) {
        Some(WITHDRAWN.into())
    } else if version.is_good() {
        Some(UNREADABLE.into())
    } else {
        Some(wire_name(version.state))
    }
}

async fn describe(db: &PgPool, workspace: &str, builds: &[(&Version, &Build)]) -> Result<Vec<LockableVersion>> {
    let needing = builds.iter().filter(|(version, _)| !version.dependencies.is_empty());
    let rows = sqlx::query!(
        r#"select build_id,
               coalesce(report->'contents'->'dependency_ranges', '[]') as "ranges!: Json<Vec<DependencyRange>>"
           from inspections
           where build_id = any($1)"#,
        &needing.map(|(_, build)| build.id.0).collect::<Vec<_>>()
    );
    let ranges: HashMap<_, _> = rows.fetch_all(db).await?.into_iter().map(|row| (row.build_id, row.ranges.0)).collect();
    let described = builds.iter().map(|(version, build)| {
        let ranges_for = |name: &String| {
            let ids = [name.clone(), format!("{name}@{workspace}")];
            let asked = ranges.get(&build.id.0).into_iter().flatten().filter(|each| ids.contains(&each.dependency));
            (name.clone(), asked.map(|each| each.range.clone()).collect())
        };
        LockableVersion {
            version: version.number.clone(),
            build: build.number.clone(),
            clients: build.offered_to,
            needs: version.dependencies.iter().map(ranges_for).collect(),
        }
    });
    Ok(described.collect())
}
