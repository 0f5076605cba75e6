//! Serves today's translation of versions that an earlier translator got differently.

use std::{collections::HashMap, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::types::Json;
use tracing::Instrument;
use utoipa::{IntoParams, ToSchema};

use super::{
    Inspection, NewBuild, refresh,
    retranslate::{Difference, StoredVersion},
};
use crate::{
    access::{
        Caller, Change, Credential, Event, Registry, Snapshot,
        model::{BuildId, Plugin, ReviewPolicy, Version, VersionState},
        permission::Rebuilder,
        resolver::Resolver,
    },
    catalog::{
        orphans,
        prepare::{self, ObjectsSummary},
        quota, stored,
    },
    package::{
        name::PluginName,
        powers::{Power, PowerKind},
        version::VersionNumber,
    },
    platform::{
        error::{Code, Result},
        random_hex,
        words::{count, shorten},
    },
};

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RebuildOptions {
    /// Only this plugin, which its maintainers may ask for too.
    pub plugin: Option<String>,
    /// Say what would be rebuilt, and change nothing.
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Rebuild {
    pub plugin: PluginName,
    pub version: VersionNumber,
    /// The number that clients get the new build under.
    pub build: VersionNumber,
    /// `released`, or `held` if it waits for an admin.
    pub state: VersionState,
    pub held_because: Vec<String>,
    /// How many members are given this version now.
    pub members: usize,
    #[serde(flatten)]
    pub difference: Difference,
}

/// A build whose objects are in storage.
struct Prepared {
    replaces: BuildId,
    storage_key: String,
    objects: ObjectsSummary,
    inspection: Inspection,
}

pub fn in_words(rebuilds: &[Rebuild]) -> String {
    let held = rebuilds.iter().filter(|rebuild| rebuild.state == VersionState::Held).count();
    match (rebuilds.len(), held) {
        (0, _) => "There is nothing to rebuild.".into(),
        (all, 0) => format!("Rebuilt {}. Clients take each at their next update.", count(all, "version")),
        (all, held) => {
            format!("Rebuilt {}, with {held} held until a reviewer approves the new build.", count(all, "version"))
        }
    }
}

/// What a rebuild would do, by plugin and version. It passes over versions that nobody can be given, and those
/// that have a new build waiting for review.
pub async fn preview(registry: &Registry, rebuilder: &Rebuilder) -> Result<Vec<Rebuild>> {
    let caller = rebuilder.caller();
    let snapshot = &caller.snapshot;
    let stale = refresh::stale_builds(&registry.db, snapshot.workspace.id).await?;
    let mut known = known_differences(registry, snapshot).await?;
    let mut rebuilds = Vec::new();
    for plugin in snapshot.plugins.values().filter(|plugin| rebuilder.covers(plugin)) {
        for version in plugin.versions.iter().filter(|version| version.is_served() && !plugin.awaits_review(version)) {
            let found = if stale.contains_key(&version.build.id) {
                let inspection = refresh::inspect(registry, &snapshot.workspace, plugin, version).await?;
                inspection.difference.map(|difference| (difference, inspection.report.powers))
            } else {
                known.remove(&version.build.id)
            };
            let Some((difference, powers)) = found else { continue };
            let Some(build) = next_number(plugin, version) else { continue };
            let held_because = reasons_to_hold(snapshot.workspace.review, &difference, &powers);
            rebuilds.push(Rebuild {
                plugin: plugin.name.clone(),
                version: version.number.clone(),
                build,
                state: if held_because.is_empty() { VersionState::Released } else { VersionState::Held },
                held_because,
                members: recipients(caller, plugin, version),
                difference,
            });
        }
    }
    Ok(rebuilds)
}

/// All in one transaction, so that each member's feed changes once.
pub async fn run(registry: Arc<Registry>, rebuilder: Rebuilder) -> Result<Vec<Rebuild>> {
    let run = async move {
        let rebuilds = preview(&registry, &rebuilder).await?;
        let mut prepared = Vec::new();
        for rebuild in &rebuilds {
            prepared.push(store_objects(&registry, &rebuilder.caller().snapshot, rebuild).await?);
        }
        record(&registry, &rebuilder, &rebuilds, &prepared).await?;
        Ok(rebuilds)
    };
    // A task of its own runs to the end, even if a proxy tires of waiting.
    tokio::spawn(run.in_current_span()).await?
}

async fn known_differences(
    registry: &Registry,
    snapshot: &Snapshot,
) -> Result<HashMap<BuildId, (Difference, Vec<Power>)>> {
    let rows = sqlx::query!(
        r#"select build_id, difference as "difference!: Json<Difference>",
               report->'powers' as "powers!: Json<Vec<Power>>"
           from inspections
           join builds b on b.id = build_id
           join plugins p on p.id = plugin_id
           where workspace_id = $1 and difference is not null"#,
        snapshot.workspace.id.0
    );
    let rows = rows.fetch_all(&registry.db).await?;
    Ok(rows.into_iter().map(|row| (BuildId(row.build_id), (row.difference.0, row.powers.0))).collect())
}

/// The first that no version or build of the plugin has. `None` where the version's own leaves no room.
fn next_number(plugin: &Plugin, version: &Version) -> Option<VersionNumber> {
    let mut numbers = (version.builds().count() + 1..).map_while(|build| version.number.with_build(build).ok());
    numbers.find(|number| plugin.build(|build| build.number.key() == number.key()).is_none())
}

/// The author's files are as they were reviewed. But a new build can start what the old one failed to, so every
/// power of the version counts as new.
fn reasons_to_hold(policy: ReviewPolicy, difference: &Difference, powers: &[Power]) -> Vec<String> {
    // No build changes what prose tells the model.
    let powers: Vec<&Power> = powers.iter().filter(|power| power.kind != PowerKind::FetchedCode).collect();
    let mut reasons = Vec::new();
    if policy == ReviewPolicy::All {
        reasons.push("This workspace reviews every version.".into());
    }
    if policy != ReviewPolicy::Off && !powers.is_empty() {
        let paths: Vec<&str> = difference.files.iter().map(|file| file.path.as_str()).collect();
        reasons.push(format!(
            "The new build changes {}, and so may start what did not start before. The version has {}.",
            shorten(&paths.join(", "), 300),
            count(powers.len(), "power")
        ));
    }
    reasons
}

fn recipients(caller: &Caller, plugin: &Plugin, version: &Version) -> usize {
    let snapshot = &caller.snapshot;
    let choices =
        snapshot.members.values().filter_map(|member| Resolver::new(snapshot, Some(member), caller.now).choice(plugin));
    choices.filter(|choice| choice.version.id == version.id).count()
}

/// Objects that no build claims in the end are collected later.
async fn store_objects(registry: &Registry, snapshot: &Snapshot, rebuild: &Rebuild) -> Result<Prepared> {
    let plugin = &snapshot.plugins[&rebuild.plugin];
    let version = plugin.version(&rebuild.version).expect("it is from this snapshot");
    let source = StoredVersion::open(registry, &snapshot.workspace, plugin, version).await?;
    let package = source.translate_as(&rebuild.build).await?;
    let objects = prepare::objects(registry, snapshot.workspace.requester(), &package.served, &package.report).await?;
    let storage_key = format!("{}/{}", snapshot.workspace.name, random_hex(16)?);
    orphans::announce(&registry.db, &storage_key).await?;
    registry.storage.put(&stored::objects_key(&storage_key), objects.file).await?;
    Ok(Prepared {
        replaces: version.build.id,
        storage_key,
        objects: objects.summary,
        inspection: source.inspection_of(package),
    })
}

async fn record(registry: &Registry, rebuilder: &Rebuilder, rebuilds: &[Rebuild], prepared: &[Prepared]) -> Result<()> {
    let permit = |caller: &Caller| caller.as_rebuilder(rebuilder.plugin());
    let (mut change, renewed) = Change::begin_as(&registry.snapshots, rebuilder.caller(), permit).await?;
    let snapshot = &renewed.caller().snapshot;
    if !prepared.is_empty() {
        quota::check(change.db(), snapshot.workspace.id, prepared.iter().map(|build| build.objects.size).sum()).await?;
    }

    let mut events = Vec::new();
    for (rebuild, prepared) in rebuilds.iter().zip(prepared) {
        let plugin = &snapshot.plugins[&rebuild.plugin];
        let version = plugin.version(&rebuild.version).expect("a version's row stays");
        let is_as_previewed = version.is_served()
            && version.build.id == prepared.replaces
            && next_number(plugin, version).as_ref() == Some(&rebuild.build)
            && snapshot.workspace.review == rebuilder.caller().snapshot.workspace.review;
        if !is_as_previewed {
            let message =
                format!("{} {} has changed meanwhile, so nothing was rebuilt. Try again.", plugin.name, version.number);
            return Err(Code::VersionConflict.because(message));
        }
        orphans::claim(change.db(), &prepared.storage_key).await?;
        let build = NewBuild {
            plugin: plugin.id,
            version: version.id,
            number: &rebuild.build,
            storage_key: &prepared.storage_key,
            objects: &prepared.objects,
            held_because: &rebuild.held_because,
            built_by: change.caller.member().ok_or_else(Credential::missing)?.id,
        };
        build.insert(&mut change, &prepared.inspection).await?;
        let details = json!({ "version": rebuild.version, "build": rebuild.build, "state": rebuild.state });
        events.push(Event::new("version.rebuild", plugin.name.as_str(), details));
    }
    change.commit_all(events).await
}
