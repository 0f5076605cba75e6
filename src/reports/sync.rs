//! The server's side of `plugyard sync`: what a machine should have, and its word on what it has.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use utoipa::ToSchema;

use crate::{
    access::{
        Caller, Principal, Snapshot,
        model::{Plugin, Version},
        token_hash,
    },
    clients::PerClient,
    git::ObjectId,
    identity::expiry,
    package::{name::PluginName, version::VersionNumber},
    platform::error::Result,
};

/// A version on a machine, as a client names it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LocalCopy {
    pub name: String,
    pub version: String,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = Inquiry)]
pub struct PlanRequest {
    /// The plugins to tell of, besides the caller's defaults.
    pub names: BTreeSet<String>,
    /// The copies to judge.
    pub copies: BTreeSet<LocalCopy>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Plan {
    pub feed_url: String,
    /// Of the caller's feed.
    pub commit: String,
    /// Why the token opens nothing any more, if so.
    pub ended: Option<String>,
    /// When the token expires, if that is within 14 days and it is no CI job's.
    pub expires_soon: Option<DateTime<Utc>>,
    /// Those that the workspace serves.
    #[serde(default = "PerClient::required")]
    pub clients: PerClient<bool>,
    /// A name that is missing here is not in the caller's feed.
    pub plugins: Vec<PlannedPlugin>,
    /// The copies that were recalled or withdrawn, or that the caller was never given.
    pub discard: BTreeSet<LocalCopy>,
    /// Where uses are counted: the key with which a client reports them. It can do nothing else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reporting_key: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Due)]
pub struct PlannedPlugin {
    pub name: PluginName,
    /// The author's.
    pub version: VersionNumber,
    /// What the clients know it as, if that is another number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<VersionNumber>,
    pub default: bool,
    pub clients: PerClient<bool>,
    /// The plugins that Claude Code needs beside it.
    pub needs: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Inventory {
    pub installed: BTreeSet<LocalCopy>,
    /// No longer installed, but still in a client's cache.
    pub cached: BTreeSet<LocalCopy>,
    /// Downloaded apart from the feed: for a project's lock, or for the skills folder.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub in_projects: BTreeSet<LocalCopy>,
    /// Whether the machine has more than it says. Its projects' versions are then added to its last word.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_projects: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Handover {
    /// The token that the machine had until now.
    pub former_token: String,
}

impl PlannedPlugin {
    pub fn served_as(&self) -> &VersionNumber {
        self.build.as_ref().unwrap_or(&self.version)
    }
}

impl Plan {
    pub fn due(&self, name: &str) -> Option<&PlannedPlugin> {
        self.plugins.iter().find(|due| due.name.as_str() == name)
    }
}

pub async fn plan(db: &PgPool, principal: &Principal, feed: (String, ObjectId), request: PlanRequest) -> Result<Plan> {
    let feed_url = feed.0;
    let commit = feed.1.to_string();
    let clients = principal.snapshot().workspace.clients;
    let caller = match principal {
        Principal::Active(caller) => caller,
        Principal::Revoked(revoked) => {
            let ended = Some(revoked.refusal().message);
            return Ok(Plan {
                feed_url,
                commit,
                clients,
                ended,
                expires_soon: None,
                plugins: Vec::new(),
                discard: request.copies,
                reporting_key: None,
            });
        }
    };
    let view = caller.resolver().view();
    let asked = view.filter(|choice| choice.is_default || request.names.contains(choice.plugin.name.as_str()));
    let plugins = caller.resolver().with_dependencies(asked).into_iter();
    let plugins = plugins.map(|choice| PlannedPlugin {
        name: choice.plugin.name.clone(),
        version: choice.version.number.clone(),
        build: choice.version.later_build_number().cloned(),
        default: choice.is_default,
        clients: choice.version.build.offered_to,
        needs: choice.version.dependencies.to_vec(),
    });
    let plugins = plugins.collect();
    let reporter = caller.token().filter(|_| caller.snapshot.workspace.counting_since.is_some());
    let reporting_key = reporter.map(|token| token.reporting_key());
    let expires_soon = caller.token().and_then(|token| expiry::near_end(token, caller.now));
    Ok(Plan {
        feed_url,
        commit,
        clients,
        ended: None,
        expires_soon,
        plugins,
        reporting_key,
        discard: discarded(db, caller, request.copies).await?,
    })
}

/// An outdated copy stays, since a running session may use it. One that is hidden from the caller is judged as an
/// absent one is, unless they were sent it once.
async fn discarded(db: &PgPool, caller: &Caller, copies: BTreeSet<LocalCopy>) -> Result<BTreeSet<LocalCopy>> {
    let resolver = caller.resolver();
    let mut discard = BTreeSet::new();
    let mut hidden = Vec::new();
    for copy in copies {
        let is_sound = |&(plugin, version): &(&Plugin, &Version)| {
            version.is_served() && !plugin.withholds(version) && resolver.choice(plugin).is_some()
        };
        match find(&caller.snapshot, &copy).filter(is_sound) {
            None => drop(discard.insert(copy)),
            Some((plugin, version)) if !resolver.reads(plugin, version) => hidden.push((version.id.0, copy)),
            Some(_) => {}
        }
    }
    if !hidden.is_empty() {
        let sent = sqlx::query_scalar!(
            r#"select id as "id!"
               from unnest($1::bigint[]) id
               where exists (
                   select
                   from deliveries
                   join parcels on sha256 = parcel
                   where member_id = $2 and version_ids @> array[id]
               )"#,
            &hidden.iter().map(|(id, _)| *id).collect::<Vec<_>>(),
            caller.member().map(|member| member.id.0)
        );
        let sent = sent.fetch_all(db).await?;
        discard.extend(hidden.into_iter().filter(|(id, _)| !sent.contains(id)).map(|(_, copy)| copy));
    }
    Ok(discard)
}

/// Replaces the token's last word. What is no version of this workspace is dropped.
pub async fn confirm(db: &PgPool, principal: &Principal, inventory: Inventory) -> Result<()> {
    let ids = |copies: &BTreeSet<LocalCopy>| -> BTreeSet<i64> {
        copies.iter().filter_map(|copy| find(principal.snapshot(), copy)).map(|(_, version)| version.id.0).collect()
    };
    let in_projects = ids(&inventory.in_projects);
    if !in_projects.is_empty() {
        add_project_versions(db, principal, &Vec::from_iter(in_projects.iter().copied())).await?;
    }
    if inventory.only_projects {
        return Ok(());
    }
    let installed = &ids(&inventory.installed) | &in_projects;
    let cached = ids(&inventory.cached);
    sqlx::query!(
        "update tokens
         set confirmed_at = now(), installed_ids = $2, on_disk_ids = $3, confirmed_parcel = parcel,
             successor_id = null
         where id = $1",
        principal.machine_token()?.id.0,
        &Vec::from_iter(installed.iter().copied()),
        &Vec::from_iter(&installed | &cached)
    )
    .execute(db)
    .await?;
    Ok(())
}

async fn add_project_versions(db: &PgPool, principal: &Principal, ids: &[i64]) -> Result<()> {
    sqlx::query!(
        "update tokens
         set project_ids = array(select distinct unnest(project_ids || $2)),
             installed_ids = array(select distinct unnest(installed_ids || $2)),
             on_disk_ids = array(select distinct unnest(on_disk_ids || $2))
         where id = $1 and not coalesce(project_ids @> $2 and installed_ids @> $2, false)",
        principal.machine_token()?.id.0,
        ids
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Moves what is known of a machine to its new token, or the reports would wait forever for the old one's word.
/// Returns whether the former token was another of the caller's own.
pub async fn take_over(db: &PgPool, caller: &Caller, handover: &Handover) -> Result<bool> {
    let token = caller.machine_token()?;
    let moved = sqlx::query!(
        "with former as (select * from tokens where sha256 = $2 and member_id = $3 and id <> $1),
         retired as (
             update tokens t
             set successor_id = $1, parcel = null, synced_at = null, installed_ids = null, on_disk_ids = null
             from former
             where former.id in (t.id, t.successor_id) and t.id <> $1
         )
         update tokens t
         set successor_id = null, parcel = f.parcel, fetched_at = f.fetched_at, confirmed_at = f.confirmed_at,
             installed_ids = f.installed_ids, on_disk_ids = f.on_disk_ids, confirmed_parcel = f.confirmed_parcel
         from former f
         where t.id = $1",
        token.id.0,
        token_hash(&handover.former_token),
        token.member.0
    );
    Ok(moved.execute(db).await?.rows_affected() == 1)
}

fn find<'a>(snapshot: &'a Snapshot, copy: &LocalCopy) -> Option<(&'a Plugin, &'a Version)> {
    let plugin = snapshot.plugins.get(copy.name.as_str())?;
    // `1.0.0-0123456789ab` may be a version in its own right, so the longest match wins.
    let builds = plugin.versions.iter().flat_map(|version| version.builds().map(move |build| (version, build)));
    let known = builds.filter(|(_, build)| build.number.is_known_as(&copy.version));
    let (version, _) = known.max_by_key(|(_, build)| build.number.key().len())?;
    Some((plugin, version))
}
