//! From a host or a package to the versions that name it, and to the members and machines that were sent those.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use utoipa::{IntoParams, ToSchema};

use super::exposure::{self, Recipient};
use crate::{
    access::{
        Caller, Snapshots,
        model::{Plugin, Version, VersionId, VersionState},
        resolver::Resolver,
    },
    package::{name::PluginName, version::VersionNumber},
    platform::{
        error::{Code, Result},
        paging::{Page, Paging},
    },
    policy::{
        condition::{Condition, ConditionFields},
        facts,
    },
    translator,
};

pub const CAVEAT: &str = "The inventory is read from text, so an address that code computes, or a package that another one pulls in, escapes it.";

#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
#[group(multiple = false)]
pub struct InventoryQuery {
    /// A host, with its subdomains
    #[arg(long)]
    pub host: Option<String>,
    /// A package or an image, by its name or as a package URL
    #[arg(long)]
    pub package: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Occurrence {
    pub plugin: PluginName,
    pub version: VersionNumber,
    pub state: VersionState,
    /// The host or the package URL, as the version names it.
    pub value: String,
    pub path: Option<String>,
    pub line: Option<i32>,
    /// How many members are given this version now. Null unless the caller manages or audits the plugin.
    pub members: Option<usize>,
    /// How many members were ever sent it, and on how many machines. Null likewise.
    pub sent_to: Option<usize>,
    pub machines: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Occurrences {
    #[serde(flatten)]
    pub page: Page<Occurrence>,
    /// How many versions that the caller reads have no inventory yet, as just after an upgrade.
    pub unread: usize,
    /// Why an empty answer is no all-clear.
    pub caveat: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ExposedRecipient {
    pub plugin: PluginName,
    pub version: VersionNumber,
    #[serde(flatten)]
    pub recipient: Recipient,
}

impl Occurrence {
    pub fn place(&self) -> String {
        facts::place(self.path.as_deref(), self.line)
    }
}

impl InventoryQuery {
    pub fn condition(&self) -> Result<Condition> {
        if self.host.is_some() == self.package.is_some() {
            return Err(Code::InvalidRequest.because("Give either `host` or `package`."));
        }
        ConditionFields { host: self.host.clone(), package: self.package.clone(), ..ConditionFields::default() }
            .condition()
    }
}

/// A version that the caller reads, with the first place at which it meets the condition.
struct Hit<'a> {
    plugin: &'a Plugin,
    version: &'a Version,
    value: String,
    path: Option<String>,
    line: Option<i32>,
}

/// By plugin, and the highest version first.
async fn hits<'a>(db: &PgPool, caller: &'a Caller, condition: &Condition) -> Result<Vec<Hit<'a>>> {
    // A prefix ends in a space, and `!` is the character after that.
    let rows = sqlx::query!(
        r#"select distinct on (version_id) version_id as "version_id!", value as "value!", path, line
           from (
               select facts.* from unnest($1::text[]) prefix join facts on key >= prefix and key < rtrim(prefix) || '!'
               union all
               select * from facts where key = any($2)
           ) found
           order by version_id, path collate "C", line"#,
        &condition.prefixes()?,
        &condition.unpinned_keys()?
    );
    let mut rows: HashMap<_, _> = rows.fetch_all(db).await?.into_iter().map(|row| (row.version_id, row)).collect();
    let hits = readable(caller).filter_map(|(plugin, version)| {
        let row = rows.remove(&version.id.0)?;
        Some(Hit { plugin, version, value: row.value, path: row.path, line: row.line })
    });
    Ok(hits.collect())
}

fn readable(caller: &Caller) -> impl Iterator<Item = (&Plugin, &Version)> {
    let plugins = caller.snapshot.plugins.values();
    let versions = plugins.flat_map(|plugin| plugin.versions.iter().rev().map(|version| (&**plugin, &**version)));
    versions.filter(|(plugin, version)| !version.is_deleted && caller.resolver().reads(plugin, version))
}

