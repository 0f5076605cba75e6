//! The CI jobs that a plugin trusts to publish it, or a service account to install as it. `exchange` gives them tokens.

mod events;
pub mod exchange;
mod presets;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{PgPool, types::Json};
use utoipa::ToSchema;

pub use self::presets::{NewJob, Provider, is_usual_issuer};
use crate::{
    access::{
        Caller, Change, Event, Registry, Snapshots,
        model::{MemberId, PluginId, WorkspaceId, name_covers},
    },
    package::name::PluginName,
    platform::error::{Code, Result},
};

const MOST_PER_HOLDER: i64 = 50;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TrustedJob {
    pub id: i64,
    pub issuer: String,
    /// The identity token must have each. A value that ends in `*` matches whatever begins with the rest.
    pub claims: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Trust {
    /// What a job asks its identity token for.
    pub audience: String,
    /// Whether only these jobs may publish the plugin.
    pub required: bool,
    pub items: Vec<TrustedJob>,
    /// The patterns, such as `acme-*`, whose jobs may publish the plugin too.
    #[serde(default)]
    pub patterns: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TrustUpdate {
    pub required: bool,
}

/// Takes out the ids that a job's first run adds beside its names. What is left says which job it is.
pub fn take_pinned_ids(claims: &mut BTreeMap<String, String>) -> BTreeMap<String, String> {
    let named = Vec::from_iter(exchange::NAMES_AND_IDS.into_iter().filter(|(name, _)| claims.contains_key(*name)));
    named.into_iter().filter_map(|(_, id)| claims.remove_entry(id)).collect()
}

/// Who trusts: a plugin, written as its name, or a service account, written as `member:NAME`. Or every plugin, now and
/// later, whose name starts so, written as `acme-*`.
struct Truster {
    plugin: Option<i64>,
    account: Option<i64>,
    pattern: Option<String>,
    /// As the audit log has it.
    subject: String,
    is_required: bool,
}

impl Truster {
    fn of(caller: &Caller, written: &str) -> Result<Self> {
        caller.needs_no_limit()?;
        if let Some(start) = written.strip_suffix('*') {
            caller.may_audit("trust a job with several plugins")?;
            if PluginName::try_from(format!("{start}a")).is_err() {
                return Err(
                    Code::InvalidRequest.because("Write the start of the plugins' names and then *, as in acme-*.")
                );
            }
            return Ok(Self {
                plugin: None,
                account: None,
                pattern: Some(written.into()),
                subject: written.into(),
                is_required: false,
            });
        }
        let Some(name) = written.strip_prefix("member:") else {
            let plugin = caller.managed_plugin(written)?;
            let PluginId(id) = plugin.id;
            return Ok(Self {
                plugin: Some(id),
                account: None,
                pattern: None,
                subject: written.into(),
                is_required: plugin.requires_trust,
            });
        };
        caller.may_audit("do this")?;
        let account = caller.named_member(name)?;
        if !account.is_service_account() {
            return Err(Code::InvalidRequest.because(format!("{name} is a person. Name a service account.")));
        }
        let MemberId(id) = account.id;
        Ok(Self {
            plugin: None,
            account: Some(id),
            pattern: None,
            subject: format!("member:{}", account.email),
            is_required: false,
        })
    }
}

impl Trust {
    /// For one who removes so many of its jobs.
    pub fn lockout_warning(&self, removed: usize) -> Option<&'static str> {
        let is_locked_out = self.required && self.items.len() <= removed && self.patterns.is_empty();
        is_locked_out.then_some("The plugin requires trusted publishing, so with no job left, nobody can publish it.")
    }
}

pub fn may_change(caller: &Caller, written: &str) -> Result<()> {
    Truster::of(caller, written)?
        .plugin
        .map_or_else(|| caller.as_admin().map(drop), |_| caller.as_owner(written).map(drop))
}

async fn begin<'a>(snapshots: &'a Snapshots, caller: &Caller, written: &str) -> Result<Change<'a>> {
    match Truster::of(caller, written)?.plugin {
        Some(_) => Ok(Change::begin_as(snapshots, caller, |caller| caller.as_owner(written)).await?.0),
        None => Change::begin(snapshots, &caller.as_admin()?).await,
    }
}

/// Each with its truster, as that is written. A deactivated account's are left out.
pub async fn all(db: &mut sqlx::PgConnection, workspace: WorkspaceId) -> Result<Vec<(String, TrustedJob)>> {
    let rows = sqlx::query!(
        r#"select j.id, coalesce(p.name, 'member:' || m.email, pattern) as "holder!", issuer,
               claims as "claims: Json<BTreeMap<String, String>>"
           from trusted_jobs j
           left join plugins p on p.id = plugin_id
           left join members m on m.id = member_id
           where j.workspace_id = $1 and m.deactivated_revision is null
           order by j.id"#,
        workspace.0
    );
    let jobs = rows.fetch_all(db).await?.into_iter();
    Ok(jobs.map(|row| (row.holder, TrustedJob { id: row.id, issuer: row.issuer, claims: row.claims.0 })).collect())
}

pub async fn show(registry: &Registry, caller: &Caller, written: &str) -> Result<Trust> {
    let truster = Truster::of(caller, written)?;
    let audience = registry.public_url.workspace(&caller.snapshot.workspace.name);
    let workspace = caller.snapshot.workspace.id;
    let mut patterns = patterns(&registry.db, workspace).await?;
    patterns.retain(|pattern| truster.plugin.is_some() && name_covers(pattern, written));
    Ok(Trust {
        audience,
        required: truster.is_required,
        items: jobs_of(&registry.db, workspace, &truster).await?,
        patterns,
    })
}

