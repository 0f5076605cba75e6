//! What a caller can see of the catalog.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{PgPool, types::Json};
use utoipa::ToSchema;

use super::visible::{Listing, listed_version};
use crate::{
    access::{
        Caller, Registry,
        model::{Deprecation, Plugin, Role, Version, VersionState},
        resolver::Choice,
    },
    clients::PerClient,
    identity::trust::exchange::Provenance,
    package::{
        name::PluginName,
        powers::{self, Power, PowerChanges},
        report::About,
        version::VersionNumber,
    },
    platform::error::Result,
    policy::matches::{self, RuleMatch},
    translator::report::{ItemKind, Report},
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PluginSummary {
    pub name: PluginName,
    /// The caller's version; for a maintainer or admin who gets none, the one on `stable` or the highest.
    pub version: VersionNumber,
    #[serde(flatten)]
    pub about: About,
    /// Which clients' feeds offer it.
    pub clients: PerClient<bool>,
    /// Whether the caller's feed has it.
    pub in_feed: bool,
    /// Whether it has a hook, a local server or an executable file.
    pub runs_code: bool,
    pub skill_count: u32,
    /// A path in the plugin.
    pub icon: Option<String>,
    /// Without its successor, for a caller who cannot see that one.
    pub deprecation: Option<Deprecation>,
    /// In a search: the skill that matches best, if any does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matched: Option<MatchedSkill>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct MatchedSkill {
    pub name: String,
    pub kind: ItemKind,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PluginView {
    #[serde(flatten)]
    pub summary: PluginSummary,
    /// The audience whose grant decides the caller's version, or `maintainer`.
    pub because: Option<String>,
    /// Those that the caller may read, highest first.
    pub versions: Vec<VersionSummary>,
    pub channels: BTreeMap<String, VersionNumber>,
    /// Whether it is given to nobody until a fixed version reaches `stable`.
    pub withdrawn: bool,
    /// Null for a guest.
    pub maintainers: Option<Vec<String>>,
    /// Whether members who do not get it can ask for it.
    #[serde(default)]
    pub listed: bool,
    /// Where its maintainers want faults reported.
    #[serde(default)]
    pub issues_url: Option<String>,
}

impl PluginView {
    /// What a version is compared with, unless the reader chooses.
    pub fn version_before(&self, number: &VersionNumber) -> Option<&VersionNumber> {
        self.versions.iter().find(|other| other.version < *number && !other.deleted).map(|other| &other.version)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct VersionSummary {
    pub version: VersionNumber,
    pub state: VersionState,
    /// Whether its files are gone too.
    pub deleted: bool,
    /// Whether a channel was taken back from it. Nobody falls back on such a version.
    #[serde(default)]
    pub rolled_back: bool,
    /// The number that clients get it under, if it was rebuilt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<VersionNumber>,
    pub published_at: DateTime<Utc>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct VersionView {
    #[serde(flatten)]
    pub report: Report,
    /// The number that clients get it under. After a rebuild, it is not the version's own.
    #[serde(default)]
    pub build: Option<VersionNumber>,
    pub state: VersionState,
    /// Whether its files are gone. The report then says nothing of what it held.
    pub deleted: bool,
    /// Why it was approved, rejected, yanked or recalled.
    pub reason: Option<String>,
    pub decided_at: Option<DateTime<Utc>>,
    /// Why it waits, or waited, for an admin.
    pub held_because: Vec<String>,
    /// The rules that match it. Empty for those who only get the plugin.
    #[serde(default)]
    pub rules: Vec<RuleMatch>,
    /// What is new in it, from its publisher or its changelog.
    #[serde(default)]
    pub notes: Option<String>,
    /// The mirror that took it.
    #[serde(default)]
    pub mirror: Option<String>,
    /// Of the archive.
    pub sha256: String,
    pub archive_size: u64,
    /// The served files, as a repository.
    pub git_url: String,
    pub git_commit: String,
    /// On the publisher's word.
    pub origin: Option<String>,
    pub origin_commit: Option<String>,
    /// If a trusted CI job published it: what its issuer says of that job.
    pub provenance: Option<Provenance>,
    pub published_at: DateTime<Utc>,
    /// Null for a guest.
    pub published_by: Option<String>,
    /// Against the version that `since` names.
    pub power_changes: Option<PowersSince>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PowersSince {
    pub since: VersionNumber,
    #[serde(flatten)]
    pub changes: PowerChanges,
}

pub async fn summaries(db: &PgPool, caller: &Caller, listings: &[Listing<'_>]) -> Result<Vec<PluginSummary>> {
    if listings.is_empty() {
        return Ok(Vec::new());
    }
    let ids: Vec<i64> = listings.iter().map(|(_, version)| version.build.id.0).collect();
    let rows = sqlx::query!(
        r#"select about as "about: Json<About>", icon, skill_count
           from unnest($1::bigint[]) with ordinality wanted (id, place)
           join builds using (id)
           join inspections on build_id = id
           order by place"#,
        &ids
    );
    let rows = rows.fetch_all(db).await?.into_iter().zip(listings);
    let summaries = rows.map(|(row, &(plugin, version))| PluginSummary {
        name: plugin.name.clone(),
        version: version.number.clone(),
        about: row.about.0,
        clients: version.build.offered_to,
        in_feed: caller.resolver().choice(plugin).is_some(),
        runs_code: version.runs_code,
        skill_count: row.skill_count as u32,
        icon: row.icon.filter(|_| !version.is_locked_away()),
        deprecation: caller.resolver().deprecation(plugin),
        matched: None,
    });
    Ok(summaries.collect())
}

pub async fn plugin(db: &PgPool, caller: &Caller, name: &str) -> Result<PluginView> {
    let plugin = caller.plugin(name)?;
    let resolver = caller.resolver();
    let snapshot = &caller.snapshot;
    let listed_version = listed_version(caller, plugin).expect("a plugin that is seen has a version to read");
    let dates = sqlx::query!("select id, published_at from versions where plugin_id = $1", plugin.id.0);
    let dates: BTreeMap<_, _> = dates.fetch_all(db).await?.into_iter().map(|row| (row.id, row.published_at)).collect();

    let versions =
        plugin.versions.iter().rev().filter(|version| resolver.reads(plugin, version)).map(|version| VersionSummary {
            version: version.number.clone(),
            state: version.state,
            deleted: version.is_deleted,
            rolled_back: plugin.is_rolled_back(version),
            build: version.later_build_number().cloned(),
            published_at: dates[&version.id.0],
        });
    let channels = plugin.channels.keys().filter_map(|channel| {
        let version = plugin.on_channel(channel).filter(|version| resolver.reads(plugin, version))?;
        Some((channel.clone(), version.number.clone()))
    });
    let because =
        |choice: Choice| choice.grant.map_or("maintainer".into(), |grant| snapshot.audience_name(grant.audience));
    let maintainers = || plugin.maintainers.iter().map(|&who| snapshot.audience_name(who)).collect();
    Ok(PluginView {
        listed: plugin.is_listed,
        issues_url: plugin.issues_url.clone(),
        summary: summaries(db, caller, &[(plugin, listed_version)]).await?.remove(0),
        because: resolver.choice(plugin).map(because),
        versions: versions.collect(),
        channels: channels.collect(),
        withdrawn: plugin.withdrawn_up_to.is_some(),
        maintainers: sees_people(caller, plugin).then(maintainers),
    })
}

pub async fn version(
    registry: &Registry,
    caller: &Caller,
    name: &str,
    number: &str,
    since: Option<&str>,
) -> Result<VersionView> {
    let plugin = caller.plugin(name)?;
    let version = caller.version(plugin, number)?;
    let row = sqlx::query!(
        r#"select archive_sha256, archive_size, origin, origin_commit,
               published_at, email, reason, decided_at, held_because, mirror, notes,
               provenance as "provenance: Json<Provenance>"
           from versions v
           join members m on m.id = published_by
           where v.id = $1"#,
        version.id.0
    );
    let row = row.fetch_one(&registry.db).await?;
    let report = report_of(&registry.db, version).await?;
    let power_changes = match since {
        Some(since) => {
            let since = caller.version(plugin, &since.replace(' ', "+"))?;
            Some(powers_since(&registry.db, since, &report.powers).await?)
        }
        None => None,
    };
    let rules = match caller.resolver().oversees(plugin) {
        true => matches::of_version(&registry.db, version).await?,
        false => Vec::new(),
    };
    Ok(VersionView {
        report,
        build: Some(version.build.number.clone()),
        state: version.state,
        deleted: version.is_deleted,
        reason: row.reason,
        decided_at: row.decided_at,
        held_because: row.held_because,
        rules,
        mirror: row.mirror,
        notes: row.notes.filter(|_| !version.is_locked_away()),
        sha256: row.archive_sha256,
        archive_size: row.archive_size as u64,
        git_url: registry.public_url.version_repository(&caller.snapshot.workspace.name, name, &version.build.number),
        git_commit: version.build.commit.to_string(),
        // A folder's path says something of its owner's machine.
        origin: row.origin.filter(|origin| caller.resolver().oversees(plugin) || !is_local_path(origin)),
        origin_commit: row.origin_commit,
        provenance: row.provenance.map(|job| job.0),
        published_at: row.published_at,
        published_by: sees_people(caller, plugin).then_some(row.email),
        power_changes,
    })
}

pub(super) async fn powers_since(db: &PgPool, since: &Version, powers: &[Power]) -> Result<PowersSince> {
    Ok(PowersSince { since: since.number.clone(), changes: powers::difference(&powers_of(db, since).await?, powers) })
}

pub async fn report_of(db: &PgPool, version: &Version) -> Result<Report> {
    let report = sqlx::query_scalar!(
        r#"select report as "report: Json<Report>" from inspections where build_id = $1"#,
        version.build.id.0
    );
    Ok(report.fetch_one(db).await?.0)
}

pub(super) async fn powers_of(db: &PgPool, version: &Version) -> Result<Vec<Power>> {
    Ok(report_of(db, version).await?.powers)
}

pub fn sees_people(caller: &Caller, plugin: &Plugin) -> bool {
    caller.has_role(Role::Member) || caller.resolver().maintains(plugin)
}

fn is_local_path(origin: &str) -> bool {
    origin.starts_with(['/', '.', '~']) || origin.starts_with("file:") || origin.contains('\\')
}
