//! Reads the audit log. [`crate::access::Change`] writes it.

use chrono::{DateTime, Datelike, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::PgPool;
use utoipa::{IntoParams, ToSchema};

use crate::{
    access::Caller,
    platform::{
        csv,
        error::{Code, Result},
        input,
        paging::{Page, Paging},
        words::shorten,
    },
};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub id: i64,
    pub at: DateTime<Utc>,
    /// The member's address at the time, or `operator`.
    pub actor: String,
    /// The token that was used.
    pub token_id: Option<i64>,
    pub action: String,
    /// A plugin's or the workspace's name, `member:EMAIL` or `group:NAME`.
    pub subject: String,
    #[schema(value_type = Object)]
    pub details: Value,
}

impl AuditEntry {
    /// The details that fit on a line.
    pub fn gist(&self) -> String {
        let before = &self.details["before"];
        let fields = self
            .details
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| !["sha256", "before"].contains(&key.as_str()));
        let now = fields.filter_map(|(key, value)| match before.get(key).filter(|earlier| *earlier != value) {
            Some(earlier) => Some(format!("{key}={} (was {})", plain(value), plain(earlier))),
            None => (!value.is_null() && *value != Value::Array(Vec::new())).then(|| format!("{key}={}", plain(value))),
        });
        // A renamed subject has its new name in the subject itself.
        let gone = before.as_object().into_iter().flatten().filter(|(key, earlier)| {
            self.details.get(key).is_none()
                && !earlier.is_null()
                && !self.subject.ends_with(&format!(":{}", plain(earlier)))
        });
        Vec::from_iter(now.chain(gone.map(|(key, earlier)| format!("{key} was {}", plain(earlier))))).join(" ")
    }
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    /// Only what this member did
    #[arg(long, value_name = "EMAIL")]
    pub actor: Option<String>,
    /// Only this action (grant.put), or this kind of action (grant)
    #[arg(long)]
    pub action: Option<String>,
    /// Only what was done to this plugin, member:EMAIL or group:NAME
    #[arg(long)]
    pub subject: Option<String>,
    /// From this day on, in UTC
    #[arg(long, value_name = "DATE")]
    pub from: Option<NaiveDate>,
    /// Up to and including this day
    #[arg(long, value_name = "DATE")]
    pub to: Option<NaiveDate>,
}

/// Newest first.
pub async fn list(db: &PgPool, caller: &Caller, filter: &AuditFilter, paging: &Paging) -> Result<Page<AuditEntry>> {
    caller.may_audit("read the audit log")?;
    let size = paging.size()?;
    let before = paging.before()?;
    let term = |field, value: &Option<String>| {
        let given = value.as_deref().filter(|value| !value.trim().is_empty());
        given.map(|value| input::label(field, value, 300).map(str::to_lowercase)).transpose()
    };
    let is_plausible = [filter.from, filter.to].iter().flatten().all(|day| (1..=9999).contains(&day.year()));
    if !is_plausible {
        return Err(Code::InvalidRequest.because("Write `from` and `to` as 2030-01-31."));
    }
    let actors = with_former_names(db, caller, term("actor", &filter.actor)?).await?;
    let subjects = with_former_names(db, caller, term("subject", &filter.subject)?).await?;
    let entries = sqlx::query_as!(
        AuditEntry,
        "select id, at, actor, token_id, action, subject, details
         from audit_entries
         where workspace_id = $1
             and id < $2
             and ($3::text[] is null or actor = any($3))
             and ($4::text is null or $4 in (action, split_part(action, '.', 1)))
             and ($5::text[] is null or $5 && array[lower(subject), split_part(lower(subject), ':', 2)])
             and (at at time zone 'UTC')::date between coalesce($7::date, '-infinity') and coalesce($8::date, 'infinity')
         order by id desc
         limit $6",
        caller.snapshot.workspace.id.0,
        before, actors.as_deref(),
        term("action", &filter.action)?,
        subjects.as_deref(), size as i64 + 1,
        filter.from,
        filter.to
    );
    Ok(Page::first(entries.fetch_all(db).await?, size, |entry| entry.id.to_string()))
}

pub fn csv_head() -> Vec<u8> {
    csv::head(["id", "time", "actor", "token", "action", "subject", "details"])
}

pub fn csv_lines(entries: Vec<AuditEntry>) -> Vec<u8> {
    csv::lines(entries.into_iter().map(|entry| {
        let time = csv::time(Some(entry.at));
        let token = csv::optional(entry.token_id);
        let details = entry.details.to_string();
        [entry.id.to_string(), time, entry.actor, token, entry.action, entry.subject, details]
    }))
}

/// Removes some entries from before the cutoff, and leaves one that says so. An entry stays while a webhook's delivery
/// needs it. Returns in how many workspaces it removed any.
pub async fn forget_some(db: &PgPool, cutoff: DateTime<Utc>) -> Result<u64> {
    let removal = sqlx::query!(
        "with removed as (
             delete from audit_entries
             where id in (
                 select id
                 from audit_entries e
                 where at < $1 and not exists (select from webhook_deliveries where entry_id = e.id)
                 limit 20000
             )
             returning workspace_id, at
         )
         insert into audit_entries (workspace_id, actor, action, subject, details)
         select w.id, 'operator', 'audit.expire', w.name, jsonb_build_object('entries', count(*), 'up_to', max(at))
         from removed
         join workspaces w on w.id = workspace_id
         group by w.id",
        cutoff
    );
    Ok(removal.execute(db).await?.rows_affected())
}

fn plain(value: &Value) -> String {
    let text = match value {
        Value::Null => "none".into(),
        Value::String(text) => text.clone(),
        Value::Array(list) => Vec::from_iter(list.iter().map(plain)).join(","),
        other => other.to_string(),
    };
    shorten(&text, 1000)
}

/// The name in lowercase, with those that the member or group had before.
async fn with_former_names(db: &PgPool, caller: &Caller, name: Option<String>) -> Result<Option<Vec<String>>> {
    let Some(name) = name else { return Ok(None) };
    let names = sqlx::query_scalar!(
        r#"with recursive names (name) as (
               select $2::text
               union
               select lower(
                   case when name like '%:%' then split_part(subject, ':', 1) || ':' else '' end
                       || coalesce(details#>>'{before,email}', details#>>'{before,name}')
               )
               from names
               join audit_entries on name in (lower(subject), split_part(lower(subject), ':', 2))
               where workspace_id = $1 and action in ('member.update', 'member.deactivate', 'member.reactivate', 'group.rename')
           )
           select name as "name!" from names where name is not null"#,
        caller.snapshot.workspace.id.0,
        name
    );
    Ok(Some(names.fetch_all(db).await?))
}