pub async fn patterns(db: &PgPool, workspace: WorkspaceId) -> Result<Vec<String>> {
    let patterns = sqlx::query_scalar!(
        r#"select distinct pattern as "pattern!" from trusted_jobs where workspace_id = $1 and pattern is not null order by 1"#,
        workspace.0
    );
    Ok(patterns.fetch_all(db).await?)
}

async fn jobs_of(db: impl sqlx::PgExecutor<'_>, workspace: WorkspaceId, truster: &Truster) -> Result<Vec<TrustedJob>> {
    let rows = sqlx::query!(
        r#"select id, issuer, claims as "claims: Json<BTreeMap<String, String>>"
           from trusted_jobs
           where plugin_id = $1 or member_id = $2 or (workspace_id = $3 and pattern = $4)
           order by id"#,
        truster.plugin,
        truster.account,
        workspace.0,
        truster.pattern
    );
    Ok(rows
        .fetch_all(db)
        .await?
        .into_iter()
        .map(|row| TrustedJob { id: row.id, issuer: row.issuer, claims: row.claims.0 })
        .collect())
}

pub async fn add(registry: &Registry, caller: &Caller, written: &str, new: NewJob) -> Result<TrustedJob> {
    may_change(caller, written)?;
    let is_typed = new.issuer.is_some();
    let (issuer, claims) = new.terms()?;
    if is_typed {
        registry.issuers.get(&issuer).await?;
    }
    let mut change = begin(&registry.snapshots, caller, written).await?;
    let truster = Truster::of(&change.caller, written)?;
    let is_same = |job: &TrustedJob| {
        let mut unpinned = job.claims.clone();
        take_pinned_ids(&mut unpinned);
        job.issuer == issuer && (job.claims == claims || unpinned == claims)
    };
    if let Some(same) = jobs_of(change.db(), caller.snapshot.workspace.id, &truster).await?.into_iter().find(is_same) {
        return Ok(same);
    }
    let (job, event) = write(&mut change, written, issuer, claims).await?;
    change.commit_all(vec![event]).await?;
    Ok(job)
}

pub async fn write(
    change: &mut Change<'_>,
    written: &str,
    issuer: String,
    claims: BTreeMap<String, String>,
) -> Result<(TrustedJob, Event)> {
    let caller = change.caller.clone();
    let truster = Truster::of(&caller, written)?;
    let id = sqlx::query_scalar!(
        "insert into trusted_jobs (workspace_id, plugin_id, member_id, issuer, claims, pattern)
         select $1, $2, $3, $4, $5, $7
         where $6 > (
             select count(*) from trusted_jobs where plugin_id = $2 or member_id = $3 or (workspace_id = $1 and pattern = $7)
         )
         returning id",
        caller.snapshot.workspace.id.0,
        truster.plugin,
        truster.account,
        issuer,
        json!(claims),
        MOST_PER_HOLDER, truster.pattern
    );
    let full = || Code::InvalidRequest.because(format!("It trusts {MOST_PER_HOLDER} jobs already. Remove one."));
    let job = TrustedJob { id: id.fetch_optional(change.db()).await?.ok_or_else(full)?, issuer, claims };
    let event = Event::new("trust.add", &truster.subject, json!(job));
    Ok((job, event))
}

/// The tokens that any job has got for the truster end too. Returns whether there was such a job.
pub async fn remove(snapshots: &Snapshots, caller: &Caller, written: &str, id: i64) -> Result<bool> {
    let mut change = begin(snapshots, caller, written).await?;
    let event = erase(&mut change, written, id).await?;
    change.commit_if(event).await
}

pub async fn erase(change: &mut Change<'_>, written: &str, id: i64) -> Result<Option<Event>> {
    let caller = change.caller.clone();
    let truster = Truster::of(&caller, written)?;
    let removed = sqlx::query!(
        "delete from trusted_jobs
         where id = $1 and (plugin_id = $2 or member_id = $3 or (workspace_id = $4 and pattern = $5))
         returning issuer, claims",
        id,
        truster.plugin,
        truster.account,
        caller.snapshot.workspace.id.0,
        truster.pattern
    );
    let Some(job) = removed.fetch_optional(change.db()).await? else { return Ok(None) };
    sqlx::query!(
        "update tokens t
         set revoked_at = now(), revoked_revision = $2
         from members m
         where m.id = member_id
             and workspace_id = $1
             and provenance is not null
             and expires_at > now()
             and revoked_at is null
             and (member_id = $3 or $4 = any(plugins))",
        caller.snapshot.workspace.id.0,
        change.revision(),
        truster.account,
        truster.subject
    )
    .execute(change.db())
    .await?;
    Ok(Some(Event::new(
        "trust.remove",
        &truster.subject,
        json!({ "id": id, "issuer": job.issuer, "claims": job.claims }),
    )))
}

pub async fn require(
    snapshots: &Snapshots,
    caller: &Caller,
    written: &str,
    update: TrustUpdate,
) -> Result<TrustUpdate> {
    let mut change = begin(snapshots, caller, written).await?;
    let event = write_requirement(&mut change, written, update.required).await?;
    change.commit_if(event).await.map(|_| update)
}

pub async fn write_requirement(change: &mut Change<'_>, written: &str, is_required: bool) -> Result<Option<Event>> {
    let truster = Truster::of(&change.caller, written)?;
    if truster.plugin.is_none() {
        return Err(Code::InvalidRequest.because("Only a plugin can require trusted publishing."));
    }
    if truster.is_required == is_required {
        return Ok(None);
    }
    sqlx::query!("update plugins set requires_trust = $2 where id = $1", truster.plugin, is_required)
        .execute(change.db())
        .await?;
    Ok(Some(Event::new(if is_required { "trust.require" } else { "trust.waive" }, written, json!({}))))
}