pub async fn search(db: &PgPool, caller: &Caller, condition: &Condition, paging: &Paging) -> Result<Occurrences> {
    caller.needs_no_limit()?;
    let size = paging.size()?;
    let skipped = paging.skipped()?;
    let hits = hits(db, caller, condition).await?;
    let next = (hits.len().saturating_sub(skipped) > size).then(|| (skipped + size).to_string());
    let hits: Vec<Hit> = hits.into_iter().skip(skipped).take(size).collect();
    let sent = sent(db, &hits).await?;
    let mut given = HashMap::new();
    let mut items = Vec::new();
    for Hit { plugin, version, value, path, line } in hits {
        let is_told = caller.managed_plugin(plugin.name.as_str()).is_ok();
        let given = is_told.then(|| given.entry(plugin.id).or_insert_with(|| members_by_version(caller, plugin)));
        let (sent_to, machines) = sent.get(&version.id).copied().unwrap_or_default();
        items.push(Occurrence {
            plugin: plugin.name.clone(),
            version: version.number.clone(),
            state: version.state,
            value,
            path,
            line,
            members: given.map(|given| given.get(&version.id).copied().unwrap_or(0)),
            sent_to: is_told.then_some(sent_to),
            machines: is_told.then_some(machines),
        });
    }
    Ok(Occurrences { page: Page { items, next }, unread: unread(caller), caveat: CAVEAT.into() })
}

pub fn unread(caller: &Caller) -> usize {
    readable(caller).filter(|(_, version)| version.inspected_by < translator::FIRST_WITH_INVENTORY).count()
}

fn members_by_version(caller: &Caller, plugin: &Plugin) -> HashMap<VersionId, usize> {
    let snapshot = &caller.snapshot;
    let mut counts = HashMap::new();
    for member in snapshot.members.values() {
        if let Some(choice) = Resolver::new(snapshot, Some(member), caller.now).choice(plugin) {
            *counts.entry(choice.version.id).or_default() += 1;
        }
    }
    counts
}

/// The numbers of members and of machines.
async fn sent(db: &PgPool, hits: &[Hit<'_>]) -> Result<HashMap<VersionId, (usize, usize)>> {
    let ids: Vec<i64> = hits.iter().map(|hit| hit.version.id.0).collect();
    let rows = sqlx::query!(
        r#"select id as "id!", count(distinct member_id) as "members!", count(distinct token_id) as "machines!"
           from unnest($1::bigint[]) id
           join parcels on version_ids @> array[id]
           join deliveries on parcel = sha256
           group by id"#,
        &ids
    );
    let rows = rows.fetch_all(db).await?.into_iter();
    Ok(rows.map(|row| (VersionId(row.id), (row.members as usize, row.machines as usize))).collect())
}

/// Who was sent a version that meets the condition, of the plugins whose recipients the caller may know. A page has
/// whole versions, so it can pass its limit.
pub async fn recipients(
    snapshots: &Snapshots,
    caller: &Caller,
    condition: &Condition,
    paging: &Paging,
) -> Result<Page<ExposedRecipient>> {
    caller.needs_no_limit()?;
    let size = paging.size()?;
    let mut hits = hits(&snapshots.db, caller, condition).await?;
    hits.retain(|hit| caller.may_see_recipients(hit.plugin.name.as_str()).is_ok());
    let delivered = sqlx::query_scalar!(
        r#"select id as "id!" from unnest($1::bigint[]) id where exists (select from parcels where version_ids @> array[id])"#,
        &Vec::from_iter(hits.iter().map(|hit| hit.version.id.0))
    );
    let delivered: HashSet<i64> = delivered.fetch_all(&snapshots.db).await?.into_iter().collect();
    let mut page = Page::whole(Vec::new());
    for (place, Hit { plugin, version, .. }) in hits.into_iter().enumerate().skip(paging.skipped()?) {
        if page.items.len() >= size {
            page.next = Some(place.to_string());
            break;
        }
        if delivered.contains(&version.id.0) {
            let exposure = exposure::of(snapshots, caller, plugin.name.as_str(), &version.number.to_string()).await?;
            let exposed = |recipient| ExposedRecipient {
                plugin: plugin.name.clone(),
                version: version.number.clone(),
                recipient,
            };
            page.items.extend(exposure.items.into_iter().map(exposed));
        }
    }
    Ok(page)
}
